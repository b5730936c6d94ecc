"""Depthwise and Lossguide trees are the same on CUDA as on the CPU."""

import pytest

from gpu_core.shards import histograms
from tests.gpu_core.backends.cuda.test_models import assert_same_model, make_plan


@pytest.mark.parametrize(
    ("loss", "params", "shard_count"),
    [
        ("RMSE", {"grow_policy": "Depthwise", "depth": 7, "border_count": 15, "one_hot_max_size": 9}, 1),
        ("Logloss", {"grow_policy": "Lossguide", "max_leaves": 7, "monotone_constraints": {"x1": 1, "x2": -1}}, 2),
        ("MultiClass", {"grow_policy": "Depthwise", "score_function": "NewtonL2", "min_data_in_leaf": 300}, 1),
    ],
)
def test_models_are_the_same(device, loss, params, shard_count):
    plan = make_plan(loss, numeric=3, mixed=True, eval_fraction=0.1, iterations=2, **params)
    assert_same_model(device, plan, shard_count)


def test_nodes_whose_histograms_are_not_kept_get_the_same_splits(device, monkeypatch):
    monkeypatch.setattr(histograms, "LARGEST_LEVEL_BYTES", 40_000)
    assert_same_model(device, make_plan("RMSE", numeric=3, iterations=2, grow_policy="Depthwise"))
