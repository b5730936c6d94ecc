"""Launches histograms.cu."""

import numpy as np

from gpu_core.backends.contracts.search import ColumnGroups
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP, Device
from gpu_core.backends.cuda.sample import CudaSample
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "histograms.cu")
_BYTES_PER_BIN = 8 * WARP
# One statistic of a group of 256-bin columns. Every card since Volta has this much.
LEAST_SHARED_BYTES = 256 * _BYTES_PER_BIN

# A block must read many more rows than it has bins to pay for clearing and flushing them.
_ROWS_PER_BLOCK = 2048
_MOST_WAVES = 4
_SUMS_PER_BLOCK = 2048


def build_histograms(
    work: Workspace,
    sample: CudaSample,
    columns: ColumnGroups,
    histograms: DeviceArray,
    first_node: int,
    from_parents: bool,
) -> None:
    device = work.device
    count = len(histograms) // 2 if from_parents else len(histograms)
    ranges = sample.ranges[first_node:]
    # A smaller sibling is built in the right child's place, since the left one's holds the parent.
    built = histograms[len(histograms) - count :]
    blocks = device.blocks_for(built.size, _SUMS_PER_BLOCK)
    device.launch(_KERNELS["plan_histograms"], blocks, ranges, count, from_parents, sample.work_list, built, built.size)

    _, cell_count, statistic_count = histograms.shape
    slot_count, row_count, width = columns.bins.shape
    words = columns.bins.part(0, (slot_count, row_count, width // 4), np.uint32)
    bin_count = int(np.diff(columns.offsets).max())
    per_block = min(2, device.limits.shared_bytes // (bin_count * _BYTES_PER_BIN))
    groups, batches = len(columns.slots), -(-statistic_count // per_block)
    device.launch(
        _KERNELS["build_histograms"],
        (_count_stretches(device, len(sample.members), groups * batches), groups, batches),
        *(words, row_count, width // 4, *work.stage(columns.slots, columns.offsets), bin_count),
        *(sample.statistics, statistic_count, per_block, sample.members),
        *(ranges, count, sample.work_list, built, cell_count),
        shared_bytes=per_block * bin_count * _BYTES_PER_BIN,
    )

    if from_parents:
        size = cell_count * statistic_count
        grid = device.blocks_for(size, _SUMS_PER_BLOCK), device.blocks_for(count, 1)
        device.launch(_KERNELS["subtract_siblings"], grid, histograms, count, size, sample.work_list)


def _count_stretches(device: Device, rows: int, blocks_per_stretch: int) -> int:
    """A multiprocessor holds one block, so the grid aims at whole waves; several, if one cannot be divided evenly."""
    blocks = min(blocks_per_stretch, _MOST_WAVES) * device.limits.multiprocessors
    return max(1, min(rows // _ROWS_PER_BLOCK, blocks // blocks_per_stretch))
