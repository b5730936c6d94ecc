"""The Numba kernels against a few obvious lines of NumPy. The CUDA kernels are in turn held equal to these."""

import math

import numpy as np
import pytest

from gpu_core.backends.constants import BootstrapKind
from gpu_core.backends.contracts.raw_scores import RawScores, Span
from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.exact import exact_exp, exact_log
from gpu_core.objectives.losses import read_loss
from gpu_core.randomness import random_normal, stream_key
from gpu_core.trees.sampling import mvs_threshold
from tests.gpu_core.backends.records import lane_locations, sampling_of

ROWS = 9000


def test_exp_and_log_are_within_their_stated_error():
    x = np.random.default_rng(0).uniform(-700, 700, 2000)
    assert [exact_exp(value) for value in x] == pytest.approx(np.exp(x), rel=3e-12, abs=0)
    for positive in (np.exp(x), np.exp(x / 1000)):
        assert [exact_log(value) for value in positive] == pytest.approx(np.log(positive), rel=2e-11, abs=0)


def test_noise_has_the_mean_and_spread_of_a_standard_normal():
    draws = [random_normal(stream_key(1), counter) for counter in range(20_000)]
    assert (np.mean(draws), np.std(draws)) == pytest.approx((0, 1), abs=0.02)


def histograms_by_level(backend, derivatives, bins, splits=(), **bootstrap):
    statistics, (groups, rows, width) = len(derivatives), bins.shape
    columns = ColumnGroups(
        bins,
        np.arange(groups, dtype=np.int32),
        np.arange(groups * width + 1, dtype=np.int32) * 16,
        np.zeros(groups * width, bool),
        np.zeros(groups * width, np.uint64),
    )
    sample, sampling = (
        backend.new_sample(rows, statistics, 2 ** len(splits)),
        sampling_of(2.0**20, 2.0**20, **bootstrap),
    )
    backend.draw_sample(sample, 0, derivatives, 0, np.arange(rows, dtype=np.uint32), statistics - 1, sampling, 0)
    histograms = np.full((2 ** len(splits), groups * width * 16, statistics), -1)
    for level in range(len(splits) + 1):
        backend.build_histograms(sample, columns, histograms[: 2**level], 0, level > 0)
        yield histograms[: 2**level].copy(), sample
        if level < len(splits):
            backend.split_sample(sample, 2**level, splits[level], lane_locations(backend, bins[0]))


# With the most rows, threads divide the rows and not the columns.
@pytest.mark.parametrize(("threads", "rows"), [(1, ROWS), (2, ROWS), (2, 70_000)])
@pytest.mark.parametrize(("statistics", "groups", "width"), [(2, 1, 28), (2, 3, 4), (7, 2, 8)])
def test_histograms_equal_a_plain_scatter(threads, rows, statistics, groups, width):
    rng = np.random.default_rng(0)
    derivatives = rng.integers(-1000, 1000, (statistics, rows)) / 2**20
    bins = rng.integers(0, 16, (groups, rows, width), np.uint8)
    # Uneven both ways, and one that leaves empty nodes.
    splits = np.array([(0, 2, 3, 255), (1, 7, 7, 7), (0, 1, 2, 255)], np.int32)
    cells = bins.transpose(1, 0, 2).reshape(rows, -1) + 16 * np.arange(groups * width)
    node = np.zeros(rows, int)
    for level, (built, _) in enumerate(histograms_by_level(CpuBackend(threads), derivatives, bins, splits)):
        places = (node[:, None] * built.shape[1] + cells).ravel()
        for own, sums in zip(derivatives * 2**20, built.reshape(-1, statistics).T, strict=True):
            assert np.array_equal(sums, np.bincount(places, own.repeat(groups * width), len(sums)))
        for lane, _, low, high in splits[level : level + 1]:
            node += ((low <= bins[0, :, lane]) & (bins[0, :, lane] <= high)) << level


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("dimensions", "weights"), [(1, 1), (3, 1), (2, 2)])
def test_split_scores_follow_the_formula(dimensions, weights, paired):
    rng, statistics = np.random.default_rng(0), dimensions + weights
    rows = rng.integers([-(2**55)] * dimensions + [0] * weights, 2**55, (4, 30, statistics))
    bins, histograms = rng.integers(20, size=(4, 30, 4)), np.zeros((4, 80, statistics), np.int64)
    np.add.at(histograms, (np.arange(4)[:, None, None], bins + 20 * np.arange(4)), rows[:, :, None])
    offsets, names = np.arange(5, dtype=np.int32) * 20, np.zeros(4, np.uint64)
    columns, terms = ColumnGroups(None, np.zeros(1, np.int32), offsets, np.zeros(4, bool), names), np.empty((2, 80))
    rule = ScoreRule(dimensions, True, paired, np.array([3.0]), sampling_of(2.0**50, 2.0**54))
    CpuBackend().score_splits(histograms, columns, rule, 0, terms)

    left = histograms.reshape(4, 4, 20, -1).cumsum(axis=2)
    sides = np.stack([left, left[:, :, -1:] - left]).reshape(2, 4, 80, -1)
    gradient, weight = sides[..., :dimensions] / 2**50, sides[..., dimensions:] / 2**54
    body, tail = (np.s_[:, ::2], np.s_[:, 1::2]) if paired else (..., ...)
    values = gradient[body] / (weight[body] + 3)
    expected = [(values * gradient[tail]).sum(axis=(0, 1, 3)), (values**2 * weight[tail]).sum(axis=(0, 1, 3))]
    np.testing.assert_allclose(terms, expected, rtol=1e-9)


