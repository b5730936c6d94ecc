"""The default training: validation rows choose the tree count, and a refit learns every row."""

import numpy as np
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

from gpu_core import InvalidInput, load_model, train
from gpu_core.dataset.holdout import SplitRules
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.rankings import queries
from tests.gpu_core.resuming import StopAfter, snapshot_after
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.sharding import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::gpu_core.DataWarning")

# Stops within a few dozen trees, and deepens on the way.
QUICK = {"auto_iterations": True, "learning_rate": 0.5, "od_wait": 4, "depth": 4, "deepen_after": [2, 5]}


def numbers(target, rows=1500, seed=0):
    """Four normal columns, and the `target` of them and of a fifth that is left out."""
    x = np.random.default_rng(seed).normal(size=(5, rows))
    return pa.table({**dict(zip("abcd", x, strict=False)), "y": target(*x)})


def noisy(a, b, c, d, noise):
    return a + 3 * noise


def smooth(a, b, c, d, noise):
    return np.sin(2 * a) * b + c * d + noise / 50


def rmse(model, target):
    new = numbers(target, 5000, seed=1)
    return np.sqrt(np.mean((model.predict(new) - new["y"].to_numpy()) ** 2))


def test_noise_gets_a_few_shallow_trees_and_a_smooth_target_many_deep_ones():
    few, many = (train(numbers(target), "y").model for target in (noisy, smooth))
    assert few.tree_count < 300 < 1000 < many.tree_count
    shallow, deep = (max(len(tree.splits) for tree in each.stages[0].trees) for each in (few, many))
    assert shallow <= 6 < deep == 8
    assert rmse(few, noisy) < 0.98 * rmse(train(numbers(noisy), "y", {"iterations": 1000}).model, noisy)


def test_the_model_is_an_ordinary_training_on_every_row():
    table = mixed_table("Logloss", 600)
    model = train(table, "y", QUICK).model
    assert not model.params.get("auto_iterations")
    assert train(table, "y", model.params).model.fingerprint == model.fingerprint


@pytest.mark.parametrize("params", [{"iterations": 1000}, {"learning_rate": 0.1}, {"auto_iterations": False}])
def test_either_option_makes_it_one_pass_of_catboosts_kind(params):
    plan = plan_training(numbers(noisy), Roles("y"), params)
    assert (plan.validation, plan.options.iterations, plan.options.depth, plan.options.od_type) == (None, 1000, 6, None)


@pytest.mark.parametrize("preset", ["default", "best"])
@pytest.mark.parametrize("crosses", [{}, {"crossed_columns": []}])
def test_resolved_params_plan_the_same_training(preset, crosses):
    table = mixed_table("MultiClass", 600)
    plan = plan_training(table, Roles("y"), crosses, preset=preset)
    again = plan_training(table, Roles("y"), plan.params, preset=preset)
    assert (again.params, again.recipe) == (plan.params, plan.recipe)
    assert np.array_equal(again.validation.eval.numbers(), plan.validation.eval.numbers())


def test_eval_rows_stop_training_and_no_row_is_set_aside():
    plan = plan_training(numbers(noisy), Roles("y"), {}, eval_set=numbers(noisy, seed=1))
    result = run_training(plan)
    assert (plan.validation, result.stop_reason) == (None, "early_stopping")
    assert result.model.tree_count == result.history.best_iteration + 1


def test_a_table_too_small_to_validate_gets_one_pass():
    result = train(numbers(noisy, 100), "y")
    assert result.model.tree_count == len(result.history.records) == 400


def test_a_score_that_creeps_towards_perfection_stops():
    result = train(numbers(lambda a, *others: np.sign(a)), "y")
    assert result.stop_reason == "early_stopping"
    assert result.model.tree_count < 2500


def test_a_metric_that_is_perfect_at_once_still_gives_confident_probabilities():
    table = pa.table({"x": np.arange(600) % 2, "y": np.arange(600) % 2})
    assert train(table, "y", {"eval_metric": "Accuracy"}).model.predict_proba(table).max(axis=1).min() > 0.9


def test_class_weights_do_not_make_it_overfit():
    def rare(a, b, c, d, noise):
        return a + 1.5 * noise > 2.5

    new = numbers(rare, 20_000, seed=1)
    plain, weighted = (
        roc_auc_score(new["y"], train(numbers(rare, 4000), "y", params).model.predict_proba(new)[:, 1])
        for params in ({}, {"auto_class_weights": "Balanced"})
    )
    assert weighted > plain - 0.01


def test_class_weights_with_eval_rows_still_give_confident_probabilities():
    table = pa.table({"x": np.arange(600), "y": np.arange(600) % 300 < 100})
    model = train(table, "y", {"auto_class_weights": "Balanced"}, eval_set=table).model
    assert model.metrics["eval"]["Logloss"] < 0.2


