"""What a constant guess scores, against NumPy and scikit-learn."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pyarrow as pa
import pytest
from scipy import optimize, stats
from sklearn import metrics

from gpu_core import CustomMetric, CustomObjective, train
from gpu_core.explain.evaluation import Evaluation, evaluate
from gpu_core.explain.labelled import read_labelled
from gpu_core.explain.skill import ConstantGuess
from gpu_core.objectives.losses import LOSSES
from gpu_core.objectives.plugins import PluginText

ROWS = 301
RANDOM = np.random.default_rng(0)
X, WEIGHT = RANDOM.random(ROWS), RANDOM.uniform(0.2, 3, ROWS)
AMOUNT = np.exp(1 + 2 * X + RANDOM.normal(0, 0.4, ROWS))
HIGH, GRADE = 1 * (AMOUNT > 11), np.digitize(AMOUNT, [4, 14])
QUERY = np.arange(ROWS) // 4
QUICK = {"iterations": 10, "depth": 2, "learning_rate": 0.3}

either_weight = pytest.mark.parametrize("weight", [np.ones(ROWS), WEIGHT], ids=["unweighted", "weighted"])


def judged(loss, target, weight=WEIGHT, group_id=None, **params):
    """A model's evaluation on its own rows, with the model and those rows."""
    targets = target if isinstance(target, dict) else {"y": target}
    table = pa.table({"x": X, **targets} | ({"query": QUERY} if group_id else {}))
    names = list(targets) if len(targets) > 1 else "y"
    model = train(table, names, QUICK | {"loss_function": loss} | params, group_id=group_id).model
    return evaluate(model, table.append_column("w", [weight]), "w"), model, table


def constants(evaluation):
    return {name: details.constant for name, details in evaluation.metric_details.items()}


def quantile(alpha, weight):
    return np.quantile(AMOUNT, alpha, weights=weight, method="inverted_cdf")


def huber_centre(weight):
    return optimize.brentq(lambda centre: weight @ np.clip(AMOUNT - centre, -2, 2), 0, 100)


@either_weight
@pytest.mark.parametrize(
    ("loss", "best"),
    [
        ("RMSE", lambda weight: np.average(AMOUNT, weights=weight)),
        ("Poisson", lambda weight: np.average(AMOUNT, weights=weight)),
        ("Tweedie:variance_power=1.5", lambda weight: np.average(AMOUNT, weights=weight)),
        ("MAE", lambda weight: quantile(0.5, weight)),
        ("Quantile:alpha=0.9", lambda weight: quantile(0.9, weight)),
        ("MAPE", lambda weight: quantile(0.5, weight / np.maximum(1, AMOUNT))),
        ("Expectile:alpha=0.8", lambda weight: stats.expectile(AMOUNT, 0.8, weights=weight)),
        ("Huber:delta=2", huber_centre),
    ],
)
def test_a_regression_is_compared_with_the_best_constant_for_its_loss(loss, best, weight):
    evaluation, guess = judged(loss, AMOUNT, weight)[0], np.full(ROWS, best(weight))
    # A search finds it, and a loss is flat around its least value.
    assert evaluation.constant_prediction == pytest.approx(guess[0], rel=1e-5)
    expected = {
        "RMSE": metrics.root_mean_squared_error(AMOUNT, guess, sample_weight=weight),
        "MAE": metrics.mean_absolute_error(AMOUNT, guess, sample_weight=weight),
        "MAPE": metrics.mean_absolute_percentage_error(AMOUNT, guess, sample_weight=weight),
        "R2": metrics.r2_score(AMOUNT, guess, sample_weight=weight),
    }
    assert {name: constants(evaluation)[name] for name in expected} == pytest.approx(expected, rel=1e-4, abs=1e-8)


