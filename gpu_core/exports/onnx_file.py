"""A model as an ONNX graph of standard operators, from raw columns to `raw`, `prediction` and `probabilities`."""

from collections.abc import Mapping

import numpy as np

from gpu_core.exports.classes import label_array
from gpu_core.exports.inputs import file_metadata, onnx_input
from gpu_core.exports.onnx_graph import Graph, Value
from gpu_core.exports.onnx_stage import StageNodes
from gpu_core.model.links import PROBABILITY_LINKS, ranks_of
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
    dimensions = model.dimensions
    raw, shape = (scores.take(graph.number(0, np.int64), axis=1), ()) if dimensions == 1 else (scores, (dimensions,))
    graph.output("raw", raw, *shape)
    if model.output not in PROBABILITY_LINKS:
        graph.output("prediction", _values(graph, raw, model), *shape)
        return
    if dimensions == 1:
        scores *= graph.constant(np.array([0.0, 1.0]))
    # onnxruntime's Sigmoid is only approximate in its tails.
    if model.output in ("one_vs_all", "multilabel"):
        probabilities = ((scores * -1.0).apply("Exp") + 1.0).apply("Reciprocal")
    else:
        probabilities = scores.apply("Softmax", axis=1)
    if model.output == "multilabel":
        graph.output("prediction", raw.exceeds(0.0).cast(np.int64), *shape)
    elif model.classes is None:
        graph.output("prediction", probabilities.take(graph.number(1, np.int64), axis=1))
    else:
        likeliest = scores.apply("ArgMax", dtype=np.int64, axis=1, keepdims=0)
        graph.output("prediction", graph.constant(label_array(model.classes)).take(likeliest))
    graph.output("probabilities", probabilities, max(dimensions, 2))


def _values(graph: Graph, raw: Value, model: Model) -> Value:
    match model.output:
        case "log_value":
            return raw.apply("Exp")
        case "normal":
            mean, log_std = (raw.take(graph.constant(np.array([output])), axis=1) for output in (0, 1))
            return graph.node("Concat", [mean, log_std.apply("Exp")], np.float64, axis=1)
        case "quantiles":
            return graph.sort_rows(raw, model.dimensions).take(graph.constant(ranks_of(model.quantiles)), axis=1)
    return raw
