"""The kernels that work on score sets give Numba's bits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
from numpy.random import Generator
from numpy.typing import NDArray

from gpu_core.backends.constants import MOST_COUPLED_CLASSES, LossKind, MeasureKind, leaf_terms
from gpu_core.backends.contracts.leaves import LeafScales, RadixDigit, StepMethod, StepRule
from gpu_core.backends.contracts.raw_scores import MeasureSum, RawScores, RowLoss, Span
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.interface import Backend
from tests.gpu_core.backends.cuda.comparison import assert_same_bits
from tests.gpu_core.backends.records import lane_locations

ROWS = 2500
# Two score sets over the same rows, the second with eval rows, and one over a few rows in the middle.
SPANS = np.array([Span(0, 0, 0, 2201, 2201), Span(ROWS, 0, ROWS, 2201, ROWS), Span(2210, 40, 90, 3, 17)], np.int64)
LOSSES = [(kind, 5 if kind == LossKind.SOFTMAX else 2 if kind >= LossKind.NORMAL else 1) for kind in LossKind]
LOSSES += [(LossKind.SQUARED_ERROR, 3), (LossKind.ONE_VS_ALL, 3), (LossKind.QUANTILE, 2)]

Outputs = Iterator[NDArray[Any]]


def row_loss(kind: LossKind, dimensions: int, second: float = 0.25) -> RowLoss:
    firsts = np.arange(dimensions) if kind == LossKind.ONE_VS_ALL else np.linspace(0.3, 0.8, dimensions)
    firsts = firsts + (kind in (LossKind.POWER, LossKind.TWEEDIE))
    return RowLoss(kind, np.array([(first, second) for first in firsts], np.float64))


def random_scores(backend: Backend, random: Generator, loss: LossKind, dimensions: int, leaf_count: int) -> RawScores:
    scores = random.normal(0, 3, (dimensions, 2 * ROWS))
    scores[:, ::97] *= 10 if loss == LossKind.NORMAL else 400  # far enough out to be clamped
    scores[:, ::89] = 0.0
    target = random.random(
        ({LossKind.GIVEN: 1 + 2 * dimensions, LossKind.SQUARED_ERROR: dimensions}.get(loss, 1), ROWS)
    )
    if loss in (LossKind.QUANTILE, LossKind.RELATIVE_ERROR):
        target *= 3
    if loss in (LossKind.SOFTMAX, LossKind.ONE_VS_ALL):
        target = np.floor(target * dimensions)
    weight = random.exponential(size=ROWS) * (random.random(ROWS) < 0.9)
    leaves = random.integers(leaf_count, size=2 * ROWS, dtype=np.uint16)
    arrays: list[NDArray[Any]] = [scores, target.astype(np.float64), weight, random.random(ROWS), leaves]
    return RawScores(*map(backend.upload, arrays))


@pytest.mark.parametrize("newton", [0.0, 2.0])
@pytest.mark.parametrize(("loss", "dimensions"), LOSSES, ids=lambda value: getattr(value, "name", None))
def test_derivatives_and_magnitudes_equal_numba(device: Device, loss: LossKind, dimensions: int, newton: float) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        raw_scores = random_scores(backend, random, loss, dimensions, 1)
        derivatives = backend.upload(np.zeros((2 * dimensions if newton else dimensions + 1, ROWS + 9)))
        own, magnitudes = row_loss(loss, dimensions, newton), backend.new_magnitudes(2, ROWS)
        for number, span in enumerate(SPANS.tolist()):
            backend.compute_derivatives(own, raw_scores, Span(*span), newton, derivatives, 9, magnitudes[number % 2])
            yield backend.download(derivatives)
        yield backend.read_magnitudes(magnitudes)

    assert_same_bits(device, steps)


@pytest.mark.parametrize(
    ("loss", "dimensions", "measure"),
    [(*loss, MeasureKind.LOSS) for loss in LOSSES]
    + [
        (*loss, measure)
        for loss in [(LossKind.LOGISTIC, 1), (LossKind.SOFTMAX, 5)]
        for measure in list(MeasureKind)[1:]
    ],
)
def test_measures_equal_numba(device: Device, loss: LossKind, dimensions: int, measure: MeasureKind) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        raw_scores = random_scores(backend, random, loss, dimensions, 1)
        for span in [*SPANS.tolist(), (0, 0, 0, 0, 0)]:
            own = row_loss(loss, dimensions, 0.25 if measure == MeasureKind.LOSS else 1.0)  # else it is a class
            sums = [MeasureSum(measure, own, scale) for scale in (2.0**32, 2.0**20)]
            yield backend.sum_measures(sums, raw_scores, Span(*span), 2.0**40)

    assert_same_bits(device, steps)


@pytest.mark.parametrize("width", [1, 4])
def test_marked_leaves_equal_numba(device: Device, width: int) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        bins = backend.upload(random.integers(256, size=(ROWS, width), dtype=np.uint8))
        splits = backend.upload(
            np.array([(level % width, 0, 9 * level, 255 - 7 * level) for level in range(16)], np.int32)
        )
        leaves, levels = backend.empty((ROWS,), np.uint16), random.permutation(16).astype(np.int32)
        for first, end in [(0, 0), (0, 1), (1, 16), (3, 5)]:
            backend.mark_leaves(splits, levels[first:end], first, lane_locations(backend, bins), leaves)
            yield backend.download(leaves)

    assert_same_bits(device, steps)


# From a copy of the sums for every lane, through one for the block, to sums too large for shared memory.
@pytest.mark.parametrize(
    ("loss", "dimensions", "leaf_count"),
    [(*loss, 64) for loss in LOSSES]
    + [(LossKind.SOFTMAX, MOST_COUPLED_CLASSES + 1, 4)]
    + [(*loss, count) for loss in [(LossKind.LOGISTIC, 1), (LossKind.SOFTMAX, 5)] for count in (1, 1024, 32768)],
)
def test_leaf_sums_and_updates_equal_numba(device: Device, loss: LossKind, dimensions: int, leaf_count: int) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        raw_scores = random_scores(backend, random, loss, dimensions, leaf_count)
        values = random.normal(size=(len(SPANS), leaf_count, dimensions))
        yield backend.download(backend.weigh_leaves(raw_scores, SPANS, leaf_count, 2.0**40))
        for wanted in [(1, 1, 1), (0, 1, 1), (1, 1, 0)]:
            scales = LeafScales(wanted[0] * 2.0**38, wanted[1] * 2.0**40, wanted[2] * 2.0**39, limit=2.0**45)
            yield backend.sum_leaves(
                row_loss(loss, dimensions), raw_scores, SPANS, values, random.random(values.shape[:2]) < 0.8, scales
            )
        backend.add_leaves(raw_scores, SPANS, values)
        yield backend.download(raw_scores.scores)

    assert_same_bits(device, steps)


@pytest.mark.parametrize("backtracking", [False, True])
@pytest.mark.parametrize("method", StepMethod)
@pytest.mark.parametrize(("loss", "dimensions"), [(LossKind.LOGISTIC, 1), (LossKind.SOFTMAX, 4), (LossKind.NORMAL, 2)])
def test_every_step_of_leaf_estimation_equals_numba(
    device: Device, loss: LossKind, dimensions: int, method: StepMethod, backtracking: bool
) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        leaf_count, scales = 150, LeafScales(2.0**30, 2.0**30, 2.0**30, limit=2.0**45)
        raw_scores = random_scores(backend, random, loss, dimensions, leaf_count)
        # So little damping that steps overshoot and some Hessians are singular, and a bar at which some leaves settle.
        rule = StepRule(int(method), np.full(dimensions, 2.0**-30), 2.0**-30, np.array([3.0, 0.01, 1e-20]), 0.02, 1e-5)
        weights = None if method == StepMethod.NEWTON else backend.weigh_leaves(raw_scores, SPANS, leaf_count, 2.0**40)
        state = backend.start_leaf_state(
            (len(SPANS), leaf_count, dimensions), leaf_terms(loss, dimensions), weights, 2.0**40
        )
        for taken in range(4):
            backend.sum_trial(row_loss(loss, dimensions), raw_scores, SPANS, state, scales)
            backend.step_leaves(state, rule, backtracking and taken > 0, taken < 3)
            trial, step, active = backend.download_together(state.trial, state.step, state.active)
            yield from (trial, step, active.astype(np.bool_))

    assert_same_bits(device, steps)


@pytest.mark.parametrize("classes", [2, 32, 33, MOST_COUPLED_CLASSES])
def test_a_newton_step_of_many_classes_solves_its_system_as_numba_does(device: Device, classes: int) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        raw_scores, unit = random_scores(backend, random, LossKind.SOFTMAX, classes, 3), 2.0**-30
        loss, scales = row_loss(LossKind.SOFTMAX, classes), LeafScales(1 / unit, 1 / unit, 1 / unit, limit=2.0**45)
        # The last score set has three rows and next to no damping, so its Hessians are singular.
        rule = StepRule(int(StepMethod.NEWTON), np.full(classes, unit), unit, np.array([3.0, 0.01, 1e-20]), 1e-9, 1e-5)
        state = backend.start_leaf_state((len(SPANS), 3, classes), leaf_terms(loss.kind, classes), None, 1.0)
        for taken in range(3):
            backend.sum_trial(loss, raw_scores, SPANS, state, scales)
            backend.step_leaves(state, rule, taken > 0, True)
            sums, direction, trial = backend.download_together(state.sums, state.direction, state.trial)
            yield from (sums, direction, trial)
        for terms, step in zip(sums[0] * unit, direction[0], strict=True):
            lower = np.zeros((classes, classes))
            lower[np.tril_indices(classes)] = terms[1 + classes :]
            damped = lower + np.tril(lower, -1).T + 3.0 * np.eye(classes)
            assert step == pytest.approx(np.linalg.solve(damped, terms[1 : 1 + classes]))

    assert_same_bits(device, steps)


@pytest.mark.parametrize("relative", [(False, False), (True, False), (False, True)])
@pytest.mark.parametrize(("leaf_count", "bits"), [(1, 8), (64, 8), (2048, 4)])
def test_residual_counts_equal_numba(device: Device, leaf_count: int, bits: int, relative: tuple) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        raw_scores = random_scores(backend, random, LossKind.QUANTILE, 2, leaf_count)
        prefixes = np.zeros((len(SPANS), leaf_count, 2), np.uint32)
        for shift in range(32 - bits, -1, -bits):
            counts = backend.count_residuals(raw_scores, SPANS, prefixes, RadixDigit(shift, bits, 2.0**40, *relative))
            assert counts.any()
            yield counts
            prefixes = (prefixes << bits | counts.argmax(axis=-1)).astype(np.uint32)

    assert_same_bits(device, steps)


@pytest.mark.parametrize("rows", [0, 1, 513, 4097])
@pytest.mark.parametrize(("count", "groups", "width"), [(1, 1, 4), (28, 1, 28), (33, 2, 20), (64, 2, 32)])
def test_grouped_columns_are_numpys_transpose(device: Device, count: int, groups: int, width: int, rows: int) -> None:
    bins = np.random.default_rng(0).integers(256, size=(count, rows + 3), dtype=np.uint8)  # with three eval rows
    padded = np.pad(bins[:, :rows], [(0, groups * width - count), (0, 0)])
    for backend in (CpuBackend(), CudaBackend(device)):
        grouped = backend.group_columns([backend.upload(column) for column in bins], (groups, rows, width))
        assert np.array_equal(backend.download(grouped), padded.reshape(groups, width, rows).transpose(0, 2, 1))