@either_weight
@pytest.mark.parametrize(
    ("loss", "d2", "options"),
    [
        ("Quantile:alpha=0.9", metrics.d2_pinball_score, {"alpha": 0.9}),
        ("MAE", metrics.d2_absolute_error_score, {}),
        ("Poisson", metrics.d2_tweedie_score, {"power": 1}),
        ("Tweedie:variance_power=1.5", metrics.d2_tweedie_score, {"power": 1.5}),
    ],
)
def test_skill_is_scikit_learns_d2(loss, d2, options, weight):
    evaluation, model, table = judged(loss, AMOUNT, weight)
    expected = d2(AMOUNT, model.predict(table), sample_weight=weight, **options)
    assert evaluation.metric_details[loss].skill == pytest.approx(expected, rel=1e-5)


@either_weight
@pytest.mark.parametrize(("loss", "target"), [("Logloss", HIGH), ("MultiClass", GRADE)])
def test_a_classifier_is_compared_with_the_classes_shares(loss, target, weight):
    evaluation, model, table = judged(loss, target, weight)
    shares, found = np.bincount(target, weight) / weight.sum(), constants(evaluation)
    assert evaluation.constant_prediction == shares.argmax()
    assert found["Accuracy"] == pytest.approx(shares.max())
    assert found[loss] == pytest.approx(stats.entropy(shares))
    assert (found["AUC"], found["BalancedAccuracy"], found["MCC"]) == pytest.approx((0.5, 1 / len(shares), 0))
    expected = metrics.d2_log_loss_score(target, model.predict_proba(table), sample_weight=weight)
    assert evaluation.metric_details[loss].skill == pytest.approx(expected)


def test_a_low_threshold_does_not_make_the_guess_the_rare_class():
    _, model, table = judged("Logloss", HIGH)
    evaluation = evaluate(replace(model, calibration=model.calibration.model_copy(update={"threshold": 0.01})), table)
    assert (evaluation.constant_prediction, constants(evaluation)["Accuracy"]) == (0, pytest.approx(1 - HIGH.mean()))


@either_weight
def test_prauc_is_compared_with_the_share_of_positives(weight):
    expected = metrics.average_precision_score(HIGH, np.zeros(ROWS), sample_weight=weight)
    assert constants(judged("Logloss", HIGH, weight)[0])["PRAUC"] == pytest.approx(expected)


@either_weight
def test_several_targets_are_compared_with_each_ones_mean(weight):
    evaluation = judged("MultiRMSE", {"a": AMOUNT, "b": -X}, weight)[0]
    assert evaluation.constant_prediction == pytest.approx(np.average([AMOUNT, -X], axis=1, weights=weight))
    variance = np.trace(np.cov([AMOUNT, -X], aweights=weight, bias=True))
    assert constants(evaluation)["MultiRMSE"] == pytest.approx(np.sqrt(variance))
    labels = np.array([HIGH, 1 * (GRADE > 0)])
    evaluation, shares = judged("MultiLogloss", dict(zip("ab", labels, strict=True)), weight)[0], labels @ weight
    assert evaluation.constant_prediction == [0, 1]
    assert constants(evaluation) == pytest.approx(
        {
            "MultiLogloss": stats.entropy([shares, weight.sum() - shares]).mean(),
            "Accuracy": np.average(np.equal(labels.T, [0, 1]).all(axis=1), weights=weight),
        }
    )


def test_a_ranker_is_compared_with_every_order_of_each_group():
    evaluation = judged("PairLogit", GRADE, np.ones(ROWS), "query")[0]
    groups = [GRADE[query == QUERY] for query in np.unique(QUERY)]

    def expected(score):
        return np.mean([np.mean([score(np.array(order)) for order in permutations(group)]) for group in groups])

    def ndcg(order):
        discounts = 1 / np.log2(np.arange(len(order)) + 2)
        return order @ discounts / (np.sort(order)[::-1] @ discounts) if order.any() else 1

    # 100 orders of 76 groups leave a standard error of about 0.003.
    assert constants(evaluation)["NDCG"] == pytest.approx(expected(ndcg), abs=0.008)
    assert constants(evaluation)["MRR"] == pytest.approx(
        expected(lambda o: o.any() / ((o > 0).argmax() + 1)), abs=0.008
    )
    assert constants(evaluation)["PairLogit"] == pytest.approx(np.log(2))
    assert evaluation.constant_prediction is None


