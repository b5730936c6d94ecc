"""Launches keys.cu."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.search import BinTest
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.bin_test import spread
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.sorting import KeyedRows, sort_by_key
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "keys.cu")
_ROWS_PER_BLOCK = 1024


@dataclass(frozen=True)
class CudaCodes:
    data: DeviceArray  # uint8: every feature's codes, end to end
    layouts: DeviceArray  # int64 [features, 3]: first byte, bytes per code, number of codes
    code_counts: tuple[int, ...]
    row_count: int


@dataclass(frozen=True)
class CudaKeys:
    ids: DeviceArray | None  # uint32 [rows], below `count`; None if all are 0
    count: int


_SHARED_KEY = CudaKeys(None, 1)


def store_codes(device: Device, codes: Sequence[NDArray[Any]], code_counts: Sequence[int], pinned: bool) -> CudaCodes:
    starts = np.cumsum([0, *(column.nbytes + -column.nbytes % 4 for column in codes)]).tolist()
    data = device.empty(starts[-1], np.uint8, pinned)
    for start, column in zip(starts, codes, strict=False):
        device.upload(column, data.part(start, column.shape, column.dtype))
    layouts = np.column_stack([starts[:-1], [column.itemsize for column in codes], code_counts]).astype(np.int64)
    return CudaCodes(data, device.upload(layouts), tuple(map(int, code_counts)), len(codes[0]))


def extend_keys(work: Workspace, keys: CudaKeys | None, codes: CudaCodes, feature: int) -> CudaKeys:
    device, base, row_count = work.device, keys or _SHARED_KEY, codes.row_count
    ids, blocks = device.empty(row_count, np.uint32), device.blocks_for(row_count, _ROWS_PER_BLOCK)
    count = base.count * codes.code_counts[feature]
    if count <= row_count:
        device.launch(_KERNELS["extend_keys"], blocks, base.ids, codes.data, codes.layouts[feature], row_count, ids)
        return CudaKeys(ids, count)
    # Small numbers keep every later sort short.
    (task,) = work.stage(np.array([[feature, 0]], np.int32))
    device.launch(_KERNELS["number_keys"], blocks, *sort_rows(work, base, codes, [feature], task, None), row_count, ids)
    return CudaKeys(ids, row_count)


def split_keys(device: Device, keys: CudaKeys | None, test: BinTest) -> CudaKeys:
    base, row_count = keys or _SHARED_KEY, len(test.bins)
    ids, blocks = device.empty(row_count, np.uint32), device.blocks_for(row_count, _ROWS_PER_BLOCK)
    device.launch(_KERNELS["split_keys"], blocks, base.ids, *spread(test), row_count, ids)
    return CudaKeys(ids, 2 * base.count)


def sort_rows(
    work: Workspace,
    keys: CudaKeys | None,
    codes: CudaCodes,
    features: Sequence[int],
    tasks: DeviceArray,
    orders: DeviceArray | None,
) -> KeyedRows:
    """For each task, all rows sorted by (key, code); equals stay in its permutation's order, with eval rows last.

    `features` is the first column of `tasks`. The result is scratch memory, good until the next call.
    """
    base, row_count = keys or _SHARED_KEY, codes.row_count
    lists = KeyedRows.in_scratch(work, "listed", (len(tasks), row_count))
    work.device.launch(
        _KERNELS["list_keys"],
        (work.device.blocks_for(row_count, _ROWS_PER_BLOCK), len(tasks)),
        *(base.ids, codes.data, codes.layouts, tasks, tasks.shape[1]),
        *(orders, 0 if orders is None else orders.shape[1], row_count, *lists),
    )
    return sort_by_key(work, lists, base.count * max(codes.code_counts[feature] for feature in features))


def sort_by_ids(work: Workspace, keys: CudaKeys, order: DeviceArray, row_count: int) -> KeyedRows:
    """`sort_rows` for one list, of keys that need no further feature."""
    lists = KeyedRows.in_scratch(work, "listed", (1, row_count))
    blocks = work.device.blocks_for(row_count, _ROWS_PER_BLOCK)
    work.device.launch(_KERNELS["list_ids"], blocks, keys.ids, order, len(order), row_count, *lists)
    return sort_by_key(work, lists, keys.count)
