"""Reading the targets, weights and groups of the rows that a trained model is evaluated on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.dataset.groups import group_numbers, group_problems
from gpu_core.dataset.roles import Roles
from gpu_core.dataset.task import count_labels, describe_counts, encode_target
from gpu_core.errors import InvalidInput, Problem
from gpu_core.features.raw_values import read_numbers
from gpu_core.model.ensemble import UNNAMED_TARGET, Ensemble
from gpu_core.suggestions import suggest
from gpu_core.tables.rows import LARGEST, Rows, Table, blanks, cell_problems, kind_of

_TARGET_RANGES = {"probability": (0.0, 1.0), "multilabel": (0.0, 1.0), "log_value": (0.0, LARGEST)}
_KINDS_BY_ROLE = {"group_id": ("numeric", "categorical", "datetime"), "group_weight": ("numeric",)}

_BATCH_CELLS = 1 << 22


class BatchedTable(Table, Protocol):
    """A `pyarrow.Table`, or a lazy reader that looks like one."""

    def to_batches(self, max_chunksize: int, /) -> Iterable[pa.RecordBatch]: ...


@dataclass(frozen=True, eq=False)
class LabelledRows:
    """The rows of a table that have a usable label, with their targets, weights and groups."""

    rows: NDArray[np.int64]  # where they stand in the table, from 0
    target: NDArray[np.float64]  # [rows], or with several [targets, rows]; a class is its number
    weight: NDArray[np.float64]  # the row's own times its group's
    warnings: tuple[str, ...]
    groups: NDArray[np.int64] | None  # a number for each row's group
    group_weight: NDArray[np.float64]  # [rows]: the weight of each row's group

    def require_rows(self, model: Ensemble) -> None:
        """Raise `InvalidInput` unless some row has a weight above 0."""
        if not self.weight.any():
            lack = "a weight above 0" if len(self.rows) else f"a usable value of the target {model.target!r}"
            raise InvalidInput(Problem(" ".join((f"No row has {lack}.", *self.warnings)), column=model.targets[0]))


def read_labelled(
    model: Ensemble,
    table: Table,
    weight: str | None = None,
    among: NDArray[np.int64] | None = None,
    group_weight: str | None = None,
) -> LabelledRows:
    """Find the rows of `table`, or of those numbered in `among`, that the model can be evaluated on.

    Rows whose label is blank, or is no class of the model, are left out and counted in a warning. There may be none
    left. As in training, a row weighs its `weight` times its `group_weight`, and a group weighs the latter alone.
    """
    require_target(model)
    for name in model.targets:
        _require_column(table, name, "target")
    offered = Rows(table, among)
    blank = np.any([blanks(offered.column(name)) for name in model.targets], axis=0)
    rows, warnings = offered.take(np.flatnonzero(~blank)), []
    if blank.any():
        names = " or ".join(map(repr, model.targets))
        warnings.append(f"The target {names} is blank in {blank.sum()} of {len(blank)} rows, which are left out.")
    if model.labels is None or not len(rows):
        targets = [
            _bounded(rows, name, *_TARGET_RANGES.get(model.output, (-LARGEST, LARGEST))) for name in model.targets
        ]
        target = targets[0] if len(targets) == 1 else np.stack(targets)
    else:
        labels = rows.column(model.targets[0])
        target = encode_target(labels, model.labels)
        if len(unknown := np.flatnonzero(target < 0)):
            warnings.append(
                f"In {len(unknown)} of {len(blank)} rows, which are left out, {model.target!r} has a label that the "
                f"model does not know: {describe_counts(count_labels(labels.take(unknown)))}."
            )
            rows, target = rows.take(np.flatnonzero(target >= 0)), target[target >= 0]
    of_row = _weights(rows, None if weight == group_weight else weight, "weight")  # A column counts once.
    of_group = _weights(rows, group_weight, "group_weight")
    groups = _groups(model, rows, group_weight)
    return LabelledRows(rows.numbers(), target, of_row * of_group, tuple(warnings), groups, of_group)


def require_target(model: Ensemble) -> None:
    """Raise `InvalidInput` if the model was imported without its target's name."""
    if model.target == UNNAMED_TARGET:
        message = "A CatBoost file does not name its target. Import the model again, with that column as `target`."
        raise InvalidInput(Problem(message, "target"))


def require_group_id(model: Ensemble) -> None:
    """Raise `InvalidInput` if the model is a ranker that was imported without its column of groups."""
    if model.output == "rank" and model.group_id is None:
        message = "A CatBoost file does not name a ranker's groups. Import it again, with that column as `group_id`."
        raise InvalidInput(Problem(message, "group_id"))


def training_group_weight(model: Ensemble, table: Table) -> str | None:
    """The column that weighed the model's groups in training, if the table has it."""
    return model.group_weight if model.group_weight in table.schema.names else None


def _weights(rows: Rows, name: str | None, role: str) -> NDArray[np.float64]:
    if name is None:
        return np.ones(len(rows))
    _require_column(rows.table, name, role)
    return _bounded(rows, name, 0, LARGEST)


def _groups(model: Ensemble, rows: Rows, group_weight: str | None) -> NDArray[np.int64] | None:
    """Each row's group number, or None if there is no group column. Only a ranker must have one."""
    name = model.group_id
    if name is None or (name not in rows.table.schema.names and model.output != "rank"):
        return None
    _require_column(rows.table, name, "group_id")
    if problems := list(group_problems(rows, Roles(model.target, group_id=name, group_weight=group_weight))):
        raise InvalidInput(*problems)
    return group_numbers(rows.column(name))


def _require_column(table: Table, name: str, role: str) -> None:
    names = table.schema.names
    if name not in names:
        message = f"There is no column {name!r} to be the {role}.{suggest(name, names)}"
    elif names.count(name) > 1:
        message = f"{names.count(name)} columns are named {name!r}; keep one."
    elif kind_of(dtype := table.schema.field(name).type) not in _KINDS_BY_ROLE.get(role, ("numeric", "categorical")):
        message = f"Column {name!r} holds {dtype}, which cannot be the {role}."
    else:
        return
    raise InvalidInput(Problem(message, column=name))


def _bounded(rows: Rows, name: str, low: float, high: float) -> NDArray[np.float64]:
    """Read a column of numbers, and refuse any that is missing or outside `low` to `high`."""
    numbers = read_numbers(rows, name)
    outside = ~((numbers >= low) & (numbers <= high))
    if problems := cell_problems(rows, name, outside, f"it must be a number from {low:g} to {high:g}"):
        raise InvalidInput(*problems)
    return numbers


@dataclass(frozen=True, eq=False)
class _BatchRows(Rows):
    """Rows of a batch that begins at row `start` of its table."""

    start: int = 0

    def take(self, order: NDArray[np.integer]) -> Rows:
        return _BatchRows(self.table, super().take(order).indices, self.start)

    def numbers(self) -> NDArray[np.int64]:
        """The rows' numbers in the whole table, which is how an error must name them."""
        return super().numbers() + self.start


def in_batches(table: BatchedTable, ascending: NDArray[np.int64]) -> Iterator[tuple[slice, Rows]]:
    """Yield the rows with these numbers a batch at a time, each batch with its slice of `ascending`."""
    start = 0
    for batch in table.to_batches(_BATCH_CELLS // len(table.schema) + 1):
        place = slice(*np.searchsorted(ascending, [start, start + batch.num_rows]))
        if len(numbers := ascending[place]):
            indices = None if len(numbers) == batch.num_rows else numbers - start
            yield place, _BatchRows(pa.Table.from_batches([batch]), indices, start)
        start += batch.num_rows
