"""A search step that Numba has no words for. Its own vectoriser would gather, at three times the cost."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

LANES = 16


@intrinsic
def count_below(typing_context: Any, borders: Any, start: Any, value: Any) -> Any:
    """How many of the `LANES` float32 `borders` from `start` on are below `value`, by one vector comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector, index = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)
        first = builder.gep(context.make_array(borders)(context, builder, arguments[0]).data, [arguments[1]])
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        single = builder.insert_element(vector(None), arguments[2], index(0))
        repeated = builder.shuffle_vector(single, single, ir.VectorType(index, LANES)(None))
        below = builder.bitcast(builder.fcmp_ordered("<", loaded, repeated), ir.IntType(LANES))
        return builder.zext(builder.ctpop(below), ir.IntType(64))

    return types.uint64(borders, types.uint64, types.float32), generate
