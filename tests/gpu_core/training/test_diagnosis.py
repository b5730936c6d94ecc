"""Warnings that a model is too good or too thin, and their silence on sound data."""

import numpy as np
import pyarrow as pa
import pytest

from boostyard.estimators import BoostyardClassifier
from gpu_core import DataWarning, train
from gpu_core.dataset.roles import Roles
from gpu_core.training.diagnosis import result_warnings
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training

ROWS = 1836
RANDOM = np.random.default_rng(0)
A, B, NOISE, OTHER_NOISE = RANDOM.normal(size=(4, ROWS))
AMOUNT = A + B + NOISE
CHURNED = AMOUNT > 1
GRADE = np.array(["low", "mid", "high"])[np.digitize(AMOUNT, [-1, 1])]


def plan_of(y, columns=None, *, fraction=0.2, roles=None, eval_set=None, **params):
    table = pa.table({"a": A, "b": B, **(columns or {}), "y": y})
    params = {"iterations": 40, "learning_rate": 0.2, "depth": 3, "thread_count": 1} | params
    return plan_training(table, roles or Roles("y"), params, eval_fraction=fraction, eval_set=eval_set)


def warnings_of(*arguments, **named):
    plan = plan_of(*arguments, **named)
    return [*plan.warnings, *result_warnings(plan, run_training(plan))]


def filled_where(rows, values=OTHER_NOISE):
    return pa.array(values, mask=~rows)


@pytest.mark.parametrize(
    ("y", "params"),
    [
        (CHURNED, {}),
        (CHURNED, {"scale_pos_weight": 200}),
        (CHURNED, {"iterations": 400, "depth": 6, "learning_rate": 0.5}),
        (GRADE, {}),
        (GRADE, {"loss_function": "MultiClassOneVsAll"}),
        (AMOUNT, {}),
        (AMOUNT, {"iterations": 1, "learning_rate": 0.01}),
        (AMOUNT, {"loss_function": "MultiQuantile:alpha=0.1,0.9"}),
        (AMOUNT, {"loss_function": "RMSEWithUncertainty"}),
        (RANDOM.poisson(np.exp(1 + A / 2)), {"loss_function": "Poisson"}),
        (A + B, {}),
    ],
)
def test_a_sound_model_gets_no_warning(y, params):
    found = warnings_of(y, {"id": [f"row {number}" for number in range(ROWS)]}, **params)
    assert [warning for warning in found if not warning.startswith("Class weights")] == []


@pytest.mark.parametrize("fraction", [0.2, 0])
@pytest.mark.parametrize(
    ("y", "leak", "sign"),
    [
        (CHURNED, filled_where(CHURNED), "is filled only in rows of the class True"),
        (CHURNED, filled_where(CHURNED & (OTHER_NOISE > -0.5), GRADE), "is filled only in rows of the class True"),
        (CHURNED, filled_where(CHURNED, (100_003 * np.arange(ROWS)).astype("datetime64[s]")), "is filled only"),
        (GRADE, filled_where(GRADE != "mid"), "is blank only in rows of the class 'mid'"),
        (GRADE, np.char.add(GRADE, (A > 0).astype(str)), "almost perfectly"),
        (CHURNED, AMOUNT, "almost perfectly"),
        (np.exp(AMOUNT), AMOUNT + 0.05 * OTHER_NOISE, "almost perfectly"),
    ],
)
def test_a_column_that_gives_the_target_away_is_named(y, leak, sign, fraction):
    [warning] = warnings_of(y, {"later": leak}, fraction=fraction)
    assert warning.startswith("Column 'later' may leak the target 'y'") and sign in warning
    assert warnings_of(y, {"later": leak}, fraction=fraction, ignored_features=["later"]) == []


def test_a_row_number_leaks_in_a_sorted_file_unless_it_is_the_time():
    columns, y = {"number": np.arange(ROWS)}, np.sort(AMOUNT)
    assert "'number' may leak" in warnings_of(y, columns)[0]
    assert warnings_of(y, columns, fraction=0, roles=Roles("y", time_column="number")) == []


