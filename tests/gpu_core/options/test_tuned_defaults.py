"""The defaults that differ from CatBoost's follow a dataset's shape, and yield to any value that is given."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.dataset.roles import Roles
from gpu_core.options.parsing import parse_options
from gpu_core.options.resolution import DataFacts, resolve_options
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.seeded_tables import mixed_table

CATBOOSTS = {"one_hot_max_size": 2, "model_size_reg": 0.5, "subsample": 0.8, "l2_leaf_reg": 3}
LARGE = DataFacts("Logloss", 10_000, categorical_columns=5)


def resolve(facts, **params):
    return resolve_options(parse_options({"auto_iterations": False} | params)[0], facts).as_params()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {"one_hot_max_size": 16, "model_size_reg": 0, "subsample": 0.5, "l2_leaf_reg": 0.3}),
        ({}, {"leaf_estimation_iterations": 1, "average_permutations": True}),
        ({"learn_count": 9_999}, CATBOOSTS | {"leaf_estimation_iterations": 10}),
        ({"learn_count": 100, "categorical_columns": 20}, CATBOOSTS | {"one_hot_max_size": 16}),
        ({"categorical_columns": 4}, {"one_hot_max_size": 2}),
        ({"learn_count": 99_999}, {"model_size_reg": 0}),
        ({"learn_count": 100_000}, {"model_size_reg": 0.5}),
        ({"learn_count": 500_000}, {"subsample": 0.3, "learning_rate": 0.2}),
        ({"loss": "RMSE"}, {"subsample": 0.8, "l2_leaf_reg": 3}),
        ({"loss": "RMSE", "learn_count": 100_000}, {"subsample": 0.5}),
        ({"loss": "MultiClass"}, {"leaf_estimation_iterations": 3, "leaf_estimation_backtracking": "AnyImprovement"}),
        ({"loss": "MAE", "learn_count": 500_000}, CATBOOSTS),
    ],
)
def test_the_shape_decides(changes, expected):
    resolved = resolve(replace(LARGE, **changes))
    assert {name: resolved[name] for name in expected} == expected


@pytest.mark.parametrize("params", [{"grow_policy": "Depthwise"}, {"boosting_type": "Ordered"}])
def test_other_kinds_of_training_keep_catboosts_values(params):
    assert resolve(LARGE, **params).items() >= CATBOOSTS.items()


@pytest.mark.parametrize(
    "params",
    [{"iterations": 50}, {"learning_rate": 0.3}, {"l2_leaf_reg": 3}, {"leaf_estimation_backtracking": "Armijo"}],
    ids=str,
)
def test_a_high_rate_or_an_option_of_the_leaves_keeps_their_ten_steps(params):
    resolved = resolve(LARGE, **params)
    assert (resolved["leaf_estimation_iterations"], resolved["l2_leaf_reg"]) == (10, 3)


def test_statistics_that_were_asked_for_keep_their_columns():
    assert resolve(LARGE, simple_ctr=["Buckets"])["one_hot_max_size"] == 2


@pytest.mark.parametrize("loss", ["RMSE", "Logloss", "MultiClass"])
def test_resolved_params_resolve_to_themselves(loss):
    facts = replace(LARGE, loss=loss)
    assert resolve(facts, **resolve(facts)) == resolve(facts)


@pytest.mark.parametrize("loss", ["RMSE", "Logloss"])
def test_the_rate_is_half_above_catboosts_and_its_values_hold_when_given(loss):
    catboost = pytest.importorskip("catboost")

    class StopAtOnce:
        def after_iteration(self, info):
            return False

    model = catboost.CatBoost({"loss_function": loss, "allow_writing_files": False, "thread_count": 1})
    rows = np.random.default_rng(0).random((10_000, 2))
    model.fit(rows, np.arange(10_000) % 2, verbose=False, callbacks=[StopAtOnce()])
    names = ("learning_rate", "l2_leaf_reg", "leaf_estimation_iterations", "subsample", "model_size_reg")
    theirs = {name: model.get_all_params()[name] for name in names}
    facts = replace(LARGE, loss=loss)
    assert resolve(facts)["learning_rate"] == pytest.approx(1.5 * theirs["learning_rate"], abs=2e-6)
    assert resolve(facts, **theirs).items() >= theirs.items()


def test_one_step_learns_a_sharp_boundary_as_well_as_ten():
    x = np.random.default_rng(0).random((3, 14_000))
    table = pa.table({"a": x[0], "b": x[1], "c": x[2], "y": (np.sin(6 * x[0]) + x[1] > 1.5 * x[2]).astype(int)})

    def error(**params):
        params |= {"iterations": 150, "depth": 4, "learning_rate": 0.1}
        return train(table[:10_000], "y", params, eval_set=table[10_000:]).model.metrics["eval"]["Logloss"]

    assert error() < 1.25 * error(leaf_estimation_iterations=10)
    assert error() < error(leaf_estimation_iterations=1)  # which has CatBoost's penalty


@pytest.mark.parametrize("policy", ["SymmetricTree", "Depthwise"])
@pytest.mark.parametrize("averaged", [True, False])
def test_the_model_and_its_eval_metric_have_the_mean_leaves_or_the_last_permutations(policy, averaged):
    table, snapshot = mixed_table("RMSE", 400), Snapshot()
    params = {"iterations": 6, "grow_policy": policy, "average_permutations": averaged, "use_best_model": False}
    model = run_training(plan_training(table[:300], Roles("y"), params, eval_set=table[300:]), snapshot=snapshot).model

    for tree, step in zip(model.stages[0].trees, snapshot.copy().updates(), strict=True):
        assert len(step.values) == 4
        assert tree.leaf_values == pytest.approx(step.values.mean(axis=0) if averaged else step.values[-1])
    errors = model.predict(table[300:]) - table["y"].to_numpy()[300:]
    assert model.metrics["eval"]["RMSE"] == pytest.approx(np.sqrt(np.mean(errors**2)))
