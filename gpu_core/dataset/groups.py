"""Reading groups and pairs from a table. A group's rows are brought together once, and then move as one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.arrays import Longs
from gpu_core.dataset.roles import Roles
from gpu_core.errors import InvalidInput, Problem
from gpu_core.objectives.groups import Groups, Pairs
from gpu_core.randomness import shuffled
from gpu_core.tables.rows import LARGEST, Mask, Rows, Table, as_floats, blanks, cell_problems, decoded, kind_of

CellRule = tuple[str, Mask, str]  # a column, the rows that break the rule, and the rule in words

_WHERE = " of the pairs"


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
    """The rows with each group's adjacent."""
    return rows if group_id is None else rows.take(gathering_order(rows.column(group_id)))


def group_starts(ids: pa.ChunkedArray) -> Longs:
    """Where each group of gathered rows starts, and where the last ends."""
    return np.flatnonzero(np.diff(group_numbers(ids), prepend=-1, append=-1))


def read_groups(rows: Rows, roles: Roles, pairs: Pairs | None = None) -> Groups:
    """The groups of gathered rows. `pairs` are by the numbers of the rows in their table."""
    assert roles.group_id is not None
    starts = group_starts(rows.column(roles.group_id))
    weight = np.ones(len(rows)) if roles.group_weight is None else as_floats(rows.column(roles.group_weight))
    return Groups(starts, weight[starts[:-1]], pairs and pairs.among(rows.numbers()), len(rows) if pairs else 0)


def shuffled_groups(rows: Rows, roles: Roles, seed: int) -> Longs:
    """An order of gathered rows that shuffles whole groups."""
    groups = read_groups(rows, roles)
    return groups.rows_in(shuffled(len(groups.weight), seed))


def group_problems(rows: Rows, roles: Roles, where: str = "") -> Iterator[Problem]:
    """What is wrong with the group ids and group weights."""
    for name, bad, rule in group_rules(rows, roles):
        yield from cell_problems(rows, name, bad, rule, where)


def group_rules(rows: Rows, roles: Roles) -> Iterator[CellRule]:
    """The rules for group ids and group weights."""
    if roles.group_id is None:
        return
    ids = rows.column(roles.group_id)
    yield roles.group_id, blanks(ids), "every row needs a group"
    if roles.group_weight is None:
        return
    weight, numbers = as_floats(rows.column(roles.group_weight)), group_numbers(ids)
    bad, rule = ~((weight >= 0) & (weight <= LARGEST)), f"a group's weight must be from 0 to {LARGEST:g}"
    yield roles.group_weight, bad, rule
    _, first_rows, groups = np.unique(numbers[~bad], return_index=True, return_inverse=True)
    differs = np.zeros(len(rows), np.bool_)
    differs[~bad] = weight[~bad] != weight[~bad][first_rows[groups]]
    yield roles.group_weight, differs, "all rows of a group must have the weight of its first"


def read_pairs(pairs: Table, rows: Rows, roles: Roles) -> Pairs:
    """Read and check a table of winners, losers and any weights.

    A row is named by its value in the id column if there is one, and else by its number from 0, as in CatBoost.
    """
    assert roles.group_id is not None
    names = pairs.schema.names
    if sorted(names) not in (["loser", "winner"], ["loser", "weight", "winner"]):
        raise _refusal(
            Problem(f"The pairs need the columns winner and loser, and may have weight, not {names!r:.300}.")
        )
    if "weight" in names and kind_of(pairs.schema.field("weight").type) != "numeric":
        raise _refusal(Problem("The weight of the pairs must be numeric.", column="weight"))
    listed = Rows(pairs)
    winners, losers = (_positions(listed, name, rows, roles.id_column) for name in ("winner", "loser"))
    groups = group_numbers(rows.column(roles.group_id))
    weight = as_floats(pairs.column("weight")) if "weight" in names else np.ones(len(listed))
    rules = [
        ("loser", groups[winners] != groups[losers], "it must be in its winner's group"),
        ("loser", winners == losers, "a row cannot lose to itself"),
        ("weight", ~((weight >= 0) & (weight <= LARGEST)), f"a weight must be from 0 to {LARGEST:g}"),
    ]
    if problems := [problem for rule in rules for problem in cell_problems(listed, *rule, _WHERE)]:
        raise _refusal(*problems)
    return Pairs(rows.numbers()[winners], rows.numbers()[losers], weight)


def _positions(listed: Rows, name: str, rows: Rows, id_column: str | None) -> Longs:
    """Where among `rows` each row that a column of the pairs names stands."""
    if id_column is None:
        known, rule = pa.chunked_array([rows.numbers()]), "it must be the number, from 0, of a row with a target"
    else:
        known, rule = decoded(rows.column(id_column)), f"it must be the {id_column!r} of a row with a target"
        if len(pc.unique(known)) < len(known):
            raise _refusal(Problem(f"Pairs name rows by {id_column!r}, so no two may share one.", column=id_column))
    # As text, since one file may have typed as numbers the ids that the other has as words.
    found = pc.index_in(decoded(listed.column(name)).cast(pa.large_string()), known.cast(pa.large_string()))
    if problems := cell_problems(listed, name, np.asarray(found.is_null(), np.bool_), rule, _WHERE):
        raise _refusal(*problems)
    return np.asarray(found).astype(np.int64)


def _refusal(*problems: Problem) -> InvalidInput:
    return InvalidInput(*(replace(problem, field="pairs_dataset") for problem in problems))
