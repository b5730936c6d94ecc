"""Constraints, feature weights and wide features give the CPU's model on CUDA."""

from dataclasses import replace

import numpy as np
import pytest

from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.candidates.batches import cell_offsets
from tests.gpu_core.backends.cuda.test_models import assert_same_model, make_plan
from tests.gpu_core.backends.records import sampling_of


@pytest.mark.parametrize("paired", [False, True])
def test_monotone_scores_have_the_same_bits_and_never_exceed_free_ones(device, paired):
    random, offsets = np.random.default_rng(0), cell_offsets([256, 2, 37, 1])
    histograms = random.integers([-1000, 1], [1000, 50], (8, offsets[-1], 2))
    totals = np.add.reduceat(histograms, offsets[:-1], axis=1)
    histograms[:, offsets[1:] - 1] += totals.max(axis=1, keepdims=True) - totals  # as if of the same rows
    names, directions = np.arange(4, dtype=np.uint64), np.array([1, -1, -1, 0], np.int32)
    columns = ColumnGroups(None, np.zeros(1, np.int32), offsets, np.zeros(4, np.bool_), names, directions)
    rule = ScoreRule(1, False, paired, np.array([0.0, 3.0] if paired else [0.0]), sampling_of(2.0**7, 2.0**4))

    def score(backend, columns):
        terms = backend.empty((2, int(offsets[-1])), np.float64)
        for first in (0, 4):
            backend.score_splits(backend.upload(histograms[first : first + 4]), columns, rule, first, terms)
        return backend.download(terms)

    held, free = score(CpuBackend(), columns), score(CpuBackend(), replace(columns, directions=None))
    np.testing.assert_array_equal(score(CudaBackend(device), columns), held)
    np.testing.assert_allclose(score(CpuBackend(), replace(columns, directions=0 * directions)), free, rtol=1e-9)
    assert not np.allclose(held, free)
    assert paired or (held[0] <= free[0] * (1 + 1e-12)).all()


@pytest.mark.parametrize(
    ("params", "shards"), [({}, 1), ({"max_ctr_complexity": 1}, 2), ({"grow_policy": "Lossguide"}, 1)]
)
def test_a_constrained_model_is_the_same(device, params, shards):
    options = {"monotone_constraints": {"x1": -1, "x2": 1}, "feature_weights": {"x0": 2}, "border_count": 300}
    plan = make_plan("Logloss", rows=400, numeric=3, mixed=True, iterations=3, depth=3, **options, **params)
    assert_same_model(device, plan, shards)
