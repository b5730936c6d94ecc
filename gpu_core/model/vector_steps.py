"""The two inner loops of oblivious trees, written as LLVM instructions so that their sums stay in registers.

Numba's own loops go through memory at each split and each tree, and take longer to compile. Neither function checks a
bound: each works on a fixed number of rows, and its caller pads the arrays.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

STRIP_ROWS = 128  # The rows whose leaves are found together.
SUMMED_ROWS = 8  # The rows whose scores are added side by side.
SUMMED_DIMENSIONS = 4  # Likewise a row's dimensions, if it has several.

_INDEX = ir.IntType(64)


@intrinsic
def find_strip_leaves(typing_context: Any, splits: Any, first: Any, end: Any, bins: Any, row: Any, leaves: Any) -> Any:
    """Write to `leaves` those of `STRIP_ROWS` rows from `row` on, in the tree of `splits[first:end]`.

    `splits` is uint64 [splits, 2], `bins` uint8 [columns, rows], and `leaves` uint8 or uint16.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        splits, first, end, bins, row, leaves = _unpacked(context, builder, signature, arguments)
        strip = ir.VectorType(ir.IntType(8), STRIP_ROWS)
        numbers = ir.VectorType(context.get_data_type(signature.args[-1].dtype), STRIP_ROWS)
        found, width = cgutils.alloca_once_value(builder, numbers(None)), builder.extract_value(bins.shape, 1)
        with cgutils.for_range(builder, end, start=first) as split:
            column, bin = (_pair_member(builder, splits, split.index, member) for member in (0, 1))
            values = builder.load(_at(builder, bins, strip, builder.mul(column, width), row), align=1)
            is_above = builder.icmp_unsigned(">", values, _repeated(builder, builder.trunc(bin, strip.element), strip))
            doubled = builder.add(builder.load(found), builder.load(found))
            builder.store(builder.sub(doubled, builder.sext(is_above, numbers)), found)  # True is -1.
        builder.store(builder.load(found), _at(builder, leaves, numbers), align=1)

    return types.void(splits, types.uint64, types.uint64, bins, types.uint64, leaves), generate


@intrinsic
def add_leaf_values(typing_context: Any, trees: Any, values: Any, leaves: Any, row: Any, scores: Any, at: Any) -> Any:
    """Add the values of `leaves` [trees, `STRIP_ROWS`] to `SUMMED_ROWS` rows of `scores` from `row` on, in tree order.

    `trees` is uint64 [trees, 2], with each tree's start in `values`. For `scores` [rows], `values` is [leaves]. For
    `scores` [rows, dimensions] it is [leaves, dimensions], and `SUMMED_DIMENSIONS` of them are added, from `at` on.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        trees, values, leaves, row, scores, at = _unpacked(context, builder, signature, arguments)
        kind, leaf_width, row_width = ir.DoubleType(), _INDEX(1), _INDEX(1)
        if signature.args[4].ndim == 2:
            kind = ir.VectorType(kind, SUMMED_DIMENSIONS)
            leaf_width, row_width = (builder.extract_value(array.shape, 1) for array in (values, scores))
        rows = [builder.add(row, _INDEX(step)) for step in range(SUMMED_ROWS)]
        places = [_at(builder, scores, kind, builder.mul(each, row_width), at) for each in rows]
        sums = [cgutils.alloca_once_value(builder, builder.load(place, align=8)) for place in places]
        leaf = context.get_data_type(signature.args[2].dtype)
        word, in_strip = ir.IntType(leaf.width * SUMMED_ROWS), builder.urem(row, _INDEX(STRIP_ROWS))
        with cgutils.for_range(builder, builder.extract_value(trees.shape, 0)) as tree:
            start = builder.mul(_pair_member(builder, trees, tree.index, 1), leaf_width)
            # Loads are what limits this loop, so the rows' leaves come in one.
            packed = builder.load(
                _at(builder, leaves, word, builder.mul(tree.index, _INDEX(STRIP_ROWS)), in_strip), align=1
            )
            for step, total in enumerate(sums):
                own = builder.zext(builder.trunc(builder.lshr(packed, word(leaf.width * step)), leaf), _INDEX)
                value = builder.load(_at(builder, values, kind, start, at, builder.mul(own, leaf_width)), align=8)
                builder.store(builder.fadd(builder.load(total), value), total)
        for total, place in zip(sums, places, strict=True):
            builder.store(builder.load(total), place, align=8)

    return types.void(trees, values, leaves, types.uint64, scores, types.uint64), generate


def _unpacked(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """The arguments, with each array as a structure that has its `data` and `shape`."""
    return [
        context.make_array(kind)(context, builder, value) if isinstance(kind, types.Array) else value
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _at(builder: Any, array: Any, kind: Any, *offsets: Any) -> Any:
    """A pointer to a `kind` in the array's data, at the sum of the offsets."""
    pointer = array.data
    for offset in offsets:
        pointer = builder.gep(pointer, [offset])
    return builder.bitcast(pointer, kind.as_pointer())


def _pair_member(builder: Any, pairs: Any, index: Any, member: int) -> Any:
    return builder.load(_at(builder, pairs, _INDEX, index, index, _INDEX(member)))


def _repeated(builder: Any, value: Any, vector: Any) -> Any:
    single = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(single, single, ir.VectorType(ir.IntType(32), vector.count)(None))
