"""A model as an ONNX graph of standard operators, from raw columns to `raw`, `prediction` and `probabilities`."""

from collections.abc import Mapping

import numpy as np

from gpu_core.exports.classes import label_array
from gpu_core.exports.inputs import file_metadata, onnx_input
from gpu_core.exports.onnx_graph import Graph, Value
from gpu_core.exports.onnx_stage import StageNodes
from gpu_core.model.links import LINKS
from gpu_core.model.model import Model

_DTYPES = {"float32": np.float32, "float64": np.float64, "string": np.object_}


def encode(model: Model) -> bytes:
    expected = onnx_input(model)
    graph = Graph([column.name for column in expected.columns])
    inputs = {each.source: graph.input(each.name, _DTYPES[each.type], each.description) for each in expected.columns}
    scores = _starting_scores(graph, inputs, model)
    for stage in model.stages:
        scores = StageNodes(graph, inputs, stage).add_scores(scores)
    _add_outputs(graph, scores, model)
    return graph.encode(file_metadata(model, expected))


def _starting_scores(graph: Graph, inputs: Mapping[str, Value], model: Model) -> Value:
    if model.baseline:
        return graph.node("Concat", [inputs[name] for name in model.baseline], np.float64, axis=1)
    shape = next(iter(inputs.values())).apply("Shape", dtype=np.int64)
    return graph.constant(np.zeros((1, 1))).apply("Expand", shape)


def _add_outputs(graph: Graph, scores: Value, model: Model) -> None:
    """They have the shapes and values of `predict_raw`, `predict` and `predict_proba`."""
    dimensions = len(model.stages[0].bias)
    raw, shape = (scores.take(graph.number(0, np.int64), axis=1), ()) if dimensions == 1 else (scores, (dimensions,))
    graph.output("raw", raw, *shape)
    if LINKS[model.loss] is None:
        graph.output("prediction", raw, *shape)
        return
    if dimensions == 1:
        # Softmax over [0, raw], because onnxruntime's Sigmoid is only approximate in its tails.
        scores *= graph.constant(np.array([0.0, 1.0]))
    probabilities = scores.apply("Softmax", axis=1)
    if model.classes is None:
        graph.output("prediction", probabilities.take(graph.number(1, np.int64), axis=1))
    else:
        likeliest = scores.apply("ArgMax", dtype=np.int64, axis=1, keepdims=0)
        graph.output("prediction", graph.constant(label_array(model.classes)).take(likeliest))
    graph.output("probabilities", probabilities, max(dimensions, 2))
