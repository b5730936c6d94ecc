"""Telling spoiled labels from sound ones, on made-up scores."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from app.schedules.label_checks import ScoredLabels, agreement, why_suspect


def scored(seed, rows, signal=2.0, offset=0.0):
    random = np.random.default_rng(seed)
    scores = random.normal(size=(rows, 1))
    return ScoredLabels(scores, (signal * scores + offset + random.logistic(size=(rows, 1)) > 0).astype(float))


def suspect_share(spoil, rows=500, signal=2.0, offset=0.0):
    """Of 100 batches. A fresh model is taken to find what the champion knows, and no more."""
    found = []
    for seed in range(100):
        batch = scored(seed, rows, signal, offset)
        batch = ScoredLabels(batch.scores, spoil(batch.labels))
        found.append(why_suspect(batch, scored(seed + 1000, 800, signal), lambda batch=batch: batch.scores))
    return np.mean([why is not None for why in found])


def test_agreement_is_somers_d_for_classes_and_spearmans_correlation_for_numbers():
    batch = scored(0, 300)
    auc = roc_auc_score(batch.labels[:, 0], batch.scores[:, 0])
    assert agreement(batch.scores, batch.labels)[0] == pytest.approx(2 * auc - 1)
    numbers = batch.scores + np.random.default_rng(1).normal(size=(300, 1))
    assert agreement(batch.scores, numbers)[0] == pytest.approx(stats.spearmanr(batch.scores, numbers).statistic)


@pytest.mark.parametrize("spoil", [np.random.default_rng(0).permutation, lambda labels: 1 - labels, np.zeros_like])
def test_spoiled_labels_are_always_suspect_where_the_signal_is_clear(spoil):
    assert suspect_share(spoil) == 1


@pytest.mark.parametrize("rows", [20, 500])
@pytest.mark.parametrize(("signal", "offset"), [(2, 0), (2, -3), (0.3, 0), (0, 0)])
def test_sound_labels_are_seldom_suspect_whatever_their_base_rate_or_signal(rows, signal, offset):
    assert suspect_share(lambda labels: labels, rows, signal, offset) <= 0.05


def test_level_that_changes_within_a_batch_is_not_suspect():
    scores, noise = np.random.default_rng(0).normal(size=(2, 1000, 1))
    reference = ScoredLabels(scores[500:], (scores + 0.1 * noise)[500:])
    batch = ScoredLabels(scores[:500], (scores + 0.1 * noise)[:500] + 10 * (np.arange(500)[:, None] > 230))
    assert why_suspect(batch, reference, lambda: batch.scores) is None


def test_shuffled_labels_pass_where_there_is_no_signal_to_lose():
    assert suspect_share(np.random.default_rng(0).permutation, signal=0) <= 0.05
