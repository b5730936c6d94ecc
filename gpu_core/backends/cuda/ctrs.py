"""Launches ctrs.cu."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP
from gpu_core.backends.cuda.keys import CudaKeys, sort_rows
from gpu_core.backends.cuda.sorting import sum_prefixes
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace
from gpu_core.backends.interface import CtrGrid, CtrInputs, CtrKind

_KERNELS = kernels_in(FOLDER / "ctrs.cu")
_ROWS_PER_BLOCK = 1024
_COUNTER = -1
# Tasks share their launches, up to this many rows in all. A row takes 32 bytes of scratch memory.
_ROWS_PER_BATCH = 1 << 22
_MOST_TASKS_PER_BATCH = 1024


def build_ctrs(
    work: Workspace,
    base: CudaKeys | None,
    inputs: CtrInputs,
    grid: CtrGrid,
    tasks: NDArray[np.int32],
    packs: DeviceArray,
) -> NDArray[np.int64]:
    summaries = work.zeroed("key summaries", (len(tasks), 2), np.uint32)
    size = max(1, min(_ROWS_PER_BATCH // inputs.codes.row_count, _MOST_TASKS_PER_BATCH))
    for first in range(0, len(tasks), size):
        batch = slice(first, first + size)
        _build_batch(work, base, inputs, grid, tasks[batch], packs, summaries[batch])
    return work.device.download(summaries)[:, 0].astype(np.int64)


def _build_batch(
    work: Workspace,
    base: CudaKeys | None,
    inputs: CtrInputs,
    grid: CtrGrid,
    batch: NDArray[np.int32],
    packs: DeviceArray,
    summaries: DeviceArray,
) -> None:
    device, row_count, learn_count = work.device, inputs.codes.row_count, len(inputs.classes)
    class_ranges, columns, numbers, tasks = work.stage(*_describe_columns(grid), grid.numbers, batch)
    blocks = device.blocks_for(row_count, _ROWS_PER_BLOCK), len(tasks)

    keys, rows = sort_rows(work, base, inputs.codes, batch[:, 0].tolist(), tasks, inputs.orders)
    starts, sizes = (work.scratch(name, rows.shape, np.uint32) for name in ("run starts", "run sizes"))
    device.launch(_KERNELS["find_runs"], blocks, keys, rows, row_count, learn_count, starts, sizes, summaries)

    word_count = -(-row_count // WARP)
    shape = len(tasks) * len(class_ranges), word_count
    marks, counts = (work.scratch(name, shape, np.uint32) for name in ("good marks", "good counts"))
    if len(class_ranges):
        device.launch(
            _KERNELS["mark_good_rows"],
            (*blocks, len(class_ranges)),
            *(rows, row_count, inputs.classes, learn_count, class_ranges, word_count, marks, counts),
        )
        sum_prefixes(device, counts)

    device.launch(
        _KERNELS["build_ctrs"],
        blocks,
        *(rows, row_count, learn_count, starts, sizes, summaries, marks, counts, len(class_ranges), word_count),
        *(columns, numbers, len(columns), tasks, tasks.shape[1], packs.part(0, packs.shape[:2], np.uint32)),
    )


def _describe_columns(grid: CtrGrid) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The distinct ranges of classes that count as good, and each column's range and top bin."""
    ranges: dict[tuple[int, int], int] = {}
    columns = []
    for kind, target_class, top in grid.kinds.tolist():
        good = (target_class, target_class) if kind == CtrKind.BUCKETS else (target_class + 1, 2**31 - 1)
        columns.append((_COUNTER if kind == CtrKind.COUNTER else ranges.setdefault(good, len(ranges)), top))
    return np.array(list(ranges), np.int32), np.array(columns, np.int32)
