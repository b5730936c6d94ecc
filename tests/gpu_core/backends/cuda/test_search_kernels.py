"""The kernels of the split search give Numba's bits. A sample's layout is private, so histograms speak for it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pytest
from numpy.random import Generator
from numpy.typing import NDArray

from gpu_core.backends.constants import BootstrapKind
from gpu_core.backends.contracts.sampling import Sample
from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule, SelectionRule
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.driver import Limits
from gpu_core.backends.interface import Backend
from gpu_core.errors import DeviceUnavailable
from tests.emulator.device import EmulatedDevice
from tests.emulator.driver import Order
from tests.gpu_core.backends.cuda.comparison import Steps, assert_same_bits
from tests.gpu_core.backends.records import lane_locations, sampling_of

Outputs = Iterator[NDArray[Any]]


def random_columns(backend: Backend, random: Generator, rows: int, width: int, groups: int = 2) -> ColumnGroups:
    """The first column of each group has 256 bins and the last only pads it. Groups lie in reverse order."""
    sizes = random.choice([2, 3, 16, 33, 100, 255], (groups, 1, width))
    sizes[:, :, 0], sizes[:, :, -1] = 256, 1
    bins = random.integers(sizes, size=(groups, rows, width)).astype(np.uint8)
    return ColumnGroups(
        bins=backend.upload(bins[::-1].copy()),
        slots=np.arange(groups, dtype=np.int32)[::-1].copy(),
        offsets=np.cumsum([0, *sizes.ravel()]).astype(np.int32),
        one_hot=random.random(groups * width) < 0.3,
        names=random.integers(2**64, size=groups * width, dtype=np.uint64),
    )


def random_sample(
    backend: Backend, random: Generator, rows: int, statistics: int, roots: int = 1, **bootstrap: float
) -> Sample:
    """Its statistics have both signs and about 40 bits, so sums carry from the low word to the high."""
    derivatives = backend.upload(random.normal(size=(statistics, rows * roots)))
    sample = backend.new_sample(rows * roots, statistics, 128 * roots)
    sampling = sampling_of(2.0**38, 2.0**30, **bootstrap)
    for root in range(roots):
        order = backend.upload(random.permutation(rows).astype(np.uint32))
        backend.draw_sample(sample, root, derivatives, root * rows, order, statistics - 1, sampling, 11)
    return sample


def grow_levels(rows: int, width: int, statistics: int, levels: int, roots: int = 1) -> Steps:
    def steps(backend: Backend, random: Generator) -> Outputs:
        columns = random_columns(backend, random, rows, width)
        sample = random_sample(backend, random, rows, statistics, roots)
        histograms = backend.empty((roots << levels, int(columns.offsets[-1]), statistics), np.int64)
        backend.build_histograms(sample, columns, histograms[:roots], 0, False)
        for level in range(1, levels + 1):
            yield backend.download(histograms[: roots << level - 1])
            # Either child may be the smaller, and the third split leaves one empty.
            bins = backend.upload(random.integers(100, size=(rows, 4), dtype=np.uint8))
            split = backend.upload(np.array([level % 4, 0, [50, 20, 70, 100][level % 4], 255], np.int32))
            backend.split_sample(sample, roots << level - 1, split, lane_locations(backend, bins))
            if level == 2:  # The first group's columns are replaced.
                backend.upload_into(columns.bins[1], backend.download(columns.bins[1])[::-1].copy())
            columns = replace(columns, fresh=np.array([level == 2, False]))
            backend.build_histograms(sample, columns, histograms[: roots << level], 0, True)
        yield backend.download(histograms)
        backend.build_histograms(sample, columns, histograms[:2], 1, False)
        yield backend.download(histograms[:2])

    return steps


@pytest.mark.parametrize(
    ("kind", "first", "second"),
    [
        (BootstrapKind.NO, 0.0, 0.0),
        (BootstrapKind.BERNOULLI, 0.6, 0.0),
        (BootstrapKind.BAYESIAN, 1.5, 4.0),
        (BootstrapKind.POISSON, 1.2, float(np.exp(-1.2))),
        (BootstrapKind.POISSON, 60.0, float(np.exp(-60))),
        (BootstrapKind.MVS, 0.5, 0.01),
        (BootstrapKind.MVS, 0.0005, 0.0),
    ],
)
def test_bootstrap_keeps_the_same_rows_with_the_same_weights(
    device: Device, kind: BootstrapKind, first: float, second: float
) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        columns = random_columns(backend, random, 5000, width=4)
        histograms = backend.empty((1, int(columns.offsets[-1]), 3), np.int64)
        sample = random_sample(backend, random, 5000, 3, kind=kind, first=first, second=second)
        backend.build_histograms(sample, columns, histograms, 0, False)
        yield backend.download(histograms)

    assert_same_bits(device, steps)


@pytest.mark.parametrize(("width", "statistics"), [(4, 2), (8, 3), (12, 2), (16, 6), (20, 2), (28, 2), (32, 5)])
def test_histograms_of_any_width_equal_numba(device: Device, width: int, statistics: int) -> None:
    assert_same_bits(device, grow_levels(4500, width, statistics, levels=3))


@pytest.mark.parametrize(("rows", "roots", "levels"), [(1, 1, 2), (700, 3, 2), (9000, 1, 7)])
def test_histograms_of_few_rows_several_roots_and_many_nodes_equal_numba(
    device: Device, rows: int, roots: int, levels: int
) -> None:
    assert_same_bits(device, grow_levels(rows, 8, 2, levels, roots))


def test_histograms_of_enough_rows_to_fill_a_real_gpu_equal_numba(real_gpu: Device) -> None:
    assert_same_bits(real_gpu, grow_levels(2_000_000, 28, 2, levels=6))


@pytest.mark.usefixtures("emulator")
@pytest.mark.parametrize("order", Order)
@pytest.mark.parametrize("limits", [Limits(1, 64 * 1024), Limits(132, 227 * 1024)], ids=["small", "large"])
def test_histograms_depend_on_neither_device_limits_nor_thread_order(limits: Limits, order: Order) -> None:
    assert_same_bits(EmulatedDevice(order, limits), grow_levels(11000, 28, 3, levels=2))


def test_device_with_too_little_shared_memory_is_refused() -> None:
    with pytest.raises(DeviceUnavailable, match="49152 bytes of shared memory"):
        CudaBackend(EmulatedDevice(limits=Limits(1, 48 * 1024)))


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(("dimensions", "statistics", "cosine"), [(1, 2, True), (3, 4, False), (3, 6, True)])
def test_scores_and_winners_equal_numba(
    device: Device, dimensions: int, statistics: int, cosine: bool, paired: bool
) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        columns = random_columns(backend, random, 1, width=8)
        cells = int(columns.offsets[-1])
        # Totals pass 2^53, where a double rounds them. Empty bins make ties, and some nodes are empty too.
        sums = random.integers(-(2**50), 2**50, (22, cells, statistics)) * (random.random((1, cells, 1)) < 0.5)
        sums[:, :, dimensions:] = abs(sums[:, :, dimensions:])
        sums[[4, 7]] = 0
        totals = np.add.reduceat(sums, columns.offsets[:-1], axis=1)
        sums[:, columns.offsets[1:] - 1] += totals.max(axis=1, keepdims=True) - totals  # as if of the same rows
        histograms, terms = backend.upload(sums), backend.empty((2, cells), np.float64)
        l2 = np.array([3.0, 0.1, 1e-20] if paired else [0.1])
        rule = ScoreRule(dimensions, cosine, paired, l2, sampling_of(2.0**45, 2.0**47))
        for first, end in [(0, 2), (2, 22)]:
            backend.score_splits(histograms[first:end], columns, rule, first, terms)
            yield backend.download(terms)
        winners = backend.empty((len(columns.names) - 1, 3), np.float64)
        for noise in (0.0, 2.5):
            rule.sampling.noise = noise
            backend.choose_splits(terms, columns, rule, 3, winners)
            yield backend.download(winners)

    assert_same_bits(device, steps)


@pytest.mark.parametrize(("weighted", "rsm"), [(False, 1.0), (True, 0.5), (False, 0.02)])
def test_best_splits_and_the_rows_they_divide_equal_numba(device: Device, weighted: bool, rsm: float) -> None:
    def steps(backend: Backend, random: Generator) -> Outputs:
        rows, depth, count = 1500, 4, 40
        apart = [backend.upload(random.integers(9, size=(rows, 1), dtype=np.uint8)) for _ in range(count)]
        locations = np.concatenate([lane_locations(backend, column) for column in apart])
        weights = random.choice([0.0, 0.5, 3.0], count) if weighted else np.ones(count)
        names, penalties = np.arange(count, dtype=np.uint64), random.choice([0.7, 1.0], count)
        rule = SelectionRule(random.random(count) < 0.3, penalties, weights, names, rsm)
        sample, splits = random_sample(backend, random, rows, 2), backend.empty((depth, 4), np.int32)
        for level in range(depth):
            scores = np.where(random.random(count) < 0.1, -np.inf, random.integers(5, size=count))  # with ties
            winners = np.column_stack([scores, random.integers(8, size=count), np.full(count, 3.0)])
            backend.select_split(backend.upload(winners), rule, sampling_of(), splits, level)
            backend.split_sample(sample, 1 << level, splits[level], locations)
        leaves = backend.empty((rows,), np.uint16)
        backend.mark_leaves(splits, np.arange(depth, dtype=np.int32), 0, locations, leaves)
        yield from backend.download_together(splits, leaves)
        yield backend.count_node_rows(sample, 1 << depth)

    assert_same_bits(device, steps)


@pytest.mark.parametrize("depth", [0, 1, 3, 10])
def test_redundant_split_is_dropped_as_numba_drops_it(device: Device, depth: int) -> None:
    def steps(backend: Backend, random: Generator) -> Iterator[NDArray[Any]]:
        for share in (0.0, 0.01, 0.1, 0.3, 0.6, 1.0):
            weights = backend.upload((random.random(1 << depth) < share).astype(np.int64))
            leaves = backend.upload(random.integers(1 << depth, size=3000, dtype=np.uint16))
            yield backend.drop_redundant_split(weights, leaves)
            yield backend.download(leaves)

    assert_same_bits(device, steps)
