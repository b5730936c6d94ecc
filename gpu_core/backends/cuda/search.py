"""The CUDA launchers of `contracts.search`: histograms, split scores, and dividing the sample by a split."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.search import BestSplits, BinTest, ColumnGroups, ScoreRule, SelectionRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP, Argument, Device
from gpu_core.backends.cuda.memory import CudaMemory, Workspace
from gpu_core.backends.cuda.sampling import CudaSample
from gpu_core.backends.cuda.sources import Kernel, read_kernels
from gpu_core.randomness import random_bits

_KERNELS = read_kernels(
    "histograms.cu", "scores.cu", "monotone_scores.cu", "best_splits.cu", "sample.cu", "node_scores.cu", "branches.cu"
)
_ROWS_PER_BLOCK = 1024
_NODES_PER_BLOCK = 1024
_SUMS_PER_BLOCK = 2048

# A block must read many more rows than it has bins to pay for clearing and flushing them.
_HISTOGRAM_ROWS_PER_BLOCK = 2048
_MOST_WAVES = 4

_BYTES_PER_BIN = 8 * WARP
# One statistic of a group of 256-bin columns. Every GPU since Volta has this much.
LEAST_SHARED_BYTES = 256 * _BYTES_PER_BIN


class CudaSearch(CudaMemory):
    """Implements `ObliviousSearchKernels` and `NonSymmetricSearchKernels`."""

    def build_histograms(
        self, sample: CudaSample, columns: ColumnGroups, histograms: DeviceArray, first_node: int, from_parents: bool
    ) -> None:
        device = self._device
        count = len(histograms) // 2 if from_parents else len(histograms)
        ranges = sample.ranges[first_node:]
        # A smaller sibling is built in the right child's place, since the left one's holds the parent.
        built = histograms[len(histograms) - count :]
        blocks = device.blocks_for(built.size, _SUMS_PER_BLOCK)
        device.launch(
            _KERNELS["plan_histograms"], blocks, ranges, count, from_parents, sample.work_list, built, built.size
        )

        _, cell_count, statistic_count = histograms.shape
        slot_count, row_count, width = columns.bins.shape
        words = columns.bins.part(0, (slot_count, row_count, width // 4), np.uint32)
        bin_count = int(np.diff(columns.offsets).max())
        per_block = min(2, device.limits.shared_bytes // (bin_count * _BYTES_PER_BIN))
        groups, batches = len(columns.slots), -(-statistic_count // per_block)
        device.launch(
            _KERNELS["build_histograms"],
            (_count_stretches(device, len(sample.members), groups * batches), groups, batches),
            *(words, row_count, width // 4, *self._work.stage(columns.slots, columns.offsets), bin_count),
            *(sample.statistics, statistic_count, per_block, sample.members),
            *(ranges, count, sample.work_list, built, cell_count),
            shared_bytes=per_block * bin_count * _BYTES_PER_BIN,
        )

        if from_parents:
            size = cell_count * statistic_count
            grid = device.blocks_for(size, _SUMS_PER_BLOCK), device.blocks_for(count, 1)
            device.launch(_KERNELS["subtract_siblings"], grid, histograms, count, size, sample.work_list)

    def score_splits(
        self, histograms: DeviceArray, columns: ColumnGroups, rule: ScoreRule, first_node: int, terms: DeviceArray
    ) -> None:
        if columns.directions is not None:
            _score_monotone_splits(self._work, histograms, columns, rule, first_node, terms)
            return
        self._device.launch(
            _KERNELS["score_splits"],
            len(columns.names),
            histograms,
            *histograms.shape,
            *self._work.stage(columns.offsets, columns.one_hot.view(np.uint8), rule.l2),
            *(len(rule.l2), rule.dimensions, rule.gradient_unit, rule.weight_unit, rule.paired, first_node, terms),
        )

    def choose_splits(
        self, terms: DeviceArray, columns: ColumnGroups, rule: ScoreRule, noise: float, key: np.uint64
    ) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
        scores, splits = self.download(_find_winners(self._work, terms, columns, rule, noise, key))
        return scores, splits.astype(np.int32)

    def split_sample(self, sample: CudaSample, test: BinTest) -> None:
        _split_nodes(self._device, sample, _KERNELS["split_sample"], *bin_test_arguments(test))

    def select_split(
        self,
        terms: DeviceArray,
        columns: ColumnGroups,
        rule: ScoreRule,
        selection: SelectionRule,
        best_splits: BestSplits,
        level: int,
    ) -> bool:
        noise_key, share_key = (
            np.uint64(random_bits(key, level)) for key in (selection.noise_key, selection.share_key)
        )
        winners = _find_winners(self._work, terms, columns, rule, selection.noise, noise_key)
        unsplit_cell = columns.offsets[columns.one_hot.argmin() + 1] - 1  # a last bin sends all rows one way
        one_hot, features, weights = self._work.stage(
            columns.one_hot.view(np.uint8), selection.features, selection.weights
        )
        self._device.launch(
            _KERNELS["select_split"],
            1,
            *(winners, len(features), terms, terms.shape[1], unsplit_cell, rule.cosine),
            *(one_hot, features, weights if len(weights) else None),
            *(selection.share, share_key, best_splits.splits[level]),
        )
        return True  # the host cannot know whether there was a split without waiting

    def split_sample_by_best(self, sample: CudaSample, best_splits: BestSplits, level: int) -> None:
        _split_nodes(
            self._device, sample, _KERNELS["split_sample_by_best"], best_splits.splits[level], best_splits.addresses
        )

    def divide_nodes(self, sample: CudaSample, tests: NDArray[np.uint64], nodes: NDArray[np.int64]) -> None:
        device = self._device
        staged_tests, staged_nodes = self._work.stage(tests, nodes)
        listed = _gather_ranges(self._work, sample, staged_nodes), len(nodes), sample.work_list
        division = staged_nodes, *listed, sample.ranges, sample.node_count
        blocks = device.blocks_for(len(sample.members), _ROWS_PER_BLOCK, per_multiprocessor=4)
        device.launch(_KERNELS["plan_division"], 1, *division)
        device.launch(_KERNELS["divide_nodes"], blocks, staged_tests, sample.members, *division, sample.spare_members)
        device.launch(_KERNELS["copy_back"], blocks, sample.spare_members, *listed, sample.members)
        sample.node_count += len(nodes)

    def count_node_rows(self, sample: CudaSample) -> NDArray[np.int64]:
        ranges = self._device.download(sample.ranges[: sample.node_count]).astype(np.int64)
        return ranges[:, 1] - ranges[:, 0]

    def build_node_histograms(
        self, sample: CudaSample, columns: ColumnGroups, nodes: NDArray[np.int64], histograms: DeviceArray
    ) -> None:
        chosen = replace(sample, ranges=_gather_ranges(self._work, sample, *self._work.stage(nodes)))
        self.build_histograms(chosen, columns, histograms, first_node=0, from_parents=False)

    def keep_histograms(self, built: DeviceArray, parents: NDArray[np.int64], kept: DeviceArray, first: int) -> None:
        device, size = self._device, kept[0].size
        grid = device.blocks_for(size, _SUMS_PER_BLOCK), device.blocks_for(len(built), 1)
        device.launch(
            _KERNELS["keep_histograms"], grid, built, *self._work.stage(parents), len(built), size, kept, first
        )

    def choose_node_splits(
        self,
        histograms: DeviceArray,
        nodes: NDArray[np.int64],
        columns: ColumnGroups,
        rule: ScoreRule,
        noise: float,
        key: np.uint64,
    ) -> NDArray[np.float64]:
        winners = self._work.scratch("winners", (len(nodes), len(columns.names), 3), np.float64)
        tables: list[NDArray[Any]] = [nodes, columns.offsets, columns.one_hot.view(np.uint8), columns.names]
        stage = self._work.stage
        staged = [*stage(*tables), None] if columns.directions is None else stage(*tables, columns.directions)
        self._device.launch(
            _KERNELS["choose_node_splits"],
            len(nodes) * len(columns.names),
            histograms,
            *histograms.shape[1:],
            *staged,
            *(len(columns.names), rule.dimensions, rule.gradient_unit, rule.weight_unit, float(rule.l2[0])),
            *(rule.cosine, noise, key, winners),
        )
        return self._device.download(winners)


def bin_test_arguments(test: BinTest) -> tuple[Argument, ...]:
    """The fields of `BinTest` in bin_test.cuh, as kernel arguments."""
    return test.bins, test.bins.shape[1], test.lane, test.low, test.high


def _count_stretches(device: Device, rows: int, blocks_per_stretch: int) -> int:
    """How many stretches the rows are cut into for `build_histograms`.

    A multiprocessor holds one block, so the grid aims at whole waves; several, if one cannot be divided evenly.
    """
    blocks = min(blocks_per_stretch, _MOST_WAVES) * device.limits.multiprocessors
    return max(1, min(rows // _HISTOGRAM_ROWS_PER_BLOCK, blocks // blocks_per_stretch))


def _score_monotone_splits(
    work: Workspace,
    histograms: DeviceArray,
    columns: ColumnGroups,
    rule: ScoreRule,
    first_node: int,
    terms: DeviceArray,
) -> None:
    assert columns.directions is not None
    work.device.launch(
        _KERNELS["score_monotone_splits"],
        len(columns.names),
        histograms,
        *histograms.shape[:2],
        *work.stage(columns.offsets, columns.directions, rule.l2),
        *(len(rule.l2), rule.gradient_unit, rule.weight_unit, rule.paired, first_node, terms),
    )


def _find_winners(
    work: Workspace, terms: DeviceArray, columns: ColumnGroups, rule: ScoreRule, noise: float, key: np.uint64
) -> DeviceArray:
    """Launch `choose_splits`. Its winners [2, columns] stay on the device, and are good until the next call."""
    winners = work.scratch("winners", (2, len(columns.names)), np.float64)
    work.device.launch(
        _KERNELS["choose_splits"],
        len(columns.names),
        *(terms, terms.shape[1]),
        *work.stage(columns.offsets, columns.names),
        *(rule.cosine, noise, key, winners),
    )
    return winners


def _split_nodes(device: Device, sample: CudaSample, kernel: Kernel, *test: Argument) -> None:
    nodes = sample.ranges, sample.node_count, sample.work_list
    device.launch(_KERNELS["plan_split"], 1, *nodes, sample.spare_ranges)
    device.launch(
        kernel,
        device.blocks_for(len(sample.members), _ROWS_PER_BLOCK, per_multiprocessor=4),
        *(*test, sample.members, *nodes, sample.spare_members, sample.spare_ranges),
    )
    sample.members, sample.spare_members = sample.spare_members, sample.members
    sample.ranges, sample.spare_ranges = sample.spare_ranges, sample.ranges
    sample.node_count *= 2


def _gather_ranges(work: Workspace, sample: CudaSample, nodes: DeviceArray) -> DeviceArray:
    blocks = work.device.blocks_for(len(nodes), _NODES_PER_BLOCK)
    work.device.launch(_KERNELS["gather_ranges"], blocks, sample.ranges, nodes, len(nodes), sample.spare_ranges)
    return sample.spare_ranges
