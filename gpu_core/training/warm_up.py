"""Tiny trainings and predictions that compile or load kernels before a job or a request needs them."""

import numpy as np
import pyarrow as pa

from gpu_core.backends.interface import Backend
from gpu_core.dataset.roles import Roles
from gpu_core.features.categories import CategoryColumn, Levels
from gpu_core.features.space import CategoricalFeature, FeatureSpace, NumericFeature
from gpu_core.model.ctr_tables import CtrTable, index_keys
from gpu_core.model.ensemble import Stage
from gpu_core.model.links import exponentiate, softmax
from gpu_core.model.scorer import Inputs
from gpu_core.model.trees import Ctr, CtrSplit, FloatSplit, OneHotSplit, Tensor, Tree
from gpu_core.options.calcers import EMBEDDING_CALCERS
from gpu_core.tables.rows import InputColumn
from gpu_core.trained_model import Model
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training

_ROWS = np.arange(300)

_SPLITS = (FloatSplit(0, 0.0), OneHotSplit(0, 0))
_OBLIVIOUS = Tree(_SPLITS, np.zeros((4, 2)), np.ones(4))


def warm_up(backend: Backend) -> None:
    """Load the kernels that nearly every job calls. The rest would slow a first start, so they wait for a job."""
    for loss in ("RMSE", "MultiClass"):
        _train(backend, _mixed(), {"loss_function": loss, "leaf_estimation_iterations": 2})


def warm_up_leaves(backend: Backend) -> None:
    """Load the kernels that a tree with no split calls. Another process can compile those of the search meanwhile."""
    nothing_to_split = pa.table({"number": _ROWS * 0, "target": _ROWS % 3})
    _train(backend, nothing_to_split, {"loss_function": "RMSE", "leaf_estimation_iterations": 2})


def warm_up_rest(backend: Backend) -> None:
    """Load the kernels of Exact leaves, non-symmetric trees, monotone constraints, ranking, text and embeddings."""
    _train(backend, _mixed(), {"loss_function": "MAE", "grow_policy": "Depthwise"})
    zigzag = pa.table({"number": _ROWS % 3, "target": (_ROWS + 1) % 3 // 2})  # Its leaves have to be pooled.
    constrained = {"loss_function": "RMSE", "iterations": 8, "monotone_constraints": [1], "random_strength": 1e6}
    _train(backend, zigzag, constrained)
    _train(backend, _mixed(), {"loss_function": "PairLogitPairwise", "depth": 2}, group_id="number")
    estimated = _mixed().append_column("vector", pa.array(np.sqrt(np.outer(_ROWS % 11, [1, 2])).tolist()))
    _train(backend, estimated, {"text_features": ["category"], "embedding_calcers": tuple(EMBEDDING_CALCERS)})
    for dimensions in (1, 2):
        _score_a_ctr(key_bits=33, depth=9, dimensions=dimensions)


def _mixed() -> pa.Table:
    return pa.table({"number": np.sqrt(_ROWS % 17), "category": (_ROWS % 7).astype(str), "target": _ROWS % 7 % 3})


def _train(backend: Backend, table: pa.Table, params: dict[str, object], group_id: str | None = None) -> None:
    plan = plan_training(table, Roles("target", group_id=group_id), {"iterations": 2} | params, eval_fraction=0.2)
    run_training(plan, backend=backend)


def _score_a_ctr(key_bits: int = 1, depth: int = 1, dimensions: int = 1) -> None:
    """Score one row by a CTR. Keys of over 32 bits, and trees deeper than 8, have kernels of their own."""
    space = FeatureSpace((), (CategoricalFeature("category", Levels(pa.array(["a"], pa.large_string()))),))
    split = CtrSplit(Tensor((0,) * key_bits), Ctr("Counter", 0, 0.0, 1.0, 0.0, 1.0), 0.5)
    table = CtrTable((np.zeros(1, np.uint64),), np.ones((1, 1), np.uint8), None)
    tree = Tree((split,) * depth, np.zeros((2**depth, dimensions)), np.ones(2**depth))
    stage = Stage(space, [tree], {split.tensor: table}, np.zeros(dimensions))
    stage.scorer.add_scores(Inputs(1, {}, {"category": ["a"]}), np.zeros((1, dimensions)))


def warm_up_planning() -> None:
    """Load the few kernels that planning calls, which takes a second that the first request should not wait for."""
    rows = range(50)
    table = pa.table({"number": rows, "text": [str(row) for row in rows], "target": [row % 2 for row in rows]})
    plan_training(table, Roles("target"), {}, eval_fraction=0.2)


def warm_up_prediction() -> None:
    """Load the kernels that nearly every prediction calls.

    Those of non-symmetric trees, text and embeddings would slow a first start, so they wait until a model needs them.
    """
    _score(_OBLIVIOUS, explain=False)
    softmax(np.zeros((1, 2)))
    exponentiate(np.zeros(2))
    _score_a_ctr()
    index_keys(np.zeros(1, np.uint64), span=2**32)  # Wide enough to need the hash table of a large CTR.


def warm_up_explanations() -> None:
    _score(_OBLIVIOUS, explain=True)


def warm_up_non_symmetric_prediction() -> None:
    _score(Tree(_SPLITS, np.zeros((3, 2)), np.ones(3), divided=(0, 1)), explain=True)


def _score(tree: Tree, *, explain: bool) -> None:
    """Score one row. The tree is made by hand, because training one would load the training kernels too."""
    levels = Levels(pa.array(["a"], pa.large_string()))
    space = FeatureSpace((NumericFeature("number"),), (CategoricalFeature("category", levels),))
    inputs = Inputs(1, {"number": np.zeros(1)}, {"category": CategoryColumn.of(pa.chunked_array([["a"]]))})
    stage = Stage(space, [tree], {}, np.zeros(2))
    stage.scorer.add_scores(inputs, np.zeros((1, 2)))
    columns = (InputColumn("number", "numeric"), InputColumn("category", "categorical"))
    model = Model([stage], columns, "MultiClass", "multiclass", None, "target", (), {}, {}, {})
    if explain:
        model.explainer.explain(inputs)
        model.importance()
