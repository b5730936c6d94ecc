"""Depthwise and Lossguide trees."""

from dataclasses import replace

import catboost
import numpy as np
import pyarrow as pa
import pytest

from gpu_core import InvalidInput, train
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.dataset.roles import Roles
from gpu_core.model.trees import tree_depth
from gpu_core.shards import histograms
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.sharding import run_sharded
from tests.gpu_core.training.test_catboost_oracle import EXACT, largest_difference, make_data

POLICIES = ["Depthwise", "Lossguide"]
TABLE = mixed_table("RMSE", 2500)


def trees_of(table=TABLE, **params):
    return train(table, "y", {"iterations": 3, **params}).model.stages[0].trees


def shape_of(policy):
    """CatBoost's Depthwise passes over some large leaves under min_data_in_leaf, and differs under model_size_reg."""
    shape = {"max_leaves": 9, "min_data_in_leaf": 80} if policy == "Lossguide" else {"depth": 3, "model_size_reg": 0}
    return shape | {"grow_policy": policy, "iterations": 10}


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize(
    ("loss", "params", "data"),
    [
        ("RMSE", {}, {}),
        ("RMSE", {"score_function": "L2"}, {"weighted": True}),
        ("RMSE", {}, {"categorical": True}),
        ("RMSE", {"one_hot_max_size": 12, "model_size_reg": 0}, {"categorical": True}),
        ("Logloss", {"leaf_estimation_iterations": 3}, {"categorical": True, "weighted": True}),
    ],
    ids=str,
)
def test_predictions_match_catboost(policy, loss, params, data):
    assert largest_difference(loss, shape_of(policy) | params, **data) < 1e-4


def test_depthwise_trees_of_several_outputs_match_catboost():
    """Lossguide's do not: CatBoost takes their leaves in another order than that of their gains."""
    assert largest_difference("MultiClass", shape_of("Depthwise"), weighted=True) < 1e-4


@pytest.mark.parametrize("policy", POLICIES)
def test_explanations_match_catboost(policy, tmp_path):
    columns, target, _ = make_data("RMSE", categorical=False)
    params, rows = EXACT | shape_of(policy), np.array(list(columns.values())).T
    model = train(pa.table(columns | {"y": target}), "y", params).model
    oracle = catboost.CatBoostRegressor(**params, verbose=0, allow_writing_files=False).fit(rows, target)
    # CatBoost's values for a Lossguide model change once it has been through JSON, which lays the nodes out anew.
    oracle.save_model(tmp_path / "oracle.json", format="json")
    reloaded = catboost.CatBoost().load_model(tmp_path / "oracle.json", format="json")
    theirs = reloaded.get_feature_importance(catboost.Pool(rows), type="ShapValues")
    np.testing.assert_allclose(model.explain(columns).contributions[:, :, 0], theirs[:, :-1], atol=1e-4)
    np.testing.assert_allclose([model.importance()[name] for name in columns], oracle.feature_importances_, atol=1e-3)


@pytest.mark.parametrize(
    ("depth", "max_leaves", "leaves"), [(0, 31, 1), (1, 31, 2), (3, 31, 8), (16, 2, 2), (7, 50, 50)]
)
def test_lossguide_stops_at_max_leaves_or_at_depth(depth, max_leaves, leaves):
    tree = trees_of(grow_policy="Lossguide", depth=depth, max_leaves=max_leaves)[0]
    assert len(tree.leaf_values) == leaves
    assert tree_depth(tree.divided) <= depth
    assert tree.leaf_weights.sum() == len(TABLE)


def test_more_leaves_only_add_splits_to_a_lossguide_tree():
    small, large = (trees_of(grow_policy="Lossguide", depth=12, max_leaves=count)[0] for count in (10, 90))
    assert (large.splits[:9], large.divided[:9]) == (small.splits, small.divided)


