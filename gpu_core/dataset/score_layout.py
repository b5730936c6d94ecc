"""Where each score set lies in a shard's arrays, for Plain and for Ordered boosting.

Plain boosting has a score set over all learn rows for each permutation. Ordered boosting replaces each one that trees
are searched on by folds. A fold is fitted to a body, the permutation's first rows, and also scores the tail after it,
whose targets it has therefore never seen:

    fold 0   B T
    fold 1   B B T T
    fold 2   B B B B T T T T

In both, the last score set goes on over the eval rows, which follow the model's leaves.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.raw_scores import Span


class Root(NamedTuple):
    """Rows that start a tree as one node: a whole score set, or a fold's body or tail."""

    span: Span
    first_position: int  # in the permutation
    bootstrapped: bool


@dataclass(frozen=True)
class ScoreLayout:
    """The span of each score set, and the nodes that a tree starts from.

    Targets, weights and leaves are in row order. Folds have copies of them in permuted order, which follow.
    """

    spans: list[Span]
    roots: list[list[Root]]  # for each permutation that trees are searched on
    permuted_leaves: list[int]  # for each permutation with folds, where that copy of its leaves starts
    entries: int  # in all the score sets together

    @property
    def most_searched(self) -> int:
        """The most entries that a tree is searched on. Folds end with a group, so permutations differ in this."""
        return max(sum(root.span.length for root in roots) for roots in self.roots)


def model_leaves(values: NDArray[np.float64], averaged: bool) -> NDArray[np.float64]:
    """The leaf values that the model gets, from those of all score sets: the last one's, or their mean.

    Each has boosted the same trees apart, so their mean is an ensemble at no cost.
    """
    total: NDArray[np.float64] = values[0 if averaged else -1].copy()
    if averaged and len(values) > 1:
        for each in range(1, len(values)):  # in an order that no machine changes
            total += values[each]
        total /= len(values)
    return total


def plain_layout(learn_count: int, row_count: int, permutations: int) -> ScoreLayout:
    """Lay out a score set for each permutation."""
    spans = [Span(p * learn_count, 0, p * row_count, learn_count, learn_count) for p in range(permutations)]
    roots = [[Root(span, 0, bootstrapped=True)] for span in spans[: max(1, permutations - 1)]]
    spans[-1] = spans[-1]._replace(length=row_count)
    return ScoreLayout(spans, roots, [], spans[-1].score_start + row_count)


def ordered_layout(
    learn_count: int, row_count: int, permutations: int, multiplier: float, group_ends: Sequence[Sequence[int]] = ()
) -> ScoreLayout:
    """Lay out the folds of each permutation that trees are searched on, and then one score set of all rows.

    With groups, `group_ends` has the positions at which each permutation may be cut.
    """
    by_permutation = [
        ordered_folds(learn_count, multiplier, group_ends[p] if group_ends else None)
        for p in range(max(1, permutations - 1))
    ]
    spans, roots, permuted_leaves, entries = [], list[list[Root]](), [], 0
    for permutation, own in enumerate(by_permutation):
        row_start = row_count + permutation * learn_count
        permuted_leaves.append(permutations * row_count + permutation * learn_count)
        roots.append([])
        # Folds with no tail add nothing to a score. They pad all permutations to the same number of folds.
        for body, end in [(own[0][0], own[0][0])] * (max(map(len, by_permutation)) - len(own)) + own:
            spans.append(Span(entries, row_start, permuted_leaves[-1], body, end))
            roots[-1].append(Root(Span(entries, row_start, 0, 0, body), 0, bootstrapped=False))
            roots[-1].append(Root(Span(entries + body, row_start + body, 0, 0, end - body), body, bootstrapped=True))
            entries += end
    spans.append(Span(entries, 0, (permutations - 1) * row_count, learn_count, row_count))
    return ScoreLayout(spans, roots, permuted_leaves, entries + row_count)


def ordered_folds(learn_count: int, multiplier: float, ends: Sequence[int] | None = None) -> list[tuple[int, int]]:
    """Where each fold's body and tail end."""
    allowed = range(learn_count + 1) if ends is None else ends
    cuts = [allowed[bisect_left(allowed, min(100, learn_count // 50) if learn_count > 500 else 1)]]
    while len(cuts) == 1 or cuts[-1] < learn_count:
        cuts.append(allowed[bisect_left(allowed, min(learn_count, math.ceil(cuts[-1] * multiplier)))])
    return list(pairwise(cuts))
