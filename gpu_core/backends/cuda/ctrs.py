"""Launches ctrs.cu."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import PACK_WIDTH, CtrKind
from gpu_core.backends.contracts.ctrs import CtrGrid, CtrInputs
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP
from gpu_core.backends.cuda.keys import CudaKeys, sort_rows
from gpu_core.backends.cuda.sorting import KeyedRows, sort_bytes, sum_prefixes
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "ctrs.cu")
_ROWS_PER_BLOCK = 1024
_COUNTER = -1
# Tasks share their launches, up to this many rows in all.
_ROWS_PER_BATCH = 1 << 22
_MOST_TASKS_PER_BATCH = 16
# Each column may count its own range of classes, so taking a few at a time bounds the marks for any number of classes.
_COLUMNS_PER_PASS = 4 * PACK_WIDTH


def ctr_work_bytes(rows: int, keys: int) -> int:
    words = -(-rows // WARP)
    # A task's sort, its runs' starts and sizes, its marks and their counts, and its summary.
    task = sort_bytes(rows) + 8 * rows + 8 * _COLUMNS_PER_PASS * words + 8
    off_grid = 4 * rows + 8 * words  # one column of values, and the target sums of its words
    return 4 * rows * keys + _batch_size(rows) * task + off_grid


def build_ctrs(
    work: Workspace,
    base: CudaKeys | None,
    inputs: CtrInputs,
    grid: CtrGrid,
    tasks: NDArray[np.int32],
    packs: DeviceArray,
) -> NDArray[np.int64]:
    size = _batch_size(inputs.codes.row_count)
    batches = [tasks[first : first + size] for first in range(0, len(tasks), size)]
    return np.concatenate([_build_batch(work, base, inputs, grid, batch, packs) for batch in batches])


def find_runs(work: Workspace, lists: KeyedRows, learn_count: int) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
    """The starts, sizes and summaries of the sorted lists' runs, in scratch memory."""
    list_count, row_count = lists.rows.shape
    starts, sizes = (work.scratch(name, lists.rows.shape, np.uint32) for name in ("run starts", "run sizes"))
    summaries = work.zeroed("key summaries", (list_count, 2), np.uint32)
    blocks = work.device.blocks_for(row_count, _ROWS_PER_BLOCK), list_count
    work.device.launch(_KERNELS["find_runs"], blocks, *lists, row_count, learn_count, starts, sizes, summaries)
    return starts, sizes, summaries


def _batch_size(rows: int) -> int:
    return max(1, min(_ROWS_PER_BATCH // rows, _MOST_TASKS_PER_BATCH))


def _build_batch(
    work: Workspace,
    base: CudaKeys | None,
    inputs: CtrInputs,
    grid: CtrGrid,
    batch: NDArray[np.int32],
    packs: DeviceArray,
) -> NDArray[np.int64]:
    device, row_count, learn_count = work.device, inputs.codes.row_count, len(inputs.classes)
    passes = [slice(first, first + _COLUMNS_PER_PASS) for first in range(0, len(grid.kinds), _COLUMNS_PER_PASS)]
    described = [table for part in passes for table in (*_describe_columns(grid.kinds[part]), grid.numbers[part])]
    tasks, *tables = work.stage(batch, *described)
    blocks, word_count = (device.blocks_for(row_count, _ROWS_PER_BLOCK), len(tasks)), -(-row_count // WARP)

    lists = sort_rows(work, base, inputs.codes, batch[:, 0].tolist(), tasks, inputs.orders)
    starts, sizes, summaries = find_runs(work, lists, learn_count)
    for number, part in enumerate(passes):
        class_ranges, columns, numbers = tables[3 * number : 3 * number + 3]
        shape = len(tasks) * len(class_ranges), word_count
        marks, counts = (work.scratch(name, shape, np.uint32) for name in ("good marks", "good counts"))
        if len(class_ranges):
            device.launch(
                _KERNELS["mark_good_rows"],
                (*blocks, len(class_ranges)),
                *(lists.rows, row_count, inputs.classes, learn_count, class_ranges, word_count, marks, counts),
            )
            sum_prefixes(device, counts)
        device.launch(
            _KERNELS["build_ctrs"],
            blocks,
            *(lists.rows, row_count, learn_count, starts, sizes, summaries),
            *(marks, counts, len(class_ranges), word_count, columns, numbers, len(columns)),
            *(tasks, tasks.shape[1], part.start // PACK_WIDTH, packs.part(0, packs.shape[:2], np.uint32)),
        )
        del marks, counts  # or they would outlive a larger pair that takes their place
    return device.download(summaries)[:, 0].astype(np.int64)


def _describe_columns(kinds: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The distinct ranges of classes that count as good, and each column's range and top bin."""
    ranges: dict[tuple[int, int], int] = {}
    columns = []
    for kind, target_class, top in kinds.tolist():
        good = (target_class, target_class) if kind == CtrKind.BUCKETS else (target_class + 1, 2**31 - 1)
        columns.append((_COUNTER if kind == CtrKind.COUNTER else ranges.setdefault(good, len(ranges)), top))
    return np.array(list(ranges), np.int32), np.array(columns, np.int32)