def test_a_leak_of_one_of_several_targets_names_it():
    [warning] = warnings_of(AMOUNT, {"z": OTHER_NOISE, "copy": 2 * OTHER_NOISE}, roles=Roles(("y", "z")))
    assert "'copy' may leak the target 'z'" in warning


@pytest.mark.parametrize("fraction", [0.2, 0])
def test_a_dozen_positives_are_too_few_to_learn(fraction):
    [warning] = plan_of(np.where(np.arange(ROWS) < 12, "yes", "no"), fraction=fraction).warnings
    assert "Too few of the 1,836 rows" in warning and "'yes' (12 rows)" in warning


def test_a_class_that_can_be_learned_may_still_be_too_rare_to_judge():
    y = np.arange(ROWS) < 32
    [warning] = plan_of(y, fraction=0.1).warnings
    assert "Fewer than 10 eval rows have each of the classes [True]" in warning
    assert plan_of(y, fraction=0).warnings == ()


def test_a_table_that_is_small_all_over_gets_no_warning():
    table = pa.table({"x": np.arange(16), "y": np.arange(16) < 8})
    plan = plan_training(table, Roles("y"), {"iterations": 5, "thread_count": 1}, eval_fraction=0.25)
    assert plan.warnings == result_warnings(plan, run_training(plan)) == ()


@pytest.mark.parametrize("fraction", [0.2, 0])
def test_a_run_that_diverges_says_so_once(fraction):
    params = {"learning_rate": 0.5, "l2_leaf_reg": 0, "depth": 6, "leaf_estimation_backtracking": "No"}
    [warning] = warnings_of(AMOUNT + 2 * OTHER_NOISE > 3, fraction=fraction, **params)
    assert warning.startswith("Training diverged: Logloss") and "Lower learning_rate" in warning


@pytest.mark.parametrize(
    ("y", "params", "advice"),
    [
        (OTHER_NOISE, {}, "Check that the columns bear on the target"),
        (OTHER_NOISE > 0, {}, "Check that the columns bear on the target"),
        (OTHER_NOISE, {"use_best_model": False, "iterations": 300, "depth": 6}, "set use_best_model"),
        (AMOUNT + 50, {"boost_from_average": False, "iterations": 5}, "more trees"),
    ],
)
def test_a_model_no_better_than_a_constant_says_why(y, params, advice):
    [warning] = warnings_of(y, **params)
    assert warning.startswith("The model is no better than a constant") and advice in warning


@pytest.mark.parametrize("preset", ["default", "best"])
@pytest.mark.parametrize(
    ("columns", "start"),
    [
        ({"y": CHURNED, "reason": filled_where(CHURNED)}, "Column 'reason' may leak"),
        ({"y": np.argsort(np.argsort(A)) < 12, "a": A + NOISE}, "Too few of the 1,836 rows"),
        ({"y": OTHER_NOISE}, "The model is no better than a constant"),
    ],
)
def test_the_library_warns_once_at_its_defaults(columns, start, preset):
    with pytest.warns(DataWarning) as caught:
        result = train({"a": A, "b": B} | columns, "y", {"thread_count": 1}, preset=preset)
    assert tuple(str(each.message) for each in caught) == result.warnings
    assert sum(warning.startswith(start) for warning in result.warnings) == 1


@pytest.mark.parametrize("preset", ["default", "best"])
def test_a_refit_is_not_taken_for_divergence(preset):
    assert train({"a": A, "b": B, "y": CHURNED}, "y", {"thread_count": 1}, preset=preset).warnings == ()


def test_a_resumed_run_gives_the_same_warnings(tmp_path):
    table, file = {"a": A, "b": B, "y": OTHER_NOISE}, tmp_path / "snapshot"
    first, again = (train(table, "y", {"thread_count": 1}, snapshot_file=file).warnings for _ in range(2))
    assert first == again != ()


def test_an_estimator_warns_at_its_defaults():
    with pytest.warns(DataWarning, match="may leak the target"):
        BoostyardClassifier(thread_count=1).fit(np.column_stack([A, AMOUNT]), CHURNED)
