"""Prefix sums and a stable radix sort on the device, which CTRs are computed with."""

from typing import NamedTuple

import numpy as np

from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP, Device
from gpu_core.backends.cuda.memory import Workspace
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("sorting.cu")
_DIGIT_BITS = 8
# Every warp has a table entry for each digit, so it should have many more keys than there are digits.
_KEYS_PER_BLOCK = 4096
_VALUES_PER_WARP = 512


class KeyedRows(NamedTuple):
    """Lists of row numbers, with the key that each row is sorted by."""

    keys: DeviceArray  # uint64 [lists, rows]
    rows: DeviceArray  # uint32 [lists, rows]

    @classmethod
    def in_scratch(cls, work: Workspace, name: str, shape: tuple[int, ...]) -> "KeyedRows":
        return cls(work.scratch(f"{name} keys", shape, np.uint64), work.scratch(f"{name} rows", shape, np.uint32))


def sum_prefixes(device: Device, values: DeviceArray) -> None:
    """Replace each of uint32 or uint64 `values` [rows, length] by the sum of those before it in its row."""
    kernel = _KERNELS["sum_wide_prefixes" if values.dtype == np.uint64 else "sum_prefixes"]
    rows, length = values.shape
    device.launch(kernel, rows, values, length, threads=min(kernel.threads, WARP * -(-length // _VALUES_PER_WARP)))


def sort_bytes(length: int) -> int:
    """A bound on the scratch memory of one list: its keys and rows twice over, and its digit table."""
    chunks = -(-length // _KEYS_PER_BLOCK) * _KERNELS["count_digits"].threads // WARP
    return 2 * (8 + 4) * length + 4 * (chunks << _DIGIT_BITS)


def sort_by_key(work: Workspace, lists: KeyedRows, key_count: int) -> KeyedRows:
    """Sort each list stably by its keys, which are below `key_count`. The input is overwritten."""
    device = work.device
    list_count, length = lists.keys.shape
    grid = device.blocks_for(length, _KEYS_PER_BLOCK, per_multiprocessor=2), list_count
    chunks = grid[0] * _KERNELS["count_digits"].threads // WARP
    table = work.scratch("digit table", (list_count, chunks << _DIGIT_BITS), np.uint32)
    spare = KeyedRows.in_scratch(work, "spare", lists.keys.shape)
    for shift in range(0, (key_count - 1).bit_length(), _DIGIT_BITS):
        device.launch(_KERNELS["count_digits"], grid, lists.keys, length, shift, table)
        sum_prefixes(device, table)
        device.launch(_KERNELS["place_by_digit"], grid, *lists, length, shift, table, *spare)
        lists, spare = spare, lists
    return lists