def test_the_default_stop_waits_for_best_model_min_trees():
    assert train(numbers(noisy), "y", {"best_model_min_trees": 400}, eval_fraction=0.2).model.tree_count == 400


@pytest.mark.parametrize("iterations", [1, 5, 40])
def test_a_low_cap_on_the_trees_contradicts_no_default(iterations):
    model = train(numbers(noisy), "y", {"auto_iterations": True, "iterations": iterations}).model
    assert 1 <= model.tree_count <= iterations


def test_class_weights_on_a_regression_are_the_only_problem_named():
    with pytest.raises(InvalidInput) as refusal:
        plan_training(numbers(noisy), Roles("y"), {"auto_class_weights": "Balanced"})
    assert [problem.field for problem in refusal.value.problems] == ["params.auto_class_weights"]


@pytest.mark.parametrize(("known", "validation_rows"), [(1000, 100), (1400, 0), (1500, 0)])
def test_validation_rows_are_new_to_an_init_model_whose_rows_are_known(known, validation_rows):
    table = numbers(noisy)
    model = train(table.slice(0, known), "y", {"iterations": 2}).model
    rules = SplitRules(learned=np.arange(1500) < known)
    plan = plan_training(table, Roles("y"), {}, init_model=model, split_rules=rules)
    held = plan.validation.eval.numbers() if plan.validation else np.arange(0)
    assert len(held) == validation_rows and (held >= known).all() and not plan.warnings
    assert len((plan.validation or plan).learn) == 1500 - validation_rows


def test_it_warns_that_an_init_model_may_have_learned_the_validation_rows():
    table = numbers(noisy)
    model = train(table, "y", QUICK).model
    assert "intervals be too narrow" in str(train(table, "y", QUICK, init_model=model).warnings)
    assert not plan_training(table, Roles("y"), QUICK, init_model=model, eval_set=numbers(noisy, seed=1)).warnings


def test_a_change_in_the_latest_rows_is_learned():
    table = numbers(lambda a, b, c, d, noise: np.where(np.arange(1500) < 1200, a, -a) + noise / 10)
    table = table.append_column("day", [np.arange(1500)]).append_column("late", [np.arange(1500) >= 1200])
    latest = table[1200:]
    predicted = train(table, "y", time_column="day").model.predict(latest)
    assert np.corrcoef(predicted, latest["y"])[0, 1] > 0.95


@pytest.mark.parametrize("loss", ["YetiRank", "PairLogitPairwise", "QuerySoftMax"])
def test_ranking_validates_on_whole_groups(loss):
    table = queries()
    plan = plan_training(table, Roles("y", group_id="query"), {"loss_function": loss, "od_wait": 3})
    learn, held = (set(rows.column("query").to_pylist()) for rows in (plan.validation.learn, plan.validation.eval))
    assert learn.isdisjoint(held)
    assert run_training(plan).stop_reason == "early_stopping"


@pytest.mark.parametrize("preset", ["default", "best"])
def test_it_resumes_in_any_pass_and_shards(preset, tmp_path):
    plan = plan_training(mixed_table("RMSE", 500), Roles("y"), QUICK, preset=preset)
    whole = run_training(plan)
    total = len(whole.history.records)
    for trees in range(1, total, total // 7):
        snapshot = snapshot_after(plan, trees, tmp_path)
        assert run_training(plan, snapshot=snapshot).model.fingerprint == whole.model.fingerprint
    assert_same(plan, sizes=(2,))


@pytest.mark.parametrize("preset", ["default", "best"])
def test_a_stop_in_the_refit_keeps_the_model_of_the_first_pass(preset):
    plan = plan_training(numbers(noisy), Roles("y"), QUICK | {"crossed_columns": []}, preset=preset)
    whole = run_training(plan)
    first_length = len(whole.history.records) - whole.model.tree_count
    stopped = run_training(plan, [StopAfter(first_length + 1)])
    assert stopped.stop_reason == "callback"
    assert stopped.model.tree_count == first_length - QUICK["od_wait"]
    assert ["has not learned the validation rows" in str(each.warnings) for each in (stopped, whole)] == [True, False]


def test_the_preset_crosses_columns_if_that_helps_and_is_allowed(tmp_path):
    def wave(a, b, c, d, noise):
        return np.sin(3 * (a - b)) + noise / 10

    params = {"auto_iterations": True, "iterations": 150, "learning_rate": 0.2}
    crossed, plain = (
        train(numbers(wave), "y", params | off, preset="best").model for off in ({}, {"crossed_columns": []})
    )
    assert all({"a", "b"} <= set(member["crossed_columns"]) for member in crossed.history["members"])
    assert not any("crossed_columns" in member for member in plain.history["members"])
    assert rmse(crossed, wave) < 0.7 * rmse(plain, wave)
    crossed.save(tmp_path / "model")
    assert load_model(tmp_path / "model").fingerprint == crossed.fingerprint
