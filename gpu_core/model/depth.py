"""How deep a non-symmetric tree is."""

from collections.abc import Sequence


def tree_depth(divided: Sequence[int]) -> int:
    """The most splits above any leaf of `Tree.divided`."""
    depths = [0]
    for leaf in divided:
        depths[leaf] += 1
        depths.append(depths[leaf])
    return max(depths)
