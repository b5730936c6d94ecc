import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.dataset.roles import Roles
from gpu_core.training.memory import least_host_bytes
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training


@pytest.mark.parametrize(
    ("rows", "classes", "params"),
    [(20_000, 20, {"depth": 2}), (20_000, 10, {"depth": 2, "boosting_type": "Ordered"}), (2000, 40, {"depth": 9})],
    ids=["rows", "folds", "leaves"],
)
def test_estimate_is_below_what_training_allocates_but_not_far_below(rows, classes, params):
    random = np.random.default_rng(0)
    table = pa.table({"a": random.random(rows), "b": random.random(rows), "y": np.arange(rows) % classes})
    plan = plan_training(table, Roles("y"), {"loss_function": "MultiClass", "iterations": 1, **params})
    run_training(plan, [], CpuBackend(1))  # Loading kernels allocates too.
    tracemalloc.start()
    try:
        run_training(plan, [], CpuBackend(1))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak / 25 < least_host_bytes(plan, on_gpu=False) < peak


def test_trees_that_may_never_be_grown_are_not_counted():
    table = pa.table({"a": range(100), "y": range(100)})
    params = {"iterations": 1_000_000, "depth": 10}
    plan = plan_training(table, Roles("y"), params)
    stopping = plan_training(table, Roles("y"), params | {"early_stopping_rounds": 5}, eval_fraction=0.2)
    assert least_host_bytes(plan, on_gpu=True) > 8 * 1_000_000 * 2**10
    assert least_host_bytes(plan, on_gpu=False, may_stop_early=True) < 2**20
    assert least_host_bytes(stopping, on_gpu=False) < 2**20


def test_every_member_of_an_unvalidated_preset_is_counted():
    table = pa.table({"a": range(100), "y": range(100)})
    params = {"iterations": 1_000_000, "depth": 10}
    plan = plan_training(table, Roles("y"), params, preset="best")
    assert least_host_bytes(plan, on_gpu=True) > 4 * 8 * 1_000_000 * 2**10
