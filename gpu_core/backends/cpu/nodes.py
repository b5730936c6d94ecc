"""The rows of a non-symmetric tree's nodes, each of which has a test of its own.

Tests read columns of different arrays, so they come as rows of a table, by address: see `interface.Backend.address`.
"""

from typing import Any

import numpy as np
from numba import prange, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from gpu_core.arrays import Leaves, Longs
from gpu_core.backends.cpu.arrays import TILE, share, u64
from gpu_core.backends.cpu.sample import ROW_MASK
from gpu_core.jit import kernel, parallel_kernel, row_function

Table = NDArray[np.uint64]


# A tree whose nodes a byte can number is swept, which vectorises. A larger one is walked.
_MOST_SWEPT_SPLITS = 127
_SWEPT_ROWS = 4096


@intrinsic
def _load(typing_context: Any, dtype: Any, address: Any, index: Any) -> Any:
    """An element of the array of `dtype` that starts at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.inttoptr(arguments[1], context.get_data_type(signature.return_type).as_pointer())
        return builder.load(builder.gep(first, [arguments[2]], inbounds=True))

    return dtype.instance_type(dtype, types.uint64, types.uint64), generate


@row_function
def _within(bin: Any, low: Any, high: Any) -> Any:
    # The casts keep a vector's lanes narrow; Numba would widen each to 64 bits.
    return np.uint8(np.uint8(bin) - np.uint8(low)) <= np.uint8(high - low)


@row_function
def _passes(first: Any, stride: Any, low: Any, high: Any, row: Any) -> Any:
    return _within(_load(np.uint8, first, row * stride), low, high)


@parallel_kernel
def divide_nodes(tests: Table, nodes: Longs, members: Table, scratch: Table, runs: Longs, node_count: int) -> None:
    """Each thread partitions its own run of each node, stably, so that rows stay in memory order."""
    for part in prange(runs.shape[1]):
        _divide_runs(tests, nodes, members, scratch[part], runs, node_count, np.int64(part))


@kernel
def _divide_runs(
    tests: Table, nodes: Longs, members: Table, passed: Table, runs: Longs, node_count: int, part: int
) -> None:
    for i in range(len(nodes)):
        first, stride, low, high = tests[i, 0], tests[i, 1], tests[i, 2], tests[i, 3]
        start, end = runs[nodes[i], part, 0], runs[nodes[i], part, 1]
        run = members[start:end]
        stayed, moved = u64(0), u64(0)
        for position in range(len(run)):
            member = run[position]
            passes = u64(_passes(first, stride, low, high, member & u64(ROW_MASK)))
            run[stayed] = member
            passed[moved] = member
            stayed += u64(1) - passes
            moved += passes
        for position in range(moved):
            run[stayed + u64(position)] = passed[position]
        runs[nodes[i], part, 1] = runs[node_count + i, part, 0] = start + np.int64(stayed)
        runs[node_count + i, part, 1] = end


@parallel_kernel
def mark_nodes(tests: Table, children: NDArray[np.uint32], leaves: Leaves, parts: int) -> None:
    for part in prange(parts):
        low, high = share(len(leaves), np.int64(part), parts)
        if len(tests) <= _MOST_SWEPT_SPLITS:
            _sweep_run(tests, children, low, leaves[low:high])
        else:
            _walk_run(tests, children, low, leaves[low:high])


@kernel
def _sweep_run(tests: Table, children: NDArray[np.uint32], first_row: int, leaves: Leaves) -> None:
    """Each split in turn looks at all rows of a tile, and moves on those that have reached it."""
    room = np.empty(_SWEPT_ROWS, np.uint8)
    for start in range(0, len(leaves), _SWEPT_ROWS):
        tile = leaves[start : start + _SWEPT_ROWS]
        nodes = room[: len(tile)]
        nodes[:] = 0
        for split in range(len(tests)):
            stride, low, high = tests[split, 1], tests[split, 2], tests[split, 3]
            first = tests[split, 0] + u64(first_row + start) * stride
            own, false, true = np.uint8(split), np.uint8(children[split, 0]), np.uint8(children[split, 1])
            if stride == 1:
                for i in range(len(nodes)):
                    node, child = nodes[i], true if _within(_load(np.uint8, first, u64(i)), low, high) else false
                    nodes[i] = child if node == own else node
            else:  # A pack of CTRs is an aligned word a row, and vectorises only when it is read as such.
                lane = first & u64(3)
                shift = np.uint32(u64(8) * lane)
                for i in range(len(nodes)):
                    bin = np.uint32(_load(np.uint32, first - lane, u64(i)) >> shift)
                    node, child = nodes[i], true if _within(bin, low, high) else false
                    nodes[i] = child if node == own else node
        for i in range(len(tile)):
            tile[i] = nodes[i] - len(tests)


@kernel
def _walk_run(tests: Table, children: NDArray[np.uint32], first_row: int, leaves: Leaves) -> None:
    """A tile of rows goes down a level at a time, so that no row waits for its own loads. Those in a leaf drop out."""
    flat, following, inner = tests.reshape(-1), children.reshape(-1), u64(len(tests))
    nodes, places = np.empty(TILE, np.uint32), np.empty(TILE, np.uint32)
    for start in range(0, len(leaves), TILE):
        tile, row = leaves[start : start + TILE], u64(first_row + start)
        count = u64(len(tile))
        for i in range(len(tile)):
            nodes[i], places[i] = 0, i
        while count:
            kept = u64(0)
            for i in range(count):
                node, place = u64(nodes[i]), u64(places[i])
                at = u64(4) * node
                passes = _passes(flat[at], flat[at + u64(1)], flat[at + u64(2)], flat[at + u64(3)], row + place)
                node = u64(following[u64(2) * node + u64(passes)])
                nodes[kept], places[kept], tile[place] = node, place, node - inner
                kept += u64(node < inner)
            count = kept
