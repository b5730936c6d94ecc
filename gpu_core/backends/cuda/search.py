"""The CUDA launchers of `contracts.search`: histograms, split scores, and dividing the sample by a split."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule, SelectionRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP, Device
from gpu_core.backends.cuda.memory import CudaMemory, Workspace
from gpu_core.backends.cuda.sampling import CudaSample, stage_sampling
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels(
    "histograms.cu", "scores.cu", "monotone_scores.cu", "best_splits.cu", "sample.cu", "node_scores.cu", "branches.cu"
)
_ROWS_PER_BLOCK = 1024
_NODES_PER_BLOCK = 1024
_SUMS_PER_BLOCK = 2048

# A block must read many more rows than it has bins to pay for clearing and flushing them.
_HISTOGRAM_ROWS_PER_BLOCK = 2048
_MOST_WAVES = 4
# A graph's grid cannot follow the groups of tree CTRs as they come and go, so it counts on one in so many.
_GROUPS_PER_USED = 4

_BYTES_PER_BIN = 8 * WARP
# One statistic of a group of 256-bin columns. Every GPU since Volta has this much.
LEAST_SHARED_BYTES = 256 * _BYTES_PER_BIN


class CudaSearch(CudaMemory):
    """Implements `ObliviousSearchKernels` and `NonSymmetricSearchKernels`."""

    def build_histograms(
        self, sample: CudaSample, columns: ColumnGroups, histograms: DeviceArray, first_node: int, from_parents: bool
    ) -> None:
        device, (node_count, cell_count, statistic_count) = self._device, histograms.shape
        size, count = cell_count * statistic_count, node_count // 2 if from_parents else node_count
        grid = device.blocks_for(size, _SUMS_PER_BLOCK), device.blocks_for(count, 1)
        fresh = None
        if from_parents and columns.fresh is not None:
            fresh = columns.fresh.view(np.uint8)
            device.launch(
                _KERNELS["clear_groups"],
                (len(fresh), grid[1]),
                *self._work.stage(fresh, columns.offsets),
                *(columns.bins.shape[2], count, cell_count, statistic_count, histograms),
            )
        # A smaller sibling is built in the right child's place, since the left one's holds the parent.
        _add_rows(self._work, sample, columns, fresh, histograms[node_count - count :], first_node, from_parents)
        if from_parents:
            device.launch(_KERNELS["subtract_siblings"], grid, histograms, count, size, sample.work_list)
        if fresh is not None:
            _add_rows(self._work, sample, columns, fresh, histograms, first_node, from_parents=False)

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
            *(len(rule.l2), rule.dimensions, stage_sampling(self._work, rule.sampling)),
            *(rule.paired, first_node, terms),
        )

    def choose_splits(
        self, terms: DeviceArray, columns: ColumnGroups, rule: ScoreRule, level: int, winners: DeviceArray
    ) -> None:
        self._device.launch(
            _KERNELS["choose_splits"],
            len(winners),
            *(terms, terms.shape[1]),
            *self._work.stage(columns.offsets, columns.names),
            *(rule.cosine, stage_sampling(self._work, rule.sampling), level, winners),
        )

    def select_split(
        self, winners: DeviceArray, rule: SelectionRule, sampling: Sampling, splits: DeviceArray, level: int
    ) -> None:
        staged = self._work.stage(rule.one_hot.view(np.uint8), rule.penalties, rule.weights, rule.rsm_names)
        record = stage_sampling(self._work, sampling)
        self._device.launch(
            _KERNELS["select_split"], 1, winners, len(winners), *staged, rule.rsm, record, splits, level
        )

    def split_sample(
        self, sample: CudaSample, node_count: int, split: DeviceArray, locations: NDArray[np.uint64]
    ) -> None:
        device, nodes = self._device, (sample.ranges, node_count, sample.work_list)
        device.launch(_KERNELS["plan_split"], 1, *nodes, sample.spare_ranges)
        device.launch(
            _KERNELS["split_sample"],
            device.blocks_for(len(sample.members), _ROWS_PER_BLOCK, per_multiprocessor=4),
            *(split, self._work.stage(locations)[0], sample.members, *nodes, sample.spare_members, sample.spare_ranges),
        )
        sample.swap()

    def divide_nodes(
        self, sample: CudaSample, node_count: int, tests: NDArray[np.uint64], nodes: NDArray[np.int64]
    ) -> None:
        device = self._device
        staged_tests, staged_nodes = self._work.stage(tests, nodes)
        listed = _gather_ranges(self._work, sample, staged_nodes), len(nodes), sample.work_list
        division = staged_nodes, *listed, sample.ranges, node_count
        blocks = device.blocks_for(len(sample.members), _ROWS_PER_BLOCK, per_multiprocessor=4)
        device.launch(_KERNELS["plan_division"], 1, *division)
        device.launch(_KERNELS["divide_nodes"], blocks, staged_tests, sample.members, *division, sample.spare_members)
        device.launch(_KERNELS["copy_back"], blocks, sample.spare_members, *listed, sample.members)

    def count_node_rows(self, sample: CudaSample, node_count: int) -> NDArray[np.int64]:
        ranges = self._device.download(sample.ranges[:node_count]).astype(np.int64)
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
        self, histograms: DeviceArray, nodes: NDArray[np.int64], columns: ColumnGroups, rule: ScoreRule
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
            *(len(columns.names), rule.dimensions, *_units(rule), float(rule.l2[0])),
            *(rule.cosine, rule.sampling.noise, rule.sampling.noise_key, winners),
        )
        return self._device.download(winners)


def _add_rows(
    work: Workspace,
    sample: CudaSample,
    columns: ColumnGroups,
    fresh: NDArray[np.uint8] | None,
    histograms: DeviceArray,
    first_node: int,
    from_parents: bool,
) -> None:
    """Zero the sums, and add each node's rows or those of the smaller siblings, for the groups with a slot.

    With `fresh`, siblings are added for the other groups. Whole nodes are added for the fresh ones, to sums that are
    already zero.
    """
    takes_fresh = fresh is not None and not from_parents
    cleared = 0 if takes_fresh else histograms.size
    device, ranges, (count, cell_count, statistic_count) = work.device, sample.ranges[first_node:], histograms.shape
    blocks = device.blocks_for(cleared, _SUMS_PER_BLOCK)
    device.launch(
        _KERNELS["plan_histograms"], blocks, ranges, count, from_parents, sample.work_list, histograms, cleared
    )

    slot_count, row_count, width = columns.bins.shape
    words = columns.bins.part(0, (slot_count, row_count, width // 4), np.uint32)
    bin_count = int(np.diff(columns.offsets).max())
    per_block = min(2, device.limits.shared_bytes // (bin_count * _BYTES_PER_BIN))
    batches, slots = -(-statistic_count // per_block), columns.slots
    in_use = max(1, len(slots) // (1 if columns.fresh is None else _GROUPS_PER_USED))
    device.launch(
        _KERNELS["build_histograms"],
        (_count_stretches(device, len(sample.members), in_use * batches), len(slots), batches),
        *(words, row_count, width // 4, *work.stage(slots, columns.offsets), bin_count),
        *(sample.statistics, statistic_count, per_block, sample.members),
        *(ranges, count, sample.work_list, histograms, cell_count),
        *(None if fresh is None else work.stage(fresh)[0], takes_fresh),
        shared_bytes=per_block * bin_count * _BYTES_PER_BIN,
    )


def _units(rule: ScoreRule) -> tuple[float, float]:
    """The value of 1 in a fixed-point sum of gradients, and in one of weights."""
    return 1 / rule.sampling.gradient_scale, 1 / rule.sampling.weight_scale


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
        *(len(rule.l2), stage_sampling(work, rule.sampling), rule.paired, first_node, terms),
    )


def _gather_ranges(work: Workspace, sample: CudaSample, nodes: DeviceArray) -> DeviceArray:
    blocks = work.device.blocks_for(len(nodes), _NODES_PER_BLOCK)
    work.device.launch(_KERNELS["gather_ranges"], blocks, sample.ranges, nodes, len(nodes), sample.spare_ranges)
    return sample.spare_ranges
