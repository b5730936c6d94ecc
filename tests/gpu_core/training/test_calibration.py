"""Intervals, corrected quantiles and probabilities, and thresholds, judged on rows that training never saw."""

import pickle
import warnings
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from gpu_core import Callback, DataWarning, InvalidInput, load_model, train
from gpu_core.dataset.roles import Roles
from gpu_core.explain.evaluation import evaluate
from gpu_core.explain.metrics import best_constant, metric_value
from gpu_core.model.calibration import NO_CALIBRATION
from gpu_core.objectives.thresholds import choose_threshold
from gpu_core.training.plan import plan_refit, plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.model.test_model_file import repack, unpack

QUICK = {"iterations": 40, "depth": 4, "learning_rate": 0.2, "thread_count": 1}
OVERFITTING = QUICK | {"iterations": 100, "depth": 6, "use_best_model": False}
QUANTILES = "MultiQuantile:alpha=0.95,0.05,0.5"
COSTS = {"false_positive": 1, "false_negative": 6}


@cache
def table(kind, rows, seed=0):
    """The noise of a `skewed` target grows with its mean, and that of a `hidden` one with `b`, which moves no mean."""
    rng = np.random.default_rng(seed)
    a, b, c = rng.normal(size=(3, rows))
    targets = {
        "skewed": np.exp(a + rng.normal(size=rows) / 2),
        "hidden": a + np.exp(b / 2) * rng.normal(size=rows),
        "counts": rng.poisson(np.exp(a)),
        "rare counts": rng.poisson(np.exp(a - 3)),
        "binary": np.where(a + rng.logistic(size=rows) > 1.5, "yes", "no"),
        "classes": np.digitize(a + rng.logistic(size=rows), [1, 3]),
    }
    return pa.table({"a": a, "b": b, "c": c, "y": targets[kind]})


@cache
def regression(kind, loss):
    return train(table(kind, 2000), "y", QUICK | {"loss_function": loss}, eval_set=table(kind, 10_000, 1)).model


def covered(ends, rows, target="y"):
    return (ends[:, 0] <= rows[target].to_numpy()) & (rows[target].to_numpy() <= ends[:, 1])


def positives(rows):
    return np.array(rows["y"].to_pylist()) == "yes"


@pytest.mark.parametrize(
    ("kind", "loss"),
    [
        ("skewed", "RMSE"),
        ("skewed", "Tweedie:variance_power=1.5"),
        ("skewed", "Quantile:alpha=0.9"),
        ("hidden", "MAE"),
        ("hidden", "RMSEWithUncertainty"),
        ("hidden", QUANTILES),
        ("counts", "Poisson"),
    ],
)
def test_intervals_cover_new_rows_at_any_level_and_are_nested(kind, loss):
    model, new, narrower = regression(kind, loss), table(kind, 30_000, 2), None
    for level in (0.1, 0.5, 0.8, 0.9, 0.973, 0.999):
        ends = model.predict_interval(new, level)
        # Three standard errors of the validation rows and the new ones together.
        assert covered(ends, new).mean() == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) / 7500))
        assert narrower is None or ((ends[:, 0] <= narrower[:, 0]) & (narrower[:, 1] <= ends[:, 1])).all()
        narrower = ends


@pytest.mark.parametrize(
    ("kind", "loss", "column"),
    [
        ("skewed", "RMSE", "a"),
        ("counts", "Poisson", "a"),
        ("hidden", "RMSEWithUncertainty", "b"),
        ("hidden", QUANTILES, "b"),
    ],
)
def test_intervals_cover_the_noisy_rows_and_the_quiet_ones_alike(kind, loss, column):
    new = table(kind, 30_000, 2)
    inside, noise = covered(regression(kind, loss).predict_interval(new, 0.9), new), new[column].to_numpy()
    # One width for all would cover under 70% of the noisy rows.
    assert inside[noise > 1].mean() > 0.83 and inside[noise < -1].mean() < 0.97


