"""Two machine operations that Numba has no words for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any, pointee: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), pointee.as_pointer())


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start loading the element at a flat 64-bit index. An index past the end is harmless."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, array, arguments[0], arguments[1], ir.IntType(8))
        flag = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, flag(0), flag(3), flag(1)])
        return context.get_dummy_value()

    return types.void(array, index), generate


@intrinsic
def add_pair(typing_context: Any, sums: Any, index: Any, first: Any, second: Any) -> Any:
    """Add two int64 to the elements at flat `index` and `index + 1`, with one 128-bit instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pair_type = ir.VectorType(ir.IntType(64), 2)
        address = _address(context, builder, sums, arguments[0], arguments[1], pair_type)
        pair = builder.insert_element(ir.Constant(pair_type, None), arguments[2], ir.IntType(32)(0))
        pair = builder.insert_element(pair, arguments[3], ir.IntType(32)(1))
        builder.store(builder.add(builder.load(address, align=8), pair), address, align=8)
        return context.get_dummy_value()

    return types.void(sums, index, types.int64, types.int64), generate
