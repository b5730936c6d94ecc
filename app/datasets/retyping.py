"""A version's rows under other column types."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from app.core.context import Context
from app.core.storage import Storage
from app.datasets.drafts import Draft, Scratch, whole_table
from app.datasets.ingest import TypedFile, write_typed
from app.datasets.manifest import StoredPart
from app.datasets.stored import copy_original, open_dataset
from app.datasets.tables import Dataset
from gpu_core.api.tables import STRINGS, ReadOptions, SettableType, Settled, composed, open_table
from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest

_ROWS_AT_ONCE = 1 << 12


def retyped(
    context: Context, scratch: Scratch, dataset: Dataset, chosen: Mapping[str, SettableType], reading: ReadOptions
) -> Draft:
    """All the rows are written to one new file, of which each part is a run."""
    typed, original = _retype_rows(context.storage, dataset, chosen, reading, (scratch(), scratch()))
    with open_dataset(context.storage, dataset.id) as earlier:
        parts = [
            StoredPart(part.rows, offset=part.start, version=part.version or dataset.version, appended=part.appended)
            for part in earlier.parts()
        ]
    if original:  # Other options may leave other rows of the file out.
        parts = [replace(parts[0], rows=pq.read_metadata(typed.path).num_rows)]
    return whole_table(context.storage, scratch, dataset, typed, original, parts)


def _retype_rows(
    storage: Storage,
    dataset: Dataset,
    chosen: Mapping[str, SettableType],
    reading: ReadOptions,
    paths: tuple[Path, Path],
) -> tuple[TypedFile, Path | None]:
    """Write the new table at the first scratch path. The second is returned if the file of all its rows went there."""
    path, original = paths
    chosen = {composed(name): kind for name, kind in chosen.items()}
    types = {column["name"]: column["type"] for column in dataset.columns}
    if unknown := [name for name in chosen if name not in types]:
        messages = {name: f"The dataset has no column {name!r}.{suggest(name, types)}" for name in unknown}
        raise InvalidInput(*(Problem(message, "column_types", name) for name, message in messages.items()))
    last, changes = Settled(types, dataset.spellings), reading.model_dump(exclude_defaults=True)
    options = ReadOptions.model_validate(dataset.read_options | changes)
    # Only the file still has the cells as they were written: `1.50`, `007`, `NA`.
    if dataset.format and copy_original(storage, dataset.id, original):
        with open_table(original, options, scratch=storage.scratch, expected=list(types)) as table:
            table.declared_types = {}  # The version's own types may have overruled them.
            typed = write_typed(table, path, chosen, last)
        return _with_history(typed, dataset, chosen, replace_warnings=bool(changes)), original
    for option in changes.keys() & {"decimal_mark", "date_order", "first_year"}:
        if not any(types[name] in STRINGS and kind not in STRINGS for name, kind in chosen.items()):
            message = f"The rows did not come in one file, so `{option}` cannot change those that were read already."
            raise InvalidInput(Problem(f"{message} Upload the whole table with it.", option))
    with open_dataset(storage, dataset.id) as stored:
        rows = stored.as_open_table(reading, _ROWS_AT_ONCE)
        typed = _with_history(write_typed(rows, path, chosen, last), dataset, chosen, replace_warnings=False)
    warnings = [
        f"Column {name!r} has categories spelled from its stored values, such as 1.5 for 1.50, because the rows did "
        "not come in one file. To keep another spelling, upload the whole table with `column_types`."
        for name, kind in chosen.items()
        if kind == "categorical" and types[name] not in STRINGS
    ]
    return replace(typed, warnings=typed.warnings + warnings, format=None), None


def _with_history(
    typed: TypedFile, dataset: Dataset, chosen: Mapping[str, SettableType], *, replace_warnings: bool
) -> TypedFile:
    """The other columns keep their reasons, and their warnings unless the file was read with other options."""
    reasons = {column["name"]: column.get("reason") for column in dataset.columns if column["name"] not in chosen}
    if replace_warnings:
        return typed
    about_chosen = tuple(f"Column {name!r} " for name in chosen)
    warnings = [warning for warning in dataset.warnings if not warning.startswith(about_chosen)]
    warnings += [warning for warning in typed.warnings if warning.startswith(about_chosen)]
    return replace(typed, reasons={**typed.reasons, **reasons}, warnings=warnings)
