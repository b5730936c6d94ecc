"""The CUDA launchers of `contracts.ctrs`: numbering the rows' keys, and their ordered target statistics.

Rows are sorted by key (see `sorting`), so that a prefix sum gives each its history. ctrs.cu draws an example.

Which keys a tree needs is decided between its kernels, so these launches are in no graph of the tree. Each shape of
work is a small graph of its own, which the host picks at every replay.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, takewhile
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import PACK_WIDTH, CtrKind
from gpu_core.backends.contracts.ctrs import CtrGrid, CtrInputs, KeyStep
from gpu_core.backends.contracts.recording import Recorder
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP
from gpu_core.backends.cuda.memory import CudaMemory, Workspace
from gpu_core.backends.cuda.sorting import KeyedRows, sort_by_key, sort_bytes, sum_prefixes
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("keys.cu", "ctrs.cu", "ctr_values.cu")
_ROWS_PER_BLOCK = 1024
# Stands for the range of classes of a Counter column, which has none.
_COUNTER = -1
# Tasks share their launches, up to this many rows in all.
_ROWS_PER_BATCH = 1 << 22
_MOST_TASKS_PER_BATCH = 16
# Each column may count its own range of classes, so taking a few at a time bounds the marks for any number of classes.
_COLUMNS_PER_PASS = 4 * PACK_WIDTH


@dataclass(frozen=True)
class CudaCodes:
    """The `CategoryCodes` of this back end."""

    data: DeviceArray  # uint8: every feature's codes, end to end
    layouts: DeviceArray  # int64 [features, 3]: first byte, bytes per code, number of codes
    code_counts: tuple[int, ...]
    row_count: int


@dataclass(frozen=True, eq=False)
class CudaKeys:
    """The `Keys` of this back end. The last set is the shared key."""

    ids: list[DeviceArray | None]  # uint32 [rows] for each set, or None if all are 0
    counts: list[int]  # a set's ids are below this
    recorded: Recorder
    batch: NDArray[np.int32]  # where the recordings read their tasks


class CudaCtrs(CudaMemory):
    """Implements `CtrKernels`."""

    def store_codes(self, codes: Sequence[NDArray[Any]], code_counts: Sequence[int], pinned: bool) -> CudaCodes:
        starts = np.cumsum([0, *(column.nbytes + -column.nbytes % 4 for column in codes)]).tolist()
        data = self._device.empty(starts[-1], np.uint8, pinned)
        for start, column in zip(starts, codes, strict=False):
            self._device.upload(column, data.part(start, column.shape, column.dtype))
        layouts = np.column_stack([starts[:-1], [column.itemsize for column in codes], code_counts]).astype(np.int64)
        return CudaCodes(data, self._device.upload(layouts), tuple(map(int, code_counts)), len(codes[0]))

    def new_keys(self, sets: int, rows: int) -> CudaKeys:
        ids = [*(self._device.empty(rows, np.uint32) for _ in range(sets)), None]
        return CudaKeys(
            ids, [1] * len(ids), self._work.new_forgetful_recorder(), np.empty((_batch_size(rows), 4), np.int32)
        )

    def derive_keys(self, keys: CudaKeys, number: int, codes: CudaCodes, step: KeyStep) -> None:
        self._work.in_turn(_derive_keys, self._work, keys, number, codes, step)

    def build_ctrs(
        self,
        keys: CudaKeys,
        inputs: CtrInputs,
        grid: CtrGrid,
        tasks: NDArray[np.int32],
        packs: DeviceArray,
        counts: DeviceArray,
    ) -> None:
        self._work.in_turn(_build_ctrs, self._work, keys, inputs, grid, tasks, packs, counts)

    def compute_ctr_values(
        self,
        keys: CudaKeys,
        number: int,
        inputs: CtrInputs,
        permutation: int,
        mean: bool,
        prior: tuple[float, float],
        values: DeviceArray,
    ) -> int:
        device, row_count, learn_count = self._device, len(values), len(inputs.values)
        blocks, word_count = device.blocks_for(row_count, _ROWS_PER_BLOCK), -(-row_count // WARP)
        lists = _sort_by_ids(self._work, keys.ids[number], keys.counts[number], inputs.orders[permutation], row_count)
        starts, sizes, summaries = _find_runs(self._work, lists, learn_count)

        # Once the runs are known, the keys' memory is free to hold sums.
        within, words = lists.keys, self._work.scratch("target sums", (1, word_count), np.uint64)
        if mean:
            device.launch(
                _KERNELS["sum_targets"],
                blocks,
                *(lists.rows, row_count, inputs.values, learn_count, word_count, within, words),
            )
            sum_prefixes(self._work, words)
        device.launch(
            _KERNELS["compute_ctr_values"],
            blocks,
            *(lists.rows, row_count, learn_count, starts, sizes, mean, within, words, inputs.unit, *prior),
            values.part(0, values.shape, np.uint32),
        )
        return int(device.download(summaries)[0, 0])

    def bin_ctr_values(self, values: DeviceArray, borders: NDArray[np.float32], pack: DeviceArray, lane: int) -> None:
        self._device.launch(
            _KERNELS["bin_ctr_values"],
            self._device.blocks_for(len(values), _ROWS_PER_BLOCK),
            *(values.part(0, values.shape, np.uint32), len(values)),
            *self._work.stage(borders.astype(np.float32, casting="no").view(np.uint32)),
            *(len(borders), lane, pack.part(0, values.shape, np.uint32)),
        )

    def ctr_work_bytes(self, rows: int, sets: int) -> int:
        words = -(-rows // WARP)
        # A task's sort, its runs' starts and sizes, its marks and their counts, and its summary.
        task = sort_bytes(rows) + 8 * rows + 8 * _COLUMNS_PER_PASS * words + 8
        off_grid = 4 * rows + 8 * words  # one column of values, and the target sums of its words
        return 4 * rows * sets + _batch_size(rows) * task + off_grid


def _batch_size(rows: int) -> int:
    return max(1, min(_ROWS_PER_BATCH // rows, _MOST_TASKS_PER_BATCH))


def _derive_keys(work: Workspace, keys: CudaKeys, number: int, codes: CudaCodes, step: KeyStep) -> None:
    if not step.wanted:
        return
    parent, feature, row_count = int(step.parent), int(step.feature), codes.row_count
    base, ids = keys.ids[parent], keys.ids[number]
    blocks = work.device.blocks_for(row_count, _ROWS_PER_BLOCK)
    count = keys.counts[parent] * (codes.code_counts[feature] if feature >= 0 else 2)

    def number_keys(base: DeviceArray | None, ids: DeviceArray, key_count: int) -> None:
        lists = _sort_rows(work, base, codes, key_count, work.stage(keys.batch[:1])[0], None)
        work.device.launch(_KERNELS["number_keys"], blocks, *lists, row_count, ids)

    if feature < 0:
        test = step.address, step.stride, step.low, step.high
        work.device.launch(_KERNELS["split_keys"], blocks, base, *test, row_count, ids)
    elif count <= row_count:
        work.device.launch(_KERNELS["extend_keys"], blocks, base, codes.data, codes.layouts[feature], row_count, ids)
    else:  # Small numbers keep every later sort short.
        keys.batch[0] = parent, feature, 0, 0
        keys.recorded(number_keys, base, ids, _whole_bytes(count))
        count = row_count
    keys.counts[number] = count


def _build_ctrs(
    work: Workspace,
    keys: CudaKeys,
    inputs: CtrInputs,
    grid: CtrGrid,
    tasks: NDArray[np.int32],
    packs: DeviceArray,
    counts: DeviceArray,
) -> None:
    def build_batch(number: int, size: int, key_count: int, *_: object) -> None:
        _build_batch(work, keys.ids[number], key_count, inputs, grid, keys.batch[:size], packs, counts)

    size, code_counts = len(keys.batch), inputs.codes.code_counts
    for number, alike in groupby(takewhile(lambda task: task[3] >= 0, tasks.tolist()), itemgetter(0)):
        own = list(alike)
        for batch in (own[first : first + size] for first in range(0, len(own), size)):
            keys.batch[: len(batch)] = batch
            key_count = keys.counts[number] * max(code_counts[task[1]] if task[1] >= 0 else 1 for task in batch)
            keys.recorded(build_batch, number, len(batch), _whole_bytes(key_count), inputs, grid, packs, counts)


def _whole_bytes(key_count: int) -> int:
    """Round a bound on keys up to a power of 256. The sort takes a byte at a time, so such bounds share a graph."""
    bits = (key_count - 1).bit_length()
    return 1 << (bits + -bits % 8)


def _build_batch(
    work: Workspace,
    base: DeviceArray | None,
    key_count: int,
    inputs: CtrInputs,
    grid: CtrGrid,
    batch: NDArray[np.int32],
    packs: DeviceArray,
    key_counts: DeviceArray,
) -> None:
    device, row_count, learn_count = work.device, inputs.codes.row_count, len(inputs.classes)
    passes = [slice(first, first + _COLUMNS_PER_PASS) for first in range(0, len(grid.kinds), _COLUMNS_PER_PASS)]
    described = [table for part in passes for table in (*_describe_columns(grid.kinds[part]), grid.numbers[part])]
    tasks, *tables = work.stage(batch, *described)
    blocks, word_count = (device.blocks_for(row_count, _ROWS_PER_BLOCK), len(tasks)), -(-row_count // WARP)

    lists = _sort_rows(work, base, inputs.codes, key_count, tasks, inputs.orders)
    starts, sizes, summaries = _find_runs(work, lists, learn_count)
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
            sum_prefixes(work, counts)
        device.launch(
            _KERNELS["build_ctrs"],
            blocks,
            *(lists.rows, row_count, learn_count, starts, sizes, summaries),
            *(marks, counts, len(class_ranges), word_count, columns, numbers, len(columns)),
            *(tasks, part.start // PACK_WIDTH, packs.part(0, packs.shape[:2], np.uint32), key_counts),
        )
        del marks, counts  # or they would outlive a larger pair that takes their place


def _describe_columns(kinds: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The distinct ranges of classes that count as good, and each column's range and top bin."""
    ranges: dict[tuple[int, int], int] = {}
    columns = []
    for kind, target_class, top in kinds.tolist():
        good = (target_class, target_class) if kind == CtrKind.BUCKETS else (target_class + 1, 2**31 - 1)
        columns.append((_COUNTER if kind == CtrKind.COUNTER else ranges.setdefault(good, len(ranges)), top))
    return np.array(list(ranges), np.int32), np.array(columns, np.int32)


