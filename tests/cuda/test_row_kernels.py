"""The kernels that work on cursors give Numba's bits."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pytest
from numpy.random import Generator
from numpy.typing import NDArray

from gpu_core.backends.cuda.device import Device
from gpu_core.backends.interface import Backend, BinTest, Cursors, LeafScales, LossKind, MeasureKind, Span
from tests.cuda.comparison import assert_same_bits

ROWS = 2500
# Two cursors over the same rows, the second with eval rows, and one over a few rows in the middle.
SPANS = np.array([Span(0, 0, 0, 2201, 2201), Span(ROWS, 0, ROWS, 2201, ROWS), Span(2210, 40, 90, 3, 17)], np.int64)
LOSSES = [(LossKind.SQUARED_ERROR, 1), (LossKind.LOGISTIC, 1), (LossKind.SOFTMAX, 5)]

Outputs = Iterator[NDArray[Any]]


def random_cursors(backend: Backend, random: Generator, loss: LossKind, dimensions: int, leaf_count: int) -> Cursors:
    scores = random.normal(0, 3, (dimensions, 2 * ROWS))
    scores[:, ::97] *= 400  # far enough out to be clamped
    scores[:, ::89] = 0.0
    target = random.integers(dimensions, size=ROWS) if loss == LossKind.SOFTMAX else random.random(ROWS)
    weight = random.exponential(size=ROWS) * (random.random(ROWS) < 0.9)
    leaves = random.integers(leaf_count, size=2 * ROWS, dtype=np.uint16)
    arrays: list[NDArray[Any]] = [scores, target.astype(np.float64), weight, random.random(ROWS), leaves]
    return Cursors(*map(backend.upload, arrays))


@pytest.mark.parametrize("newton", [False, True])
@pytest.mark.parametrize(("loss", "dimensions"), LOSSES)
def test_derivatives_and_magnitudes_equal_numba(device: Device, loss: LossKind, dimensions: int, newton: bool) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        cursors = random_cursors(backend, random, loss, dimensions, 1)
        derivatives = backend.upload(np.zeros((2 * dimensions if newton else dimensions + 1, ROWS + 9)))
        for span in SPANS.tolist():
            yield backend.compute_derivatives(loss, cursors, Span(*span), newton, derivatives, 9)
            yield backend.download(derivatives)

    assert_same_bits(device, steps)


@pytest.mark.parametrize("measure", MeasureKind)
@pytest.mark.parametrize(("loss", "dimensions"), LOSSES)
def test_measures_equal_numba(device: Device, loss: LossKind, dimensions: int, measure: MeasureKind) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        cursors = random_cursors(backend, random, loss, dimensions, 1)
        for span in [*SPANS.tolist(), (0, 0, 0, 0, 0)]:
            yield backend.sum_measure(measure, loss, cursors, Span(*span), 2.0**32, 2.0**40)

    assert_same_bits(device, steps)


@pytest.mark.parametrize("width", [1, 4, 28])
def test_marked_leaves_equal_numba(device: Device, width: int) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        bins = backend.upload(random.integers(256, size=(ROWS, width), dtype=np.uint8))
        leaves = backend.empty((ROWS,), np.uint16)
        for level in range(16):
            backend.mark_split(BinTest(bins, level % width, 9 * level, 255 - 7 * level), level, leaves)
            yield backend.download(leaves)

    assert_same_bits(device, steps)


# From a copy of the sums for every lane, through one for the block, to sums too large for shared memory.
@pytest.mark.parametrize("leaf_count", [1, 64, 1024, 32768])
@pytest.mark.parametrize(("loss", "dimensions"), LOSSES)
def test_leaf_sums_and_updates_equal_numba(device: Device, loss: LossKind, dimensions: int, leaf_count: int) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        cursors = random_cursors(backend, random, loss, dimensions, leaf_count)
        values = random.normal(size=(len(SPANS), leaf_count, dimensions))
        yield backend.weigh_leaves(cursors, SPANS, leaf_count, 2.0**40)
        for wanted in [(1, 1, 1), (0, 1, 1), (1, 1, 0)]:
            scales = LeafScales(wanted[0] * 2.0**38, wanted[1] * 2.0**40, wanted[2] * 2.0**39, limit=2.0**45)
            yield backend.sum_leaves(loss, cursors, SPANS, values, random.random(values.shape[:2]) < 0.8, scales)
        backend.add_leaves(cursors, SPANS, values)
        yield backend.download(cursors.scores)

    assert_same_bits(device, steps)