@either_weight
@pytest.mark.parametrize(
    ("loss", "alphas"), [("Quantile:alpha=0.9", [0.9]), ("MAE", [0.5]), ("MultiQuantile:alpha=0.2,0.7", [0.2, 0.7])]
)
def test_coverage_is_the_share_of_targets_at_or_below_each_quantile(loss, alphas, weight):
    evaluation, model, table = judged(loss, AMOUNT, weight)
    shares = np.average(model.predict(table).reshape(ROWS, -1) >= AMOUNT[:, None], axis=0, weights=weight)
    assert [point.predicted for point in evaluation.coverage] == alphas
    assert [point.observed for point in evaluation.coverage] == pytest.approx(shares)


@pytest.mark.parametrize("name", LOSSES)
def test_every_loss_beats_its_guess_by_its_first_metric(name):
    loss = LOSSES[name]
    classes = {"binary": HIGH, "probability": X, "multiclass": GRADE, "one_vs_all": GRADE, "rank": GRADE}
    several = {"values": {"a": AMOUNT, "b": X}, "multilabel": {"a": HIGH, "b": 1 - HIGH}}
    target = (classes | several).get(loss.output, AMOUNT)
    evaluation = judged(loss.example(), target, group_id="query" if loss.output == "rank" else None)[0]
    assert Evaluation.model_validate_json(evaluation.model_dump_json()) == evaluation
    assert None not in constants(evaluation).values()
    metric, details = next(iter(evaluation.metric_details.items()))
    assert (evaluation.metrics[metric] > details.constant) == details.larger_is_better
    assert details.skill is None or 0 < details.skill <= 1
    has_quantiles = name in ("MAE", "Quantile", "MultiQuantile", "RMSEWithUncertainty")
    assert (evaluation.coverage is not None) == has_quantiles


def test_there_is_no_skill_where_the_guess_is_perfect():
    _, model, table = judged("Poisson", AMOUNT)
    evaluation = evaluate(model, table.set_column(1, "y", [np.full(ROWS, 0.3)]))
    assert {details.skill for details in evaluation.metric_details.values()} == {None}


class Cubic(CustomObjective):
    def evaluate(self, target, raw):
        error = raw - target
        return np.abs(error) ** 3, 3 * error * np.abs(error), 6 * np.abs(error)


class Spread(CustomMetric):
    def evaluate(self, target, raw, weight):
        return 1 / float(np.ptp(raw))


def test_a_plug_in_gets_its_own_constant_and_may_fail_on_it():
    evaluation, model, table = judged(Cubic(), AMOUNT)
    best = optimize.minimize_scalar(lambda guess: np.average(np.abs(AMOUNT - guess) ** 3, weights=WEIGHT))
    loss = evaluation.metric_details["Cubic"]
    assert (loss.constant, loss.unit, loss.larger_is_better) == (pytest.approx(best.fun), None, False)
    spread = PluginText.of(Spread())
    guess = ConstantGuess(model, read_labelled(model, table), [spread, "RMSE"])
    assert (guess.compare(spread, 0.1), guess.prediction()) == ((None, None), pytest.approx(AMOUNT.mean()))


def test_a_loss_that_cannot_be_computed_leaves_the_guess_to_the_next_metric():
    evaluation, model, table = judged("Logloss", HIGH, np.ones(ROWS))
    imported = evaluate(replace(model, loss="Focal:focal_alpha=0.3;focal_gamma=2", params={}), table)
    assert constants(imported)["CrossEntropy"] == pytest.approx(constants(evaluation)["Logloss"])
