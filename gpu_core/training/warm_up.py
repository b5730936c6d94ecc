"""Tiny trainings that compile or load kernels ahead of a job."""

import numpy as np
import pyarrow as pa

from gpu_core.backends.interface import Backend
from gpu_core.dataset.roles import Roles
from gpu_core.options.calcers import EMBEDDING_CALCERS
from gpu_core.training.plan import (
    plan_training,
)
from gpu_core.training.run import run_training

_ROWS = np.arange(300)


def warm_up(backend: Backend) -> None:
    """The kernels that nearly every job calls. The rest would slow a first start, so wait until a job needs them."""
    for loss in ("RMSE", "MultiClass"):
        _train(backend, _mixed(), {"loss_function": loss, "leaf_estimation_iterations": 2})


def warm_up_rest(backend: Backend) -> None:
    """Those of Exact leaves, non-symmetric trees, monotone constraints, ranking, text and embeddings."""
    _train(backend, _mixed(), {"loss_function": "MAE", "grow_policy": "Depthwise"})
    zigzag = pa.table({"number": _ROWS % 3, "target": (_ROWS + 1) % 3 // 2})  # Its leaves have to be pooled.
    constrained = {"loss_function": "RMSE", "iterations": 8, "monotone_constraints": [1], "random_strength": 1e6}
    _train(backend, zigzag, constrained)
    _train(backend, _mixed(), {"loss_function": "PairLogitPairwise", "depth": 2}, group_id="number")
    estimated = _mixed().append_column("vector", pa.array(np.sqrt(np.outer(_ROWS % 11, [1, 2])).tolist()))
    _train(backend, estimated, {"text_features": ["category"], "embedding_calcers": tuple(EMBEDDING_CALCERS)})


def _mixed() -> pa.Table:
    return pa.table({"number": np.sqrt(_ROWS % 17), "category": (_ROWS % 7).astype(str), "target": _ROWS % 7 % 3})


def _train(backend: Backend, table: pa.Table, params: dict[str, object], group_id: str | None = None) -> None:
    plan = plan_training(table, Roles("target", group_id=group_id), {"iterations": 2} | params, eval_fraction=0.2)
    run_training(plan, backend=backend)


def warm_up_planning() -> None:
    """Load the few kernels that planning calls, which takes a second that the first request should not wait for."""
    rows = range(50)
    table = pa.table({"number": rows, "text": [str(row) for row in rows], "target": [row % 2 for row in rows]})
    plan_training(table, Roles("target"), {}, eval_fraction=0.2)