def _sort_rows(
    work: Workspace,
    base: DeviceArray | None,
    codes: CudaCodes,
    key_count: int,
    tasks: DeviceArray,
    orders: DeviceArray | None,
) -> KeyedRows:
    """For each task, all rows sorted by (key, code); equals stay in its permutation's order, with eval rows last.

    The pairs' numbers are below `key_count`. The result is scratch memory, good until the next call.
    """
    row_count = codes.row_count
    lists = KeyedRows.in_scratch(work, "listed", (len(tasks), row_count))
    work.device.launch(
        _KERNELS["list_keys"],
        (work.device.blocks_for(row_count, _ROWS_PER_BLOCK), len(tasks)),
        *(base, codes.data, codes.layouts, tasks),
        *(orders, 0 if orders is None else orders.shape[1], row_count, *lists),
    )
    return sort_by_key(work, lists, key_count)


def _sort_by_ids(
    work: Workspace, ids: DeviceArray | None, key_count: int, order: DeviceArray, row_count: int
) -> KeyedRows:
    """`_sort_rows` for one list, of keys that need no further feature."""
    lists = KeyedRows.in_scratch(work, "listed", (1, row_count))
    blocks = work.device.blocks_for(row_count, _ROWS_PER_BLOCK)
    work.device.launch(_KERNELS["list_ids"], blocks, ids, order, len(order), row_count, *lists)
    return sort_by_key(work, lists, key_count)


def _find_runs(work: Workspace, lists: KeyedRows, learn_count: int) -> tuple[DeviceArray, DeviceArray, DeviceArray]:
    """The starts, sizes and summaries of the sorted lists' runs, in scratch memory."""
    list_count, row_count = lists.rows.shape
    starts, sizes = (work.scratch(name, lists.rows.shape, np.uint32) for name in ("run starts", "run sizes"))
    summaries = work.zeroed("key summaries", (list_count, 2), np.uint32)
    blocks = work.device.blocks_for(row_count, _ROWS_PER_BLOCK), list_count
    work.device.launch(_KERNELS["find_runs"], blocks, *lists, row_count, learn_count, starts, sizes, summaries)
    return starts, sizes, summaries
