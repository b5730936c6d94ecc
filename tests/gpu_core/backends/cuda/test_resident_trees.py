"""A numeric tree is grown within the device, with one wait for it all. CTRs add one a level. Shards give the same."""

from itertools import pairwise
from typing import Any

import pytest

from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.training.run import run_training
from gpu_core.trees import factory
from tests.gpu_core.backends.cuda.test_ctr_models import ctr_plan
from tests.gpu_core.backends.cuda.test_models import make_plan
from tests.gpu_core.backends.cuda.traffic import count_traffic
from tests.gpu_core.sharding import run_sharded


@pytest.mark.parametrize(
    ("loss", "params"),
    [
        ("RMSE", {"depth": 1, "custom_metric": ["MAE", "R2"], "eval_fraction": 0.2}),
        ("RMSE", {"depth": 2, "boosting_type": "Ordered"}),
        ("Logloss", {"depth": 5, "feature_weights": {"x0": 2.0}}),
        ("MultiClass", {"leaf_estimation_method": "Gradient", "leaf_estimation_iterations": 3}),
    ],
)
def test_numeric_tree_waits_once_and_allocates_nothing(device: Device, loss: str, params: dict[str, Any]) -> None:
    traffic = count_traffic(device, make_plan(loss, rows=500, iterations=3, **params))
    assert (traffic["waits"], traffic["allocations"]) == (1, 0)


@pytest.mark.parametrize("params", [{"max_ctr_complexity": 1}, {}, {"boosting_type": "Ordered"}], ids=str)
def test_tree_with_ctrs_waits_once_a_level_and_once_more(device: Device, params: dict[str, Any]) -> None:
    traffic = count_traffic(device, ctr_plan("Logloss", depth=4, iterations=4, model_size_reg=0.5, **params))
    assert (traffic["waits"], traffic["allocations"]) == (4 + 1, 0)


def test_leaves_that_have_settled_do_not_take_all_the_steps_they_may(device: Device) -> None:
    plan = make_plan("Logloss", rows=500, iterations=2, depth=2, leaf_estimation_iterations=1000)
    assert count_traffic(device, plan)["launches"] < 200


@pytest.mark.parametrize(
    "params",
    [{"rsm": 0.3}, {"rows": 10, "numeric": 2, "depth": 6, "feature_weights": {"x0": 0.3}}],
    ids=["no column left", "redundant split"],
)
def test_trees_that_end_early_are_those_of_shards(device: Device, params: dict[str, Any]) -> None:
    plan = make_plan("Logloss", **{"rows": 300, "iterations": 10, "leaf_estimation_iterations": 2, **params})
    model = run_training(plan, backend=CudaBackend(device)).model

    full = [len(tree.splits) == plan.options.depth for tree in model.stages[0].trees]
    assert (True, False) in pairwise(full)
    assert model.fingerprint == run_training(plan).model.fingerprint == run_sharded(plan, 2).model.fingerprint


@pytest.mark.parametrize("params", [{}, {"boosting_type": "Ordered", "model_shrink_rate": 0.1}], ids=str)
def test_trees_with_ctrs_that_drop_a_split_are_those_of_the_host(
    device: Device, params: dict[str, Any], monkeypatch: pytest.MonkeyPatch
) -> None:
    plan = make_plan("MultiClass", rows=30, numeric=2, mixed=True, depth=5, leaf_estimation_iterations=3, **params)
    model = run_training(plan, backend=CudaBackend(device)).model
    assert any(len(tree.splits) < 5 for tree in model.stages[0].trees)
    assert model.fingerprint == run_training(plan).model.fingerprint
    monkeypatch.setattr(factory, "sole_shard", lambda _: None)
    assert model.fingerprint == run_training(plan).model.fingerprint
