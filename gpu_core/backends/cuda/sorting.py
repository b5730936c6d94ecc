"""Prefix sums and a stable radix sort on the device, for CTRs and for the metrics that sort.

These are not CuPy's `cumsum` and `argsort`, which allocate on every call: what a tree launches must keep its arguments
fixed, so that a CUDA graph can replay it. CUB's device-wide scan and sort are host code, which NVRTC does not compile.
"""

from typing import NamedTuple

import numpy as np

from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP
from gpu_core.backends.cuda.memory import Workspace
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("sorting.cu")
_DIGIT_BITS = 8
# Every warp has a table entry for each digit, so it should have many more keys than there are digits.
_KEYS_PER_BLOCK = 4096
_VALUES_PER_WARP = 128
_VALUES_PER_TILE = 4096
# Tiles take a second launch, which a short row is not worth.
_LONGEST_UNTILED = 4 * _VALUES_PER_TILE


class KeyedRows(NamedTuple):
    """Lists of row numbers, with the key that each row is sorted by."""

    keys: DeviceArray  # uint64 [lists, rows]
    rows: DeviceArray  # uint32 [lists, rows]

    @classmethod
    def in_scratch(cls, work: Workspace, name: str, shape: tuple[int, ...]) -> "KeyedRows":
        return cls(work.scratch(f"{name} keys", shape, np.uint64), work.scratch(f"{name} rows", shape, np.uint32))


def sum_prefixes(work: Workspace, values: DeviceArray) -> None:
    """Replace each of uint32 or uint64 `values` [rows, length] by the sum of those before it in its row."""
    device, (rows, length) = work.device, values.shape
    names = ("sum_wide_tiles", "sum_wide_prefixes") if values.dtype == np.uint64 else ("sum_tiles", "sum_prefixes")
    sum_tiles, scan = (_KERNELS[name] for name in names)
    tiles, tile_sums = 1, None
    if length > _LONGEST_UNTILED:
        tiles = device.blocks_for(length, _VALUES_PER_TILE, per_multiprocessor=2)
        tile_sums = work.scratch("tile sums", (rows, tiles), values.dtype)
        device.launch(sum_tiles, (tiles, rows), values, length, tile_sums)
    threads = min(scan.threads, WARP * -(-length // _VALUES_PER_WARP))
    device.launch(scan, (tiles, rows), values, length, tile_sums, threads=threads)


def sort_bytes(length: int) -> int:
    """A bound on the scratch memory of one list: its keys and rows twice over, its digit table, and sums of tiles."""
    chunks = -(-length // _KEYS_PER_BLOCK) * _KERNELS["count_digits"].threads // WARP
    return 2 * (8 + 4) * length + 4 * (chunks << _DIGIT_BITS) + 4 * chunks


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
        sum_prefixes(work, table)
        device.launch(_KERNELS["place_by_digit"], grid, *lists, length, shift, table, *spare)
        lists, spare = spare, lists
    return lists