@pytest.mark.parametrize(
    ("kind", "first", "second", "share_drawn", "mean", "variance"),
    [
        (BootstrapKind.BERNOULLI, 0.6, 0.0, 0.6, 0.6, 0.24),
        (BootstrapKind.BAYESIAN, 1.0, 30.0, 1, 1, 1),
        (BootstrapKind.BAYESIAN, 0.5, 30.0, 1, math.gamma(1.5), 1 - math.gamma(1.5) ** 2),
        (BootstrapKind.POISSON, 1.2, math.exp(-1.2), 1 - math.exp(-1.2), 1.2, 1.2),
        (BootstrapKind.MVS, 0.1, 3.0, 0.2, 1, 4),
    ],
)
def test_bootstrap_weights_have_their_distribution(kind, first, second, share_drawn, mean, variance):
    bootstrap = {"kind": kind, "first": first, "second": second}
    _, sample = next(
        histograms_by_level(CpuBackend(1), np.ones((2, ROWS)), np.zeros((1, ROWS, 4), np.uint8), **bootstrap)
    )
    drawn = sample.statistics[: sample.runs[0, 0, 1], 1] / 2**20
    weights = np.append(drawn, np.zeros(ROWS - len(drawn)))
    assert (len(drawn) / ROWS, weights.mean(), weights.var()) == pytest.approx((share_drawn, mean, variance), rel=0.07)


def raw_scores_of(scores, target, weight):
    return RawScores(scores, target[None], weight, weight, np.zeros(len(target), np.uint16))


@pytest.mark.parametrize("share", [0.1, 0.8, 0.99])
def test_mvs_threshold_draws_the_share_asked_for(share):
    residuals = np.random.default_rng(0).standard_t(2, ROWS)
    raw_scores, span = raw_scores_of(np.zeros((1, ROWS)), residuals, np.ones(ROWS)), Span(0, 0, 0, ROWS, ROWS)
    backend = CpuBackend()
    tallies = backend.new_magnitudes(1, ROWS)
    backend.compute_derivatives(
        read_loss("RMSE").row_loss(1), raw_scores, span, 0.0, np.empty((2, ROWS)), 0, tallies[0]
    )
    [magnitudes] = backend.read_magnitudes(tallies)
    threshold = mvs_threshold(magnitudes.nonzero()[0].copy(), magnitudes[magnitudes > 0], 0.01, share)
    probability = np.minimum(1, np.sqrt(residuals**2 + 0.01) / threshold)
    assert probability.mean() == pytest.approx(share, rel=0.01)
