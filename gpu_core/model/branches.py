"""The nodes of non-symmetric trees, and the loops that take rows through them, as in `scoring_kernels`.

A tree of S splits has 2S + 1 nodes: node i is split i, and node S + l is leaf l. A parent comes before its children.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.jit import kernel, row_function

Table = NDArray[np.uint32]

# A tree is swept if a byte can number its nodes and the rows fill some vectors. Otherwise it is walked.
_MOST_SWEPT_SPLITS = 127
_FEWEST_SWEPT_ROWS = 64


class FlatBranches(NamedTuple):
    starts: NDArray[np.int64]  # [trees + 1]: each tree's first split. Tree t's first leaf is starts[t] + t.
    tests: Table  # [splits, 2]: column of `bins`; bin
    children: Table  # [splits, 2]: the node, within its tree, for false and for true
    leaf_values: NDArray[np.float64]  # [leaves, dimensions]


@kernel
def children_of(divided: NDArray[np.int64]) -> Table:
    """[splits, 2]: the node that follows each split of `Tree.divided` when it is false, and when it is true."""
    count = len(divided)
    children, above = np.empty((count, 2), np.uint32), np.arange(count, 2 * count + 1)
    # Undoing the splits from the last, `above` is the node that each leaf so far grows into.
    for split in range(count - 1, -1, -1):
        children[split, 0], children[split, 1] = above[divided[split]], above[split + 1]
        above[divided[split]] = split
    return children


@row_function
def _descend(tests: Table, children: Table, bins: NDArray[np.uint8], nodes: Table, rows: Table, leaves: Table) -> None:
    """All rows go down a level at a time, so that none waits for its own loads. Those in a leaf drop out."""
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
def _sweep(tests: Table, children: Table, bins: NDArray[np.uint8], nodes: NDArray[np.uint8], leaves: Table) -> None:
    """Each split in turn looks at all rows, and moves on those that have reached it."""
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
def add_branch_values(flat: FlatBranches, bins: NDArray[np.uint8], scores: NDArray[np.float64]) -> None:
    """Add each tree's leaf to `scores` [rows, dimensions], in tree order."""
    starts, tests, children, leaf_values = flat
    work = np.empty((3, len(scores)), np.uint32)
    nodes, rows, leaves, swept = work[0], work[1], work[2], np.empty(len(scores), np.uint8)
    for tree in range(len(starts) - 1):
        first, end = starts[tree], starts[tree + 1]
        if end - first <= _MOST_SWEPT_SPLITS and len(scores) >= _FEWEST_SWEPT_ROWS:
            _sweep(tests[first:end], children[first:end], bins, swept, leaves)
        else:
            _descend(tests[first:end], children[first:end], bins, nodes, rows, leaves)
        values = leaf_values[first + tree :]
        for dimension in range(scores.shape[1]):
            for row in range(len(scores)):
                scores[row, dimension] += values[leaves[row], dimension]
