"""Groups of rows, such as the results of one query, and the pairs within them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.fixed_point import exact_sum
from gpu_core.randomness import Purpose, block_permutations, random_words, stream_key


class Pairs(NamedTuple):
    """Pairs of row numbers, in each of which the winner should rank above the loser."""

    winners: Longs
    losers: Longs
    weight: NDArray[np.float64]

    def among(self, rows: Longs) -> "Pairs":
        """The pairs within these rows, by their positions there."""
        positions = np.full(max(rows.max(initial=0), self.winners.max(initial=0), self.losers.max(initial=0)) + 1, -1)
        positions[rows] = np.arange(len(rows))
        winners, losers = positions[self.winners], positions[self.losers]
        kept = (winners >= 0) & (losers >= 0)
        return Pairs(winners[kept], losers[kept], self.weight[kept])


@dataclass(frozen=True, eq=False)
class Groups:
    """The groups of a table in which each group's rows are adjacent."""

    starts: Longs  # [groups + 1]: each group's first row, then the number of rows
    weight: NDArray[np.float64]  # [groups]
    # The pairs that were given, by their own weights. The rows from `paired_count` on were given none.
    pairs: Pairs | None = None
    paired_count: int = 0

    @cached_property
    def sizes(self) -> Longs:
        return np.diff(self.starts)

    @cached_property
    def of_row(self) -> Longs:
        """[rows]: each row's group."""
        return np.repeat(np.arange(len(self.weight)), self.sizes)

    def boundary(self, row: int) -> int:
        """The first row from this one on that starts a group, or the end."""
        return int(self.starts[self.starts.searchsorted(row)])

    def rows_in(self, order: NDArray[np.integer]) -> Longs:
        """The rows of these groups, one group after another."""
        sizes = self.sizes[order]
        rows: Longs = np.repeat(self.starts[order] - (np.cumsum(sizes) - sizes), sizes) + np.arange(sizes.sum())
        return rows

    def ends_in(self, order: NDArray[np.integer]) -> list[int]:
        """The positions at which groups end in an order of their rows."""
        return [int(end) + 1 for end in np.flatnonzero(np.diff(self.of_row[order], append=-1))]

    def permutations(self, count: int, block: int, seed: int) -> NDArray[np.uint32]:
        """As `block_permutations`, with blocks of whole groups that have about so many rows."""
        groups_in_block = -(-block * len(self.weight) // int(self.starts[-1]))
        orders = block_permutations(len(self.weight), count, groups_in_block, seed)
        return np.array([self.rows_in(order) for order in orders], np.uint32)

    def part(self, rows: slice) -> "Groups":
        """The groups of a range of rows, which must not cut through a group."""
        low, high, _ = rows.indices(int(self.starts[-1]))
        first, end = self.starts.searchsorted([low, high])
        paired_count = max(0, min(high, self.paired_count) - low)
        pairs = self.pairs.among(np.arange(low, high)) if self.pairs and paired_count else None
        return Groups(self.starts[first : end + 1] - low, self.weight[first:end], pairs, paired_count)

    def followed_by(self, later: "Groups") -> "Groups":
        shift = int(self.starts[-1])
        starts, weight = np.append(self.starts, later.starts[1:] + shift), np.append(self.weight, later.weight)
        if self.pairs is None or later.pairs is None:
            return replace(self, starts=starts, weight=weight)
        moved = later.pairs.winners + shift, later.pairs.losers + shift, later.pairs.weight
        pairs = Pairs._make(map(np.append, self.pairs, moved))
        return Groups(starts, weight, pairs, shift + later.paired_count)


class Partners(NamedTuple):
    """Which rows each row is paired with, in memory that grows only with the rows and the given pairs.

    Without given pairs, a row beats every row of its group that has a lower target. Listing each group by target makes
    those one stretch of the list, and the rows that beat it another, so a group's n^2 pairs take n entries:

        targets   1 0 2 0 1      list   1 3 0 4 2      row 0 beats list[0:2] and loses to list[4:5]
    """

    ranges: Longs  # [rows, 4]: where the row's losers start and end in the list, then where its winners do
    positions: NDArray[np.int32]  # the list: a row's position in its group
    weight: Floats  # of the pair with each entry, times its group's

    def total_weight(self) -> float:
        """The total weight of the pairs that these rows win."""
        starts, ends = (np.bincount(bounds, minlength=len(self.weight) + 1) for bounds in self.ranges[:, :2].T)
        return exact_sum(np.cumsum(starts - ends)[:-1] * self.weight)

    def of_rows(self, rows: slice) -> "Partners":
        return self._replace(ranges=self.ranges[rows])

    def cut_to(self, runs: Sequence[range]) -> "Partners":
        """The partners of some ranges of whole groups, with only the stretches of the list that they point into."""
        ranges, entries = [self.ranges[:0]], [np.empty(0, np.int64)]
        for own in (self.ranges[run.start : run.stop] for run in runs):
            if len(own):
                ranges.append(own - own.min() + sum(map(len, entries)))
                entries.append(np.arange(own.min(), own.max()))
        kept = np.concatenate(entries)
        return Partners(np.concatenate(ranges), self.positions[kept], self.weight[kept])


NO_PARTNERS = Partners(np.zeros((0, 4), np.int64), np.zeros(0, np.int32), np.zeros(0))


def find_partners(groups: Groups, target: Floats, most_pairs: int | None = None) -> Partners:
    """Pair the rows by the given pairs, or else by their targets, with at most `most_pairs` of those in a group."""
    partners = _from_targets(groups, target)
    if most_pairs is not None:
        partners = _from_pairs(groups, _sample_pairs(groups, partners, most_pairs))
    if groups.pairs is None:
        return partners
    given = _from_pairs(groups, groups.pairs)
    given.ranges[groups.paired_count :] = partners.ranges[groups.paired_count :] + len(given.positions)
    if groups.paired_count == len(target):
        return given
    positions = np.concatenate([given.positions, partners.positions])
    return Partners(given.ranges, positions, np.concatenate([given.weight, partners.weight]))


def _from_targets(groups: Groups, target: Floats) -> Partners:
    group = groups.of_row
    order = np.lexsort((target, group))
    changes = np.append(True, (np.diff(target[order]) != 0) | (np.diff(group) != 0))
    ties, tie = np.append(np.flatnonzero(changes), len(target)), np.cumsum(changes) - 1
    ranges = np.empty((len(target), 4), np.int64)
    ranges[order] = np.column_stack([groups.starts[group], ties[tie], ties[tie + 1], groups.starts[group + 1]])
    return Partners(ranges, (order - groups.starts[group]).astype(np.int32), groups.weight[group])


def _sample_pairs(groups: Groups, partners: Partners, most_pairs: int) -> Pairs:
    """Draw at most `most_pairs` of each group: number its pairs, and draw one from each equal stretch."""
    before = np.append(0, np.cumsum(partners.ranges[:, 1] - partners.ranges[:, 0]))
    totals = np.diff(before[groups.starts])
    counts = np.minimum(totals, most_pairs)
    group = np.repeat(np.arange(len(counts)), counts)
    stretch = np.arange(len(group)) - (np.cumsum(counts) - counts)[group]
    length, longer = np.divmod(totals[group], counts[group])
    words = (random_words(stream_key(0, Purpose.SHUFFLE, most_pairs), len(group)) >> 1).astype(np.int64)
    drawn = before[groups.starts[group]] + stretch * length + np.minimum(stretch, longer)
    drawn += words % (length + (stretch < longer))
    winners = before.searchsorted(drawn, "right") - 1
    losers = groups.starts[group] + partners.positions[partners.ranges[winners, 0] + drawn - before[winners]]
    return Pairs(winners, losers, np.ones(len(group)))


def _from_pairs(groups: Groups, pairs: Pairs) -> Partners:
    sides = np.concatenate([2 * pairs.winners, 2 * pairs.losers + 1])
    others, weight = np.concatenate([pairs.losers, pairs.winners]), np.tile(pairs.weight, 2)
    order = np.lexsort((weight, others, sides))  # so that the order of the given pairs changes no sum
    bounds = sides[order].searchsorted(np.arange(2 * len(groups.of_row) + 1))
    group = groups.of_row[others[order]]
    ranges = np.column_stack([bounds[:-1:2], bounds[1::2], bounds[1::2], bounds[2::2]])
    return Partners(
        ranges, (others[order] - groups.starts[group]).astype(np.int32), weight[order] * groups.weight[group]
    )
