"""Groups of rows, such as the results of one query. Their rows are brought together once, and then move as one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.data.cells import LARGEST, as_floats, blanks, cell_problems, decoded
from gpu_core.data.permutations import block_permutations, shuffled
from gpu_core.data.roles import Roles
from gpu_core.data.table import Rows
from gpu_core.errors import Problem

Longs = NDArray[np.int64]


class Pairs(NamedTuple):
    """Each winner should rank above its loser. Both are numbers of rows."""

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
        """The groups of a run of rows that divides none."""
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


def group_numbers(ids: pa.ChunkedArray) -> Longs:
    """A number for each row's group, counting up as they first appear."""
    encoded = pc.dictionary_encode(decoded(ids).combine_chunks(), null_encoding="encode")
    return np.asarray(encoded.indices).astype(np.int64)


def gathering_order(ids: pa.ChunkedArray) -> Longs:
    """The order that makes each group's rows adjacent. Groups stand as their last rows did."""
    numbers = group_numbers(ids)
    last_rows = np.zeros(numbers.max(initial=0) + 1, np.int64)
    np.maximum.at(last_rows, numbers, np.arange(len(numbers)))
    return np.argsort(last_rows[numbers], kind="stable")


def gathered(rows: Rows, group_id: str | None) -> Rows:
    return rows if group_id is None else rows.take(gathering_order(rows.column(group_id)))


def group_starts(ids: pa.ChunkedArray) -> Longs:
    """For rows that have been gathered."""
    return np.flatnonzero(np.diff(group_numbers(ids), prepend=-1, append=-1))


def read_groups(rows: Rows, roles: Roles, pairs: Pairs | None = None) -> Groups:
    """The groups of gathered rows. `pairs` are by the numbers of the rows in their table."""
    assert roles.group_id is not None
    starts = group_starts(rows.column(roles.group_id))
    weight = np.ones(len(rows)) if roles.group_weight is None else as_floats(rows.column(roles.group_weight))
    return Groups(starts, weight[starts[:-1]], pairs and pairs.among(rows.numbers()), len(rows) if pairs else 0)


def shuffled_groups(rows: Rows, roles: Roles, seed: int) -> Longs:
    """An order for gathered rows that keeps them so."""
    groups = read_groups(rows, roles)
    return groups.rows_in(shuffled(len(groups.weight), seed))


def group_problems(rows: Rows, roles: Roles, where: str = "") -> Iterator[Problem]:
    if roles.group_id is None:
        return
    ids = rows.column(roles.group_id)
    yield from cell_problems(rows, roles.group_id, blanks(ids), "every row needs a group", where)
    if roles.group_weight is None:
        return
    weight, numbers = as_floats(rows.column(roles.group_weight)), group_numbers(ids)
    bad, rule = ~((weight >= 0) & (weight <= LARGEST)), f"a group's weight must be from 0 to {LARGEST:g}"
    if not bad.any():
        first_rows = np.unique(numbers, return_index=True)[1]
        bad, rule = weight != weight[first_rows[numbers]], "all rows of a group must have the weight of its first"
    yield from cell_problems(rows, roles.group_weight, bad, rule, where)
