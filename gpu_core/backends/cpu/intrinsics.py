"""Two machine operations that Numba has no words for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, array_type: Any, array: Any, indices: Any, pointee: Any) -> Any:
    address = context.make_array(array_type)(context, builder, array).data
    for index in indices:
        address = builder.gep(address, [index])
    return builder.bitcast(address, pointee.as_pointer())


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
