"""The rows of a non-symmetric tree's nodes, each of which has a test of its own.

Tests read columns of different arrays, so they come as rows of a table, by address: see `interface.Backend.address`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import prange, types
from numba.extending import intrinsic
from numpy.typing import NDArray

from gpu_core.backends.cpu.arrays import TILE, Leaves, Longs, share, u64
from gpu_core.backends.cpu.sample import ROW_MASK
from gpu_core.jit import kernel, parallel_kernel, row_function

Table = NDArray[np.uint64]


@intrinsic
def _byte_at(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte = builder.load(builder.inttoptr(arguments[0], ir.IntType(8).as_pointer()))
        return builder.zext(byte, ir.IntType(64))

    return types.uint64(types.uint64), generate


@row_function
def _passes(first: Any, stride: Any, low: Any, high: Any, row: Any) -> Any:
    return u64(_byte_at(first + row * stride) - low <= high - low)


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
            passes = _passes(first, stride, low, high, member & u64(ROW_MASK))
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
        _mark_run(tests, children, low, leaves[low:high])


@kernel
def _mark_run(tests: Table, children: NDArray[np.uint32], first_row: int, leaves: Leaves) -> None:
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
                node = u64(following[u64(2) * node + passes])
                nodes[kept], places[kept], tile[place] = node, place, node - inner
                kept += u64(node < inner)
            count = kept
