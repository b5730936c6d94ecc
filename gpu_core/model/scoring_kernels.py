"""The loops of prediction. They are serial and release the GIL, so that requests can be scored side by side.

All work on a block of rows through `bins`, uint8 [columns, rows], where every split is `bins[column] > bin`.
Indices are unsigned, which spares the check for negative ones and lets the loops over rows be vectorised.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.features.space import write_feature_bins
from gpu_core.jit import kernel, row_function
from gpu_core.model.ctr_tables import locate_keys
from gpu_core.model.vector_steps import STRIP_ROWS, SUMMED_DIMENSIONS, SUMMED_ROWS, add_leaf_values, find_strip_leaves

IndexTable = NDArray[np.uint64]
NodeTable = NDArray[np.uint32]

# A non-symmetric tree takes `_sweep_by_split` if a byte can number its nodes and the rows fill some SIMD vectors.
# Otherwise it takes `_descend_by_level`.
_MOST_SWEPT_SPLITS = 127
_FEWEST_SWEPT_ROWS = 64


class FlatFloats(NamedTuple):
    """The columns of `bins` that numeric features fill, as flat arrays."""

    columns: IndexTable  # [columns + 1, 4]: first border; column of `bins`; row of `x`; 1 if missing is largest
    offsets: NDArray[np.float64]  # [columns]
    borders: NDArray[np.float32]


class FlatCtrs(NamedTuple):
    """A stage's CTR tables as flat arrays, with the key steps of all its tensors one after another.

    A step without slots is direct: its keys are small, and are themselves positions in `key_bins`.
    """

    steps: IndexTable  # [steps + 1, 6]: first part, output, known key and slot; shift; 1 if it continues the last step
    parts: IndexTable  # [parts, 4]: radix; row of `codes`, or for a bit column of `bins`; that bit's bin; 1 if a bit
    outputs: IndexTable  # [outputs, 2]: column of `bins`; start in `key_bins`
    known: NDArray[np.uint64]
    slots: NDArray[np.uint32]
    key_bins: NDArray[np.uint8]  # for each output, the bin of every known key and then of an unseen one


class FlatObliviousTrees(NamedTuple):
    """A stage's oblivious trees as flat arrays."""

    trees: IndexTable  # [trees + 1, 2]: first split; first leaf
    splits: IndexTable  # [splits, 2]: column; bin. A tree's last split comes first.
    leaf_values: NDArray[np.float64]  # [leaves] or [leaves, dimensions], and then `SUMMED_DIMENSIONS` spare leaves


class FlatNonSymmetricTrees(NamedTuple):
    """A stage's non-symmetric trees as flat arrays.

    A tree of S splits has 2S + 1 nodes: node i is split i, and node S + l is leaf l. A parent comes before its
    children.
    """

    starts: NDArray[np.int64]  # [trees + 1]: each tree's first split. Tree t's first leaf is starts[t] + t.
    tests: NodeTable  # [splits, 2]: column of `bins`; bin
    children: NodeTable  # [splits, 2]: the node, within its tree, for false and for true
    leaf_values: NDArray[np.float64]  # [leaves, dimensions]


@kernel
def write_float_bins(floats: FlatFloats, x: NDArray[np.float64], bins: NDArray[np.uint8]) -> None:
    """Write the numeric features' columns of `bins`, from their `x` [features, rows]."""
    columns, offsets, borders = floats
    for each in range(len(offsets)):
        own = borders[columns[each, 0] : columns[each + 1, 0]]
        write_feature_bins(x[columns[each, 2]], offsets[each], columns[each, 3] != 0, own, bins[columns[each, 1]])


@kernel
def write_one_hot_bins(tests: IndexTable, codes: NDArray[np.uint32], bins: NDArray[np.uint8]) -> None:
    """For each test (column of `bins`, row of `codes`, code), write 1 where the code is equal and 0 elsewhere."""
    for test in range(len(tests)):
        column, source, code = tests[test, 0], tests[test, 1], np.uint32(tests[test, 2])
        for row in range(bins.shape[1]):
            bins[column, row] = codes[source, row] == code


@kernel
def write_ctr_bins(ctrs: FlatCtrs, codes: NDArray[np.uint32], bins: NDArray[np.uint8], keys: NDArray[Any]) -> None:
    """Write the CTR columns of `bins`, from its other columns and the category `codes` [features, rows].

    `keys` [rows] is room to work in, of an unsigned type that holds every key.
    """
    steps, parts, outputs, known, slots, key_bins = ctrs
    for step in range(len(steps) - 1):
        if not steps[step, 5]:
            for row in range(len(keys)):
                keys[row] = 0
        for part in range(steps[step, 0], steps[step + 1, 0]):
            radix, source, bin = parts[part, 0], parts[part, 1], np.uint8(parts[part, 2])
            if not parts[part, 3]:
                for row in range(len(keys)):
                    keys[row] = keys[row] * radix + codes[source, row]
            elif radix == 2:  # Adding is quicker than multiplying.
                for row in range(len(keys)):
                    keys[row] += keys[row] + np.uint64(bins[source, row] > bin)
            else:
                for row in range(len(keys)):
                    keys[row] = keys[row] * radix + np.uint64(bins[source, row] > bin)
        if steps[step, 3] < steps[step + 1, 3]:
            step_known = known[steps[step, 2] : steps[step + 1, 2]]
            locate_keys(keys, step_known, slots[steps[step, 3] : steps[step + 1, 3]], np.int64(steps[step, 4]))  # type: ignore[arg-type]
        for output in range(steps[step, 1], steps[step + 1, 1]):
            column, start = outputs[output, 0], outputs[output, 1]
            for row in range(len(keys)):
                bins[column, row] = key_bins[start + keys[row]]


