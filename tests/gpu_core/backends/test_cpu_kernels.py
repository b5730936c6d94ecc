"""The Numba kernels against a few obvious lines of NumPy. The CUDA kernels are in turn held equal to these."""

import math

import numpy as np
import pytest

from gpu_core.backends.constants import BootstrapKind
from gpu_core.backends.contracts.raw_scores import RawScores, Span
from gpu_core.backends.contracts.sampling import Bootstrap
from gpu_core.backends.contracts.search import BinTest, ColumnGroups
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.exact import exact_exp, exact_log
from gpu_core.objectives.losses import read_loss
from gpu_core.randomness import random_normal, stream_key
from gpu_core.trees.sampling import mvs_threshold

ROWS = 9000


def test_exp_and_log_are_within_their_stated_error():
    x = np.random.default_rng(0).uniform(-700, 700, 2000)
    assert [exact_exp(value) for value in x] == pytest.approx(np.exp(x), rel=3e-12, abs=0)
    for positive in (np.exp(x), np.exp(x / 1000)):
        assert [exact_log(value) for value in positive] == pytest.approx(np.log(positive), rel=2e-11, abs=0)


def test_noise_has_the_mean_and_spread_of_a_standard_normal():
    draws = [random_normal(stream_key(1), counter) for counter in range(20_000)]
    assert (np.mean(draws), np.std(draws)) == pytest.approx((0, 1), abs=0.02)


def histograms_by_level(backend, derivatives, bins, bootstrap, tests=()):
    statistics, (groups, _, width) = len(derivatives), bins.shape
    columns = ColumnGroups(
        bins,
        np.arange(groups, dtype=np.int32),
        np.arange(groups * width + 1, dtype=np.int32) * 16,
        np.zeros(groups * width, bool),
        np.zeros(groups * width, np.uint64),
    )
    sample = backend.new_sample(ROWS, statistics, 2 ** len(tests))
    rows = np.arange(ROWS, dtype=np.uint32)
    backend.draw_sample(sample, 0, derivatives, 0, rows, statistics - 1, bootstrap, (2.0**20, 2.0**20))
    histograms = np.full((2 ** len(tests), groups * width * 16, statistics), -1)
    for level in range(len(tests) + 1):
        backend.build_histograms(sample, columns, histograms[: 2**level], 0, level > 0)
        yield histograms[: 2**level].copy(), sample
        if level < len(tests):
            backend.split_sample(sample, tests[level])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize(("statistics", "groups", "width"), [(2, 1, 28), (2, 3, 4), (5, 2, 8)])
def test_histograms_equal_a_plain_scatter(threads, statistics, groups, width):
    rng = np.random.default_rng(0)
    derivatives = rng.integers(-1000, 1000, (statistics, ROWS)) / 2**20
    bins = rng.integers(0, 16, (groups, ROWS, width), np.uint8)
    # Uneven both ways, and one that leaves empty nodes.
    tests = [BinTest(bins[0], 0, 3, 255), BinTest(bins[0], 1, 7, 7), BinTest(bins[0], 0, 2, 255)]
    cells = bins.transpose(1, 0, 2).reshape(ROWS, -1) + 16 * np.arange(groups * width)
    node = np.zeros(ROWS, int)
    unweighted = Bootstrap(BootstrapKind.NO, stream_key(0))
    levels = histograms_by_level(CpuBackend(threads), derivatives, bins, unweighted, tests)
    for level, (built, _) in enumerate(levels):
        expected = np.zeros_like(built)
        np.add.at(expected, (node[:, None], cells), (derivatives.T[:, None] * 2**20).astype(int))
        assert np.array_equal(built, expected)
        for test in tests[level : level + 1]:
            node += ((test.low <= test.bins[:, test.lane]) & (test.bins[:, test.lane] <= test.high)) << level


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
    bootstrap = Bootstrap(kind, stream_key(3), 0, first, second)
    _, sample = next(
        histograms_by_level(CpuBackend(1), np.ones((2, ROWS)), np.zeros((1, ROWS, 4), np.uint8), bootstrap)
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
    probability = np.minimum(1, np.sqrt(residuals**2 + 0.01) / mvs_threshold(magnitudes, 0.01, share))
    assert probability.mean() == pytest.approx(share, rel=0.01)