@pytest.mark.parametrize("policy", POLICIES)
def test_no_leaf_below_min_data_in_leaf_is_split(policy):
    table = TABLE.select(["a", "b", "flag", "y"])
    for tree in trees_of(table, grow_policy=policy, depth=10, min_data_in_leaf=300, bootstrap_type="No"):
        rows = tree.leaf_weights.tolist()
        assert min(rows) > 0
        assert len(rows) > 4
        for leaf in reversed(tree.divided):
            rows[leaf] += rows.pop()
            assert rows[leaf] >= 300


def test_a_tiny_target_gets_the_same_trees():
    tiny = TABLE.drop_columns("y").append_column("y", [TABLE["y"].to_numpy() * 2.0**-60])
    expected, actual = (trees_of(table, grow_policy="Depthwise")[0] for table in (TABLE, tiny))
    assert actual.splits == expected.splits


@pytest.mark.parametrize("policy", POLICIES)
def test_threads_shards_and_histogram_memory_change_no_model(policy, monkeypatch):
    plan = plan_training(TABLE, Roles("y"), {"iterations": 4, "grow_policy": policy, "rsm": 0.8}, eval_fraction=0.1)
    expected = run_training(plan)
    models = [
        run_training(plan, backend=CpuBackend(1)).model,
        run_sharded(plan, 3).model,
    ]
    for size in (1, 100_000):
        monkeypatch.setattr(histograms, "LARGEST_LEVEL_BYTES", size)
        models.append(run_training(plan).model)
    assert {model.fingerprint for model in models} == {expected.model.fingerprint}


@pytest.mark.parametrize("max_leaves", [128, 129])  # the largest tree that is swept, and the smallest that is walked
def test_rows_reach_the_same_leaves_in_training_in_a_batch_and_alone(max_leaves):
    params = {"iterations": 2, "grow_policy": "Lossguide", "depth": 14, "max_leaves": max_leaves}
    result = train(TABLE, "y", params, eval_set=TABLE)
    raw = result.model.predict_raw(TABLE)
    assert [len(tree.leaf_values) for tree in result.model.stages[0].trees] == [max_leaves] * 2
    assert result.history.records[-1].eval["RMSE"] == pytest.approx(
        np.sqrt(np.mean((raw - TABLE["y"].to_numpy()) ** 2))
    )
    np.testing.assert_array_equal(result.model.predict_raw(TABLE[:20]), raw[:20])


def test_the_fingerprint_tells_shapes_apart():
    model = train(TABLE, "y", {"iterations": 1, "grow_policy": "Depthwise", "depth": 2}).model
    (stage,) = model.stages
    other = replace(stage, trees=[replace(stage.trees[0], divided=(0, 0, 0))])
    assert replace(model, stages=[other]).fingerprint != model.fingerprint


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"grow_policy": "Depthwise", "num_leaves": 8}, "needs grow_policy Lossguide"),
        ({"min_child_samples": 5}, "needs grow_policy Depthwise or Lossguide"),
        ({"grow_policy": "Lossguide", "boosting_type": "Ordered"}, "Ordered needs grow_policy SymmetricTree"),
        ({"grow_policy": "Depthwise", "max_ctr_complexity": 2}, "needs grow_policy SymmetricTree"),
    ],
)
def test_options_of_another_policy_are_refused(params, message):
    with pytest.raises(InvalidInput, match=message):
        trees_of(**params)


@pytest.mark.parametrize("policy", POLICIES)
def test_trees_that_find_no_split_still_fit_a_constant(policy):
    params = {"grow_policy": policy, "iterations": 2, "min_data_in_leaf": 9999, "boost_from_average": False}
    model = train(TABLE, "y", params | {"learning_rate": 1, "l2_leaf_reg": 0}).model
    np.testing.assert_allclose(model.predict(TABLE), TABLE["y"].to_numpy().mean())
    assert not model.explain(TABLE[:3]).contributions.any()