def test_interval_of_counts_that_are_mostly_0_holds_the_prediction_and_nothing_negative():
    model, new = regression("rare counts", "Poisson"), table("rare counts", 30_000, 2)
    for level in (0.5, 0.9, 0.99):
        low, high = (ends := model.predict_interval(new, level)).T
        # Thousands of rows share one prediction and one target, and are covered all together or not at all.
        assert level - 0.015 < covered(ends, new).mean() < level + 0.05
        assert ((low >= 0) & (low <= model.predict(new)) & (model.predict(new) <= high)).all()


def test_each_of_several_targets_has_its_interval():
    def both(rows, seed):
        return table("hidden", rows, seed).append_column("z", table("skewed", rows, seed)["y"])

    model, new = train(both(1000, 0), ["y", "z"], QUICK, eval_set=both(5000, 1)).model, both(10_000, 2)
    ends = model.predict_interval(new, 0.8)
    shares = [covered(ends[:, place], new, name).mean() for place, name in enumerate("yz")]
    assert shares == pytest.approx([0.8, 0.8], abs=0.02)


def test_rows_count_by_their_weights():
    def weighted(rows, seed):
        return table("hidden", rows, seed).append_column("w", [np.maximum(table("hidden", rows, seed)["b"], 0.0)])

    model, new = (
        train(weighted(1000, 0), "y", QUICK, weight="w", eval_set=weighted(20_000, 1)).model,
        weighted(30_000, 2),
    )
    inside = covered(model.predict_interval(new, 0.8), new)
    assert np.average(inside, weights=new["w"]) == pytest.approx(0.8, abs=0.02)


def test_with_19_rows_the_interval_of_90_percent_spans_their_errors_and_no_higher_level_is_given():
    held = table("hidden", 19, 1)
    model = train(table("hidden", 200), "y", QUICK, eval_set=held).model
    errors = held["y"].to_numpy() - model.predict(held)
    with pytest.warns(DataWarning, match="only 19 validation rows"):
        ends = model.predict_interval(held, 0.9)
    np.testing.assert_allclose(ends - model.predict(held)[:, None], [[errors.min(), errors.max()]] * 19, rtol=1e-6)
    with pytest.raises(InvalidInput, match=r"19 validation rows are too few .* at most 0\.9,"):
        model.predict_interval(held, 0.91)


def test_perfect_predictions_have_intervals_of_no_width():
    rows = pa.table({"a": np.arange(200.0), "y": np.full(200, 3.0)})
    model = train(rows, "y", QUICK | {"loss_function": "RMSE"}, eval_fraction=0.5).model
    assert model.predict_interval(rows[:1]).tolist() == [[3.0, 3.0]]


@pytest.mark.parametrize(
    ("kind", "fraction", "level", "reason"),
    [
        ("hidden", 0.0, 0.9, "stores none"),
        ("binary", 0.2, 0.9, "for regression"),
        ("hidden", 0.2, 90, "between 0 and 1"),
        ("hidden", 0.2, float("nan"), "between 0 and 1"),
    ],
)
def test_an_interval_that_cannot_be_given_is_refused(kind, fraction, level, reason):
    with pytest.raises(InvalidInput, match=reason):
        train(table(kind, 200), "y", QUICK, eval_fraction=fraction).model.predict_interval(table(kind, 200), level)


