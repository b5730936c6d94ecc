"""Where each cursor lies in a shard's arrays, for Plain and for Ordered boosting.

Plain boosting has a cursor over all learn rows for each permutation. Ordered boosting replaces each one that trees
are searched on by folds. A fold is fitted to a body, the permutation's first rows, and also scores the tail after it,
whose targets it has therefore never seen:

    fold 0   B T
    fold 1   B B T T
    fold 2   B B B B T T T T

In both, the last cursor gives the model's leaves, and also runs over the eval rows.
"""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from gpu_core.backends.interface import Span


class Root(NamedTuple):
    """Rows that start a tree as one node: a whole cursor, or a fold's body or tail."""

    span: Span
    first_position: int  # in the permutation
    bootstrapped: bool


@dataclass(frozen=True)
class CursorLayout:
    """Targets, weights and leaves are in row order. Folds have copies of them in permuted order, which follow."""

    spans: list[Span]
    roots: list[list[Root]]  # for each permutation that trees are searched on
    permuted_leaves: list[int]  # for each permutation with folds, where that copy of its leaves starts
    entries: int  # in all the cursors together


def plain_layout(learn_count: int, row_count: int, permutations: int) -> CursorLayout:
    spans = [Span(p * learn_count, 0, p * row_count, learn_count, learn_count) for p in range(permutations)]
    roots = [[Root(span, 0, bootstrapped=True)] for span in spans[: max(1, permutations - 1)]]
    spans[-1] = spans[-1]._replace(length=row_count)
    return CursorLayout(spans, roots, [], spans[-1].score_start + row_count)


def ordered_layout(learn_count: int, row_count: int, permutations: int, multiplier: float) -> CursorLayout:
    spans, roots, permuted_leaves, entries = [], list[list[Root]](), [], 0
    for permutation in range(max(1, permutations - 1)):
        row_start = row_count + permutation * learn_count
        permuted_leaves.append(permutations * row_count + permutation * learn_count)
        roots.append([])
        for body, end in folds(learn_count, multiplier):
            spans.append(Span(entries, row_start, permuted_leaves[-1], body, end))
            roots[-1].append(Root(Span(entries, row_start, 0, 0, body), 0, bootstrapped=False))
            roots[-1].append(Root(Span(entries + body, row_start + body, 0, 0, end - body), body, bootstrapped=True))
            entries += end
    spans.append(Span(entries, 0, (permutations - 1) * row_count, learn_count, row_count))
    return CursorLayout(spans, roots, permuted_leaves, entries + row_count)


def folds(learn_count: int, multiplier: float) -> list[tuple[int, int]]:
    """Where each fold's body and tail end."""
    cuts = [min(100, learn_count // 50) if learn_count > 500 else 1]
    while len(cuts) == 1 or cuts[-1] < learn_count:
        cuts.append(min(learn_count, math.ceil(cuts[-1] * multiplier)))
    return list(pairwise(cuts))