@kernel
def write_leaves(flat: FlatObliviousTrees, bins: NDArray[np.uint8], leaves: NDArray[np.uint16]) -> None:
    """Write each row's leaf in each tree to `leaves` [trees, strips, `STRIP_ROWS`].

    `bins` must have `STRIP_ROWS` spare bytes after its last column.
    """
    trees, splits, _ = flat
    for tree in range(len(leaves)):
        for strip in range(leaves.shape[1]):
            find_strip_leaves(splits, trees[tree, 0], trees[tree + 1, 0], bins, strip * STRIP_ROWS, leaves[tree, strip])


@kernel
def add_oblivious_values(
    flat: FlatObliviousTrees, bins: NDArray[np.uint8], leaves: NDArray[Any], scores: NDArray[np.float64]
) -> None:
    """Add each oblivious tree's leaf value to `scores` [rows] or [rows, dimensions], in tree order.

    `scores` is padded to multiples of `SUMMED_ROWS` and `SUMMED_DIMENSIONS`, and `bins` as for `write_leaves`.
    `leaves` [trees at once, `STRIP_ROWS`] is room to work in, of an unsigned type that holds every leaf's number.
    """
    trees, splits, leaf_values = flat
    dimensions = scores.size // len(scores)
    for first in range(0, len(trees) - 1, len(leaves)):
        group = trees[first : min(first + len(leaves), len(trees) - 1)]
        for strip in range(0, len(scores), STRIP_ROWS):
            for tree in range(len(group)):
                find_strip_leaves(splits, group[tree, 0], trees[first + tree + 1, 0], bins, strip, leaves[tree])
                if dimensions > 1:  # The padding's own leaves are arbitrary, and each would miss the cache.
                    for spare in range(bins.shape[1] - strip, min(len(scores) - strip, STRIP_ROWS)):
                        leaves[tree, spare] = leaves[tree, 0]
            for row in range(strip, min(strip + STRIP_ROWS, len(scores)), SUMMED_ROWS):
                for dimension in range(0, dimensions, SUMMED_DIMENSIONS):
                    add_leaf_values(group, leaf_values, leaves, row, scores, dimension)


@kernel
def children_of(divided: NDArray[np.int64]) -> NodeTable:
    """[splits, 2]: the node that follows each split of `Tree.divided` when it is false, and when it is true."""
    count = len(divided)
    children, above = np.empty((count, 2), np.uint32), np.arange(count, 2 * count + 1)
    # Undoing the splits from the last, `above` is the node that each leaf so far grows into.
    for split in range(count - 1, -1, -1):
        children[split, 0], children[split, 1] = above[divided[split]], above[split + 1]
        above[divided[split]] = split
    return children


@row_function
def _descend_by_level(
    tests: NodeTable,
    children: NodeTable,
    bins: NDArray[np.uint8],
    nodes: NodeTable,
    rows: NodeTable,
    leaves: NodeTable,
) -> None:
    """Write each row's leaf. All rows go down a level at a time, so that none waits for its own memory loads.

    Rows that have reached a leaf drop out.
    """
    inner = np.uint64(len(tests))
    for row in range(len(leaves)):
        nodes[row], rows[row], leaves[row] = 0, row, 0
    count = np.uint64(len(leaves) if inner else 0)
    while count:
        kept = np.uint64(0)
        for i in range(count):
            node, place = nodes[i], rows[i]
            child = children[node, np.uint64(bins[tests[node, 0], place] > tests[node, 1])]
            nodes[kept], rows[kept], leaves[place] = child, place, child - inner
            kept += np.uint64(child < inner)
        count = kept


@row_function
def _sweep_by_split(
    tests: NodeTable, children: NodeTable, bins: NDArray[np.uint8], nodes: NDArray[np.uint8], leaves: NodeTable
) -> None:
    """Write each row's leaf. Each split in turn looks at all rows, and moves on those that have reached it."""
    nodes[:] = 0
    for split in range(len(tests)):
        column, bin, own = bins[tests[split, 0]], np.uint8(tests[split, 1]), np.uint8(split)
        false, true = np.uint8(children[split, 0]), np.uint8(children[split, 1])
        for row in range(len(nodes)):
            node, child = nodes[row], true if column[row] > bin else false
            nodes[row] = child if node == own else node
    for row in range(len(nodes)):
        leaves[row] = nodes[row] - len(tests)


@kernel
def add_non_symmetric_values(flat: FlatNonSymmetricTrees, bins: NDArray[np.uint8], scores: NDArray[np.float64]) -> None:
    """Add each non-symmetric tree's leaf value to `scores` [rows, dimensions], in tree order."""
    starts, tests, children, leaf_values = flat
    work = np.empty((3, len(scores)), np.uint32)
    nodes, rows, leaves, swept = work[0], work[1], work[2], np.empty(len(scores), np.uint8)
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        if end - first <= _MOST_SWEPT_SPLITS and len(scores) >= _FEWEST_SWEPT_ROWS:
            _sweep_by_split(tests[first:end], children[first:end], bins, swept, leaves)
        else:
            _descend_by_level(tests[first:end], children[first:end], bins, nodes, rows, leaves)
        values = leaf_values[first + tree :]
        for dimension in range(scores.shape[1]):
            for row in range(len(scores)):
                scores[row, dimension] += values[leaves[row], dimension]
