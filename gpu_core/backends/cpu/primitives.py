"""What all the Numba kernels build on: tiles, shares of rows, split tests, and instructions that Numba lacks.

Hot loops index with `u64(...)`, since Numba checks every signed index for wraparound.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gpu_core.jit import row_function

u64: Any = np.uint64

# Rows are worked on in tiles whose temporaries stay in the first-level cache.
TILE = 512


@row_function
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The range of `count` items that falls to one of `parts` threads."""
    return count * part // parts, count * (part + 1) // parts


@row_function
def in_range(bin: Any, low: Any, high: Any) -> Any:
    """Whether low <= bin <= high."""
    # The casts keep a vector's lanes narrow; Numba would widen each to 64 bits.
    return np.uint8(np.uint8(bin) - np.uint8(low)) <= np.uint8(high - low)


@row_function
def passes_test(first: Any, stride: Any, low: Any, high: Any, row: Any) -> Any:
    """Whether a row passes a split test, given as a row of the table in `DeviceMemory.address`."""
    return in_range(load_at(np.uint8, first, row * stride), low, high)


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


def _address(context: Any, builder: Any, array_type: Any, array: Any, indices: Any, pointee: Any) -> Any:
    address = context.make_array(array_type)(context, builder, array).data
    for index in indices:
        address = builder.gep(address, [index])
    return builder.bitcast(address, pointee.as_pointer())
