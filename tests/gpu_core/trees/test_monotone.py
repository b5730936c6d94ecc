"""A monotone constraint holds on every row, whatever else the trees are made of."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.isotonic import IsotonicRegression

from gpu_core import InvalidInput, train
from gpu_core.dataset.roles import Roles
from gpu_core.model.trees import CtrSplit
from gpu_core.training.callbacks import Callback
from gpu_core.training.plan import plan_training
from gpu_core.trees.monotone import _order_of_levels, pool_violators
from tests.gpu_core.seeded_tables import mixed_table

# The target is a wave in `a`, and its slope in `b` turns with `flag`, so the data fight both constraints.
CONSTRAINTS = {"a": 1, "b": -1, "gaps": 1}
QUICK = {"iterations": 25, "depth": 5, "learning_rate": 0.3, "model_size_reg": 0}


def worst_move(model, table, column, direction):
    """The largest step against the direction as each of some rows is swept, from a missing value up."""
    grid = np.concatenate([[np.nan, -np.inf], np.linspace(-3, 3, 80), [np.inf]])
    rows = table.take(np.arange(60).repeat(len(grid)))
    swept = rows.set_column(rows.column_names.index(column), column, pa.array(np.tile(grid, 60)))
    return (-direction * np.diff(model.predict_raw(swept).reshape(60, -1))).max()


@pytest.mark.parametrize(
    ("target", "params"),
    [
        ("RMSE", {}),
        ("RMSE", {"boosting_type": "Ordered"}),
        ("RMSE", {"border_count": 600, "leaf_estimation_method": "Gradient", "depth": 8}),
        ("RMSE", {"loss_function": "Quantile:alpha=0.8"}),
        ("Logloss", {"score_function": "NewtonL2"}),
        ("RMSE", {"grow_policy": "Depthwise"}),
        ("RMSE", {"grow_policy": "Depthwise", "loss_function": "MAE", "border_count": 600}),
        ("Logloss", {"grow_policy": "Lossguide", "max_leaves": 40, "depth": 10}),
    ],
)
def test_no_row_moves_against_a_constraint(target, params):
    table = mixed_table(target, 800)
    model = train(table, "y", QUICK | params | {"monotone_constraints": CONSTRAINTS}).model
    for column, direction in CONSTRAINTS.items():
        assert worst_move(model, table, column, direction) <= 0
    assert worst_move(model, table, "a", -1) > 0.1  # It does rise.


@pytest.mark.parametrize("loss", ["QueryRMSE", "PairLogit", "YetiRank"])
def test_a_ranker_holds_its_constraints(loss):
    table = mixed_table("MultiClass", 400).append_column("query", pa.array(np.arange(400) // 10))
    params = QUICK | {"iterations": 10, "loss_function": loss, "monotone_constraints": CONSTRAINTS}
    model = train(table, "y", params, group_id="query").model
    assert max(worst_move(model, table, *constraint) for constraint in CONSTRAINTS.items()) <= 0
    with pytest.raises(InvalidInput, match="Use PairLogit"):
        train(table, "y", params | {"loss_function": "PairLogitPairwise"}, group_id="query")


def test_combinations_are_still_made_but_never_with_a_constrained_feature():
    table = mixed_table("RMSE", 800)

    def combined_features(model):
        splits = (split for tree in model.stages[0].trees for split in tree.splits if isinstance(split, CtrSplit))
        return {part.feature for split in splits for part in split.tensor.float_splits}

    free, held = (train(table, "y", QUICK | {"monotone_constraints": given}).model for given in (None, {"a": 1}))
    assert worst_move(free, table, "a", 1) > 0.1
    assert 0 in combined_features(free)
    assert combined_features(held) and 0 not in combined_features(held)


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
def test_boosting_on_one_feature_reaches_its_isotonic_regression(policy):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 20, 600).astype(float)
    y = x / 5 + 2 * np.sin(x) + rng.normal(size=600)
    params = {"iterations": 150, "depth": 3, "learning_rate": 0.1, "bootstrap_type": "No", "random_strength": 0}
    model = train({"x": x, "y": y}, "y", params | {"monotone_constraints": [1], "grow_policy": policy}).model
    best = IsotonicRegression().fit_transform(x, y)
    assert np.mean((model.predict({"x": x}) - y) ** 2) < 1.01 * np.mean((best - y) ** 2)


@pytest.mark.parametrize("seed", range(10))
def test_pooling_is_least_squares_on_a_chain_and_in_order_on_a_cube(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=64), rng.uniform(0.1, 3, 64)
    chain = np.column_stack([np.arange(63), np.arange(1, 64)])
    expected = IsotonicRegression().fit_transform(np.arange(64), values, sample_weight=weights)
    np.testing.assert_allclose(pool_violators(values, weights, chain)[0], expected, atol=1e-12)

    edges, weights = _order_of_levels((1, 1, 0, 1, 1, 1)).edges, weights * (rng.random(64) < 0.6)
    fitted, _ = pool_violators(values, weights, edges)
    assert (fitted[edges[:, 0]] <= fitted[edges[:, 1]]).all()
    assert fitted @ weights == pytest.approx(values @ weights)


@pytest.mark.parametrize(
    "given", [[1, 0, -1], (1, 0, -1, 0, 0, 0), "(1,0,-1)", "0:1,2:-1", "a:1, gaps:-1", {0: 1, "gaps": -1, "flag": 0}]
)
def test_every_spelling_resolves_to_names(given):
    plan = plan_training(mixed_table("RMSE", 50), Roles("y"), {"monotone_constraints": given})
    assert plan.options.as_params()["monotone_constraints"] == {"a": 1, "gaps": -1}


@pytest.mark.parametrize(
    ("target", "params", "words"),
    [
        ("MultiClass", {"loss_function": "MultiClass"}, "one score for each row, but MultiClass has 3"),
        ("RMSE", {"loss_function": "RMSEWithUncertainty"}, "one score"),
        ("RMSE", {"ignored_features": ["a"]}, "'a' is ignored"),
        ("RMSE", {"monotone_constraints": {"small": 1}}, "'small' is categorical"),
        ("RMSE", {"monotone_constraints": {"gap": 1}}, "Did you mean 'gaps'"),
        ("RMSE", {"monotone_constraints": {"a": 1, 0: -1}}, "twice"),
        ("RMSE", {"monotone_constraints": [0] * 8}, "more values than there are features"),
    ],
)
def test_a_constraint_that_could_not_hold_is_refused_at_submission(target, params, words):
    with pytest.raises(InvalidInput, match=words) as refusal:
        plan_training(mixed_table(target, 50), Roles("y"), {"monotone_constraints": {"a": 1}} | params)
    assert {problem.field for problem in refusal.value.problems} == {"params.monotone_constraints"}


def test_a_constrained_run_resumes_to_the_same_model(tmp_path):
    class StopEarly(Callback):
        def after_iteration(self, record):
            return record.iteration == 3

    table, params = mixed_table("RMSE", 300), QUICK | {"iterations": 8, "monotone_constraints": CONSTRAINTS}
    train(table, "y", params, snapshot_file=tmp_path / "run", callbacks=[StopEarly()])
    resumed = train(table, "y", params, snapshot_file=tmp_path / "run").model
    assert resumed.fingerprint == train(table, "y", params).model.fingerprint


def test_training_continues_under_a_constraint_only_from_a_model_that_has_it():
    table, params = mixed_table("RMSE", 300), QUICK | {"iterations": 5, "monotone_constraints": {"a": 1}}
    first = train(table, "y", params).model
    assert worst_move(train(table, "y", params, init_model=first).model, table, "a", 1) <= 0
    assert not train(table, "y", params, init_model=first).warnings
    assert "monotone in 'a'" in train(table, "y", {"iterations": 2}, init_model=first).warnings[0]
    with pytest.raises(InvalidInput, match="'b': init_model was trained without it"):
        train(table, "y", params | {"monotone_constraints": {"b": 1}}, init_model=first)