def test_file_keeps_a_bounded_summary_and_a_row_has_one_interval_in_any_batch(tmp_path):
    model, new = regression("hidden", QUANTILES), table("hidden", 100, 2)
    model.save(tmp_path / "model")
    assert len(str(unpack(tmp_path / "model")[0]["calibration"])) < 6000
    for copy in (load_model(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert [copy.predict_interval(row)[0].tolist() for row in new.to_pylist()] == model.predict_interval(
            new
        ).tolist()


@pytest.mark.parametrize(
    "change",
    [
        lambda stored: stored.update(threshold=0.3),
        lambda stored: stored.update(class_factors=[1, 2]),
        lambda stored: stored["residuals"].append(stored["residuals"][0]),
        lambda stored: stored["residuals"][0]["quantiles"].pop(),
        lambda stored: stored["residuals"][0]["scale"]["guides"].reverse(),
    ],
)
def test_file_whose_calibration_does_not_fit_is_damaged(tmp_path, change):
    regression("skewed", "RMSE").save(path := tmp_path / "model")
    header, body = unpack(path)
    change(header["calibration"])
    repack(path, header, body)
    with pytest.raises(InvalidInput, match="damaged"):
        load_model(path)


def test_file_of_a_model_with_nothing_to_calibrate_does_not_mention_it(tmp_path):
    train(table("binary", 200), "y", QUICK, eval_fraction=0.2).model.save(tmp_path / "model")
    assert b"calibrat" not in (tmp_path / "model").read_bytes()


@pytest.mark.parametrize(("loss", "alphas"), [("Quantile:alpha=0.9", [0.9]), (QUANTILES, [0.95, 0.05, 0.5])])
def test_quantiles_are_corrected_unless_that_is_turned_off(loss, alphas):
    learn, held, new = (table("hidden", rows, seed) for seed, rows in enumerate((500, 4999, 20_000)))
    on, off = (
        train(learn, "y", OVERFITTING | {"loss_function": loss, "calibrate_quantiles": choice}, eval_set=held)
        for choice in (None, False)
    )
    below = [(new["y"].to_numpy() <= np.atleast_2d(run.model.predict(new).T)).mean(axis=1) for run in (on, off)]
    assert below[0] == pytest.approx(alphas, abs=0.015) and below[1][0] < alphas[0] - 0.03
    errors = held["y"].to_numpy() - np.atleast_2d(off.eval_scores.T)
    conformal = [np.quantile(own, alpha, method="weibull") for own, alpha in zip(errors, alphas, strict=True)]
    np.testing.assert_allclose(on.model.stages[0].bias - off.model.stages[0].bias, conformal, atol=1e-9)
    np.testing.assert_array_equal(on.eval_scores, on.model.predict_raw(held))


def test_quantile_with_too_few_rows_beyond_it_stays_as_it_is_with_a_warning():
    params = QUICK | {"loss_function": "MultiQuantile:alpha=0.5,0.99"}
    result = train(table("hidden", 200), "y", params, eval_set=table("hidden", 50, 1))
    assert [bool(shift) for shift in result.model.calibration.shifts] == [True, False]
    assert result.warnings == ("The 0.99 quantile is not corrected: 50 validation rows are too few for it.",)


@pytest.mark.parametrize("preset", ["default", "best"])
def test_refit_takes_the_calibration_of_its_first_pass_once(preset):
    params = QUICK | {"loss_function": QUANTILES}
    plan = plan_training(table("hidden", 600), Roles("y"), params, eval_fraction=0.3, preset=preset)
    first, new = run_training(plan).model, table("hidden", 10, 2)
    again = plan_refit(plan, first.tree_count, first.history.get("members", ()))
    bare, refit = (run_training(replace(again, calibration=given)).model for given in (None, first.calibration))
    assert refit.calibration == first.calibration and bare.calibration.is_empty()
    np.testing.assert_allclose(refit.predict_raw(new) - bare.predict_raw(new), [first.calibration.shifts] * 10)


def test_plain_defaults_calibrate_on_the_first_passs_validation_rows():
    new = table("hidden", 30_000, 2)
    model = train(table("hidden", 10_000), "y", {"thread_count": 1}).model
    assert covered(model.predict_interval(new, 0.9), new).mean() == pytest.approx(0.9, abs=0.02)
    model = train(table("hidden", 10_000), "y", {"loss_function": "Quantile:alpha=0.9", "thread_count": 1}).model
    assert model.calibration.shifts
    assert np.mean(new["y"].to_numpy() <= model.predict(new)) == pytest.approx(0.9, abs=0.02)
    assert train(table("binary", 1000), "y", {"threshold": COSTS, "thread_count": 1}).model.threshold < 0.4


class Stop(Callback):
    def __init__(self, iteration):
        self.iteration = iteration

    def after_iteration(self, record):
        return record.iteration == self.iteration


@pytest.mark.parametrize(
    ("kind", "params"),
    [("hidden", {"loss_function": QUANTILES}), ("binary", {"threshold": "F1", "scale_pos_weight": 3})],
)
def test_run_resumed_in_either_pass_has_the_same_calibration(tmp_path, kind, params):
    run = partial(train, table(kind, 600), "y", params | {"thread_count": 1})
    whole = run()
    for stop in (20, len(whole.history.records) - 3):
        stopped = run(snapshot_file=tmp_path / str(stop), callbacks=[Stop(stop)])
        assert stopped.stop_reason == "callback" and not stopped.model.calibration.is_empty()
        resumed = run(snapshot_file=tmp_path / str(stop)).model
        assert (resumed.calibration, resumed.fingerprint) == (whole.model.calibration, whole.model.fingerprint)


def test_preset_calibrates_on_its_own_validation_rows():
    model, new = train(table("hidden", 10_000), "y", QUICK, preset="best").model, table("hidden", 30_000, 2)
    assert covered(model.predict_interval(new, 0.9), new).mean() == pytest.approx(0.9, abs=0.02)
    assert train(table("binary", 1000), "y", QUICK | {"threshold": COSTS}, preset="best").model.threshold < 0.4


@pytest.mark.parametrize("fraction", [0.0, 0.3])
@pytest.mark.parametrize(
    ("kind", "params"),
    [
        ("binary", {"auto_class_weights": "Balanced"}),
        ("binary", {"scale_pos_weight": 3}),
        ("classes", {"loss_function": "MultiClass", "class_weights": [1, 2, 8]}),
        ("classes", {"loss_function": "MultiClassOneVsAll", "auto_class_weights": "SqrtBalanced"}),
    ],
)
def test_class_weights_are_warned_of_and_can_be_undone(kind, params, fraction):
    result, new = train(table(kind, 10_000), "y", QUICK | params, eval_fraction=fraction), table(kind, 30_000, 2)
    model, target = result.model, np.array(new["y"].to_pylist())
    rates = np.array([np.mean(target == label) for label in model.classes])
    assert "Class weights" in result.warnings[0]
    with pytest.warns(DataWarning, match="Class weights"):
        skewed = model.predict_proba(new)
    with warnings.catch_warnings(action="error"):
        corrected = model.predict_proba(new, corrected=True)
    assert np.abs(skewed.mean(axis=0) - rates).max() > 0.08 and np.abs(corrected.mean(axis=0) - rates).max() < 0.025
    assert metrics.log_loss(target, corrected) < metrics.log_loss(target, skewed / skewed.sum(axis=1, keepdims=True))


def test_without_class_weights_there_is_nothing_to_correct_and_an_older_model_with_them_says_so():
    rows = table("binary", 200)
    plain, weighted = (train(rows, "y", QUICK | {"class_weights": [2, weight]}) for weight in (2, 5))
    assert not plain.warnings
    np.testing.assert_array_equal(plain.model.predict_proba(rows, corrected=True), plain.model.predict_proba(rows))
    with pytest.raises(InvalidInput, match="Train it again"):
        replace(weighted.model, calibration=NO_CALIBRATION).predict_proba(rows, corrected=True)


ORACLES = {
    "Accuracy": metrics.accuracy_score,
    "BalancedAccuracy": metrics.balanced_accuracy_score,
    "F1": metrics.f1_score,
    "MCC": metrics.matthews_corrcoef,
    "TotalF1": lambda *both, sample_weight: metrics.f1_score(*both, average="weighted", sample_weight=sample_weight),
}


@pytest.mark.parametrize("rule", [*ORACLES, COSTS, {"false_positive": 1e6, "false_negative": 1}], ids=str)
def test_no_threshold_does_better_than_the_chosen_one(rule):
    rng = np.random.default_rng(0)
    probability, weight = rng.beta(1, 3, 300).round(2).clip(0.01), rng.integers(0, 4, 300).astype(float)
    target = rng.random(300) < probability

    def merit(threshold):
        called = probability > threshold
        if isinstance(rule, str):
            return ORACLES[rule](target, called, sample_weight=weight)
        return -weight @ (rule["false_positive"] * (called & ~target) + rule["false_negative"] * (~called & target))

    chosen = choose_threshold(rule, probability, target.astype(float), weight)
    assert merit(chosen) == pytest.approx(max(map(merit, np.arange(-0.005, 1, 0.01))))


def test_labels_and_their_metrics_follow_the_threshold(tmp_path):
    held, new = table("binary", 1000, 1), table("binary", 1000, 2)
    params = QUICK | {"threshold": "F1", "custom_metric": "Recall:proba_border=0.5"}
    train(table("binary", 1000), "y", params, eval_set=held).model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    precision, recall, _ = metrics.precision_recall_curve(positives(held), model.predict_proba(held)[:, 1])
    best = np.max(2 * precision * recall / np.maximum(precision + recall, 1e-9))
    assert metrics.f1_score(positives(held), model.predict(held) == "yes") == pytest.approx(best)

    probability, actual, report = model.predict_proba(new)[:, 1], positives(new), evaluate(model, new)
    called = probability > model.threshold
    assert ((model.predict(new) == "yes") == called).all() and (called != (probability > 0.5)).any()
    assert report.confusion_matrix.counts == metrics.confusion_matrix(actual, called).tolist()
    for name, oracle in ORACLES.items():
        assert report.metrics[name] == pytest.approx(oracle(actual, called, sample_weight=None))
    assert report.metrics["Recall:proba_border=0.5"] == pytest.approx(metrics.recall_score(actual, probability > 0.5))


def test_threshold_changes_the_fingerprint_and_no_tree(tmp_path):
    rows, snapshot = table("binary", 300), tmp_path / "snapshot"
    plain, given = (train(rows, "y", QUICK | more, snapshot_file=snapshot).model for more in ({}, {"threshold": 0.9}))
    np.testing.assert_array_equal(given.predict_raw(rows), plain.predict_raw(rows))
    assert plain.fingerprint != given.fingerprint == plain.with_threshold(0.9).fingerprint
    target, weight = positives(rows).astype(float), np.ones(300)
    assert metric_value("Recall", given, target, best_constant("Recall", given, target, weight), weight) == 1
    continued = train(rows, "y", QUICK, init_model=given)
    assert continued.model.threshold is None and "Repeat threshold" in continued.warnings[0]


@pytest.mark.parametrize(
    ("kind", "params", "reason"),
    [
        *(
            ("binary", {"threshold": value}, "give a probability")
            for value in (0, 1.0, True, "0.3", "AUC", "Recall", {"false_positive": 1}, COSTS | {"false_positive": 0})
        ),
        ("binary", {"threshold": "F1"}, "there are none"),
        ("binary", {"threshold": COSTS}, "there are none"),
        ("hidden", {"threshold": 0.3}, "two classes"),
        ("hidden", {"calibrate_quantiles": True}, "Quantile or MultiQuantile"),
        ("hidden", {"calibrate_quantiles": True, "loss_function": "Quantile"}, "there are none"),
    ],
)
def test_option_that_cannot_be_honoured_is_refused_at_planning(kind, params, reason):
    with pytest.raises(InvalidInput, match=reason) as refusal:
        plan_training(table(kind, 200), Roles("y"), params)
    assert [problem.field for problem in refusal.value.problems] == [f"params.{next(iter(params))}"]


def test_threshold_is_not_chosen_on_one_class():
    rows = table("binary", 200)
    with pytest.raises(InvalidInput, match="one class"):
        plan_training(rows, Roles("y"), {"threshold": "F1"}, eval_set=rows.filter(positives(rows)))
