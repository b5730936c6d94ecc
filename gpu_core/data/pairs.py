"""Reads a table of pairs: the columns `winner`, `loser` and, if they are weighted, `weight`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.data.cells import LARGEST, as_floats, cell_problems, decoded
from gpu_core.data.groups import Longs, Pairs, group_numbers
from gpu_core.data.roles import Roles
from gpu_core.data.table import Rows, Table, kind_of
from gpu_core.errors import InvalidInput, Problem

_WHERE = " of the pairs"


def read_pairs(pairs: Table, rows: Rows, roles: Roles) -> Pairs:
    """A row is named by its value in the id column if there is one, and else by its number from 0, as in CatBoost."""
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
