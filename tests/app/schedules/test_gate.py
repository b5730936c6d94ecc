"""The promotion gate and its statistics, on made-up predictions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from app.schedules.gate import Comparison, Decision, Gain, Scorer, decide, gain, measure
from app.schedules.label_checks import Floats
from app.schedules.request import Promotion
from gpu_core.objectives.metric import ScoredRows
from gpu_core.objectives.metrics import read_metric

RANDOM = np.random.default_rng(1)
TRUTH, NOISE = RANDOM.normal(size=(2, 400))


def mean_of(costs: Floats) -> Scorer:
    return lambda weight: float(np.average(costs, weights=weight))


def gain_in_mean(ours: Floats, theirs: Floats) -> Gain:
    first, second = (measure(mean_of(costs), np.ones(len(costs))) for costs in (ours, theirs))
    assert first and second
    return gain(first, second, larger_is_better=False)


def comparison(challenger: Floats, champion: Floats | None, target: Floats = TRUTH) -> Comparison:
    constant = mean_of(abs(target - np.median(target)))
    theirs = None if champion is None else mean_of(abs(target - champion))
    return Comparison("MAE", np.ones(len(target)), mean_of(abs(target - challenger)), constant, theirs)


def decision(staged: Comparison, **rules: float) -> Decision:
    return decide(staged, Promotion.model_validate(rules))


@pytest.mark.parametrize("rows", [10, 60])
def test_interval_on_few_rows_is_the_paired_t_interval(rows: int) -> None:
    found = gain_in_mean(TRUTH[:rows], NOISE[:rows])
    expected = stats.ttest_rel(NOISE[:rows], TRUTH[:rows]).confidence_interval()
    # The t quantile comes from a series.
    assert found.high - found.low == pytest.approx(expected.high - expected.low, rel=2e-3)
    assert found.value == pytest.approx((NOISE - TRUTH)[:rows].mean())


def test_interval_covers_the_true_gain_19_times_in_20() -> None:
    samples = np.random.default_rng(2).exponential(size=(300, 2, 500))
    gains = [gain_in_mean(ours, theirs + 0.1) for ours, theirs in samples]
    assert 0.92 <= np.mean([found.low < 0.1 < found.high for found in gains]) <= 0.98


def test_noise_that_both_models_share_does_not_widen_the_interval() -> None:
    found = gain_in_mean(100 * NOISE, 100 * NOISE + 0.01)
    assert (found.low, found.high) == pytest.approx((0.01, 0.01))


def test_same_scores_give_the_same_interval() -> None:
    assert gain_in_mean(TRUTH, NOISE) == gain_in_mean(TRUTH, NOISE)


def test_gain_of_at_least_min_gain_is_promoted() -> None:
    staged = comparison(TRUTH + 0.1, TRUTH + 0.3)
    passed, refused = decision(staged, min_gain=0.19), decision(staged, min_gain=0.21)
    assert (passed.promoted, refused.promoted) == (True, False)
    assert "less than the gain required, 0.21" in refused.reason
    scores = refused.scores
    assert (scores.challenger_score, scores.champion_score, scores.gain) == pytest.approx((0.1, 0.3, 0.2))
    assert scores.rows == 400
    assert decision(comparison(TRUTH + 0.1, TRUTH + 0.1)).promoted
    assert not decision(comparison(TRUTH + 0.3, TRUTH + 0.1)).promoted


def test_first_model_must_clearly_beat_a_constant() -> None:
    assert decision(comparison(TRUTH + 0.5 * NOISE, None)).promoted
    lucky = decision(comparison(np.median(TRUTH) + 0.001 * TRUTH + 0.02 * NOISE, None))
    assert not lucky.promoted
    assert "does not clearly beat a constant" in lucky.reason


def test_champion_that_a_new_level_has_made_worse_than_a_constant_is_replaced() -> None:
    shifted = decision(comparison(TRUTH + 3.1, TRUTH, target=TRUTH + 3))
    assert shifted.promoted
    assert shifted.scores.challenger_score < shifted.scores.constant_score < shifted.scores.champion_score


def test_without_min_gain_fresher_data_wins_unless_it_is_clearly_worse() -> None:
    slightly, clearly = (comparison(TRUTH + scale * NOISE, TRUTH + NOISE) for scale in (1.02, 1.1))
    assert (decision(slightly).promoted, decision(slightly, min_gain=0).promoted) == (True, False)
    assert not decision(clearly).promoted
    assert "clearly worse" in decision(clearly).reason


def test_challenger_that_learned_far_fewer_rows_must_be_clearly_better() -> None:
    equal, better = (replace(comparison(TRUTH + scale * NOISE, TRUTH + NOISE), relative_rows=0.1) for scale in (1, 0.5))
    assert (decision(equal).promoted, decision(better).promoted) == (False, True)
    assert "only 10% as many rows" in decision(equal).reason


@pytest.mark.parametrize(("rows", "promoted"), [(0, False), (49, False), (50, True)])
def test_fewer_than_50_rows_are_too_few(rows: int, promoted: bool) -> None:
    staged = replace(comparison(TRUTH[:50], None, TRUTH[:50]), weight=np.ones(rows))
    found = decision(staged)
    assert (found.promoted, "Too few rows" in found.reason, found.scores.rows) == (promoted, not promoted, rows)


@pytest.mark.parametrize(("positives", "promoted"), [(0, False), (1, False), (100, True)])
def test_auc_judges_only_where_it_is_defined(positives: int, promoted: bool) -> None:
    target = (np.arange(400) < positives).astype(float)

    def auc(raw: Floats) -> Scorer:
        return lambda weight: read_metric("AUC").compute(ScoredRows("binary", target[None], raw[None], weight))

    found = decision(Comparison("AUC", np.ones(400), auc(2 * target + NOISE), auc(np.zeros(400)), auc(target + NOISE)))
    assert (found.promoted, "AUC is undefined" in found.reason) == (promoted, not promoted)
