"""What all the Numba kernels build on: tiles, shares of rows, split tests, and instructions that Numba lacks.

Hot loops index with `u64(...)`, since Numba checks every signed index for wraparound.
"""

import platform
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpu_core.arrays import Flags, Ints, Longs
from gpu_core.jit import kernel, row_function, subroutine

u64: Any = np.uint64
# A function is compiled again for each type of integer that it is given, and for each constant.
i64: Any = np.int64

# Rows are worked on in tiles whose temporaries stay in the first-level cache.
TILE = 512


@row_function
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The range of `count` items that falls to one of `parts` threads."""
    return count * part // parts, count * (part + 1) // parts


@kernel
def clear(sums: Longs) -> None:
    for i in range(len(sums)):
        sums[i] = 0


@kernel
def add_up(by_thread: Longs) -> None:
    """Add the other rows of [threads, sums] to the first."""
    total = by_thread[0]
    for part in range(1, len(by_thread)):
        own = by_thread[part]
        for i in range(len(total)):
            total[i] += own[i]


@row_function
def in_range(bin: Any, low: Any, high: Any) -> Any:
    """Whether low <= bin <= high."""
    # The casts keep a vector's lanes narrow; Numba would widen each to 64 bits.
    return np.uint8(np.uint8(bin) - np.uint8(low)) <= np.uint8(high - low)


@row_function
def passes_test(first: Any, stride: Any, low: Any, high: Any, row: Any) -> Any:
    """Whether a row passes a split test, which is given as in `DeviceMemory.address`."""
    return in_range(load_at(np.uint8, first, row * stride), low, high)


@subroutine
def deal_quads(slots: Ints, fresh: Flags, quads: int, part: int, parts: int) -> tuple[Longs, int]:
    """Deal the quads (four adjacent columns) of the groups in use to the threads in turn, those of fresh groups last.

    Returns one thread's, and how many of them are not fresh. Kernels that deal alike find their cells in the cache.
    """
    own, count, kept, turn = np.empty(len(slots) * quads, np.int64), 0, 0, 0
    for is_fresh in range(2):
        kept = count
        for group in range(len(slots)):
            for quad in range(quads if slots[group] >= 0 and fresh[group] == is_fresh else 0):
                own[count] = group * quads + quad
                count += turn == part
                if quad + 1 == quads or len(slots) < 2 * parts:  # Whole groups, if there are enough.
                    turn = turn + 1 if turn + 1 < parts else 0
    return own[:count], kept


@intrinsic
def load_at(typing_context: Any, dtype: Any, address: Any, index: Any) -> Any:
    """An element of the array of `dtype` that starts at an address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.inttoptr(arguments[1], context.get_data_type(signature.return_type).as_pointer())
        return builder.load(builder.gep(first, [arguments[2]], inbounds=True))

    return dtype.instance_type(dtype, types.uint64, types.uint64), generate


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading the element at a flat 64-bit index. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1:], ir.IntType(8))
        flag = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(array, index), generate


@intrinsic
def add_pair(typing_context: Any, sums: Any, start: Any, index: Any, first: Any, second: Any) -> Any:
    """Add two int64 to the elements from flat `start + index` on, with one 128-bit instruction.

    The two are given apart so that a `start` which a loop does not change is added outside it.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair_type = ir.VectorType(ir.IntType(64), 2)
        address = _address(context, builder, sums, arguments[0], arguments[1:3], pair_type)
        pair = builder.insert_element(ir.Constant(pair_type, None), arguments[3], ir.IntType(32)(0))
        pair = builder.insert_element(pair, arguments[4], ir.IntType(32)(1))
        builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)
        return context.get_dummy_value()

    return types.void(sums, start, index, types.int64, types.int64), generate


@intrinsic
def copy_pair(typing_context: Any, target: Any, at: Any, source: Any, first: Any) -> Any:
    """Copy two int64 between flat indices, with one 128-bit load and one store."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair_type = ir.VectorType(ir.IntType(64), 2)
        pair = builder.load(_address(context, builder, source, arguments[2], arguments[3:], pair_type), align=8)
        builder.store(pair, _address(context, builder, target, arguments[0], arguments[1:2], pair_type), align=8)
        return context.get_dummy_value()

    return types.void(target, at, source, first), generate


@intrinsic(prefer_literal=True)
def add_run(typing_context: Any, sums: Any, starts: Any, offset: Any, terms: Any, first: Any, length: Any) -> Any:
    """Add a constant number of int64, from flat `first` of `terms`, to `sums` at `offset` after each of `starts`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        run_type = ir.VectorType(ir.IntType(64), length.literal_value)
        run = builder.load(_address(context, builder, terms, arguments[3], arguments[4:5], run_type), align=8)
        for start in cgutils.unpack_tuple(builder, arguments[1]):
            address = _address(context, builder, sums, arguments[0], [start, arguments[2]], run_type)
            builder.store(builder.add(builder.load(address, align=8), run), address, align=8)
        return context.get_dummy_value()

    return types.void(sums, starts, offset, terms, first, length), generate


def _atomic(operation: str) -> Any:
    """Make the function that applies an operation to `words[index]` in one step, and returns what was there."""

    @intrinsic
    def apply(typing_context: Any, words: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = _address(context, builder, words, arguments[0], arguments[1:2], ir.IntType(64))
            return builder.atomic_rmw(operation, address, arguments[2], "seq_cst")

        return types.int64(words, types.int64, types.int64), generate

    return apply


atomic_add, atomic_and = _atomic("add"), _atomic("and")


@intrinsic
def atomic_load(typing_context: Any, words: Any, index: Any) -> Any:
    """Read an int64 that other threads write."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, words, arguments[0], arguments[1:], ir.IntType(64))
        return builder.load_atomic(address, "seq_cst", 8)

    return types.int64(words, types.int64), generate


@intrinsic
def spin_pause(typing_context: Any) -> Any:
    """Tell the processor that this thread only waits, so that another on its core can go faster."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if platform.machine() == "x86_64":
            function_type = ir.FunctionType(ir.VoidType(), [])
            builder.call(cgutils.get_or_insert_function(builder.module, function_type, "llvm.x86.sse2.pause"), [])
        return context.get_dummy_value()

    return types.void(), generate


@intrinsic
def read_clock(typing_context: Any, clock: Any) -> Any:
    """`time.clock_gettime_ns`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word, number = ir.IntType(64), ir.IntType(32)
        moment = cgutils.alloca_once(builder, word, size=2)
        function_type = ir.FunctionType(number, [number, moment.type])
        builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, "clock_gettime"), [*arguments, moment]
        )
        return builder.add(builder.mul(builder.load(moment), word(10**9)), builder.load(builder.gep(moment, [word(1)])))

    return types.int64(types.int32), generate


def _address(context: Any, builder: Any, array_type: Any, array: Any, indices: Any, pointee: Any) -> Any:
    address = context.make_array(array_type)(context, builder, array).data
    for index in indices:
        address = builder.gep(address, [index])
    return builder.bitcast(address, pointee.as_pointer())
