"""A version's rows under other column types."""

from collections.abc import Mapping
from pathlib import Path

import pyarrow.compute as pc

from app.datasets.column_types import SettableType
from app.datasets.files import DataFile, read_file
from app.datasets.ingest import TypedTable, type_table
from app.datasets.stored import copy_original, open_dataset
from app.datasets.tables import Dataset
from app.storage import Storage
from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest


def retype_rows(
    storage: Storage, dataset: Dataset, chosen: Mapping[str, SettableType], original: Path
) -> tuple[TypedTable, Path | None]:
    """The new table, and the scratch path `original` if the file that holds all its rows was copied there."""
    types = {column["name"]: column["type"] for column in dataset.columns}
    if unknown := [name for name in chosen if name not in types]:
        messages = {name: f"The dataset has no column {name!r}.{suggest(name, types)}" for name in unknown}
        raise InvalidInput(*(Problem(message, "column_types", name) for name, message in messages.items()))
    settled = tuple(f"Column {name!r} " for name in chosen)
    warnings = [warning for warning in dataset.warnings if not warning.startswith(settled)]
    # Only the file still has the cells as they were written: `1.50`, `007`, `NA`.
    if copy_original(storage, dataset.id, original) and _row_count(file := read_file(original)) == dataset.rows:
        return TypedTable(type_table(file, chosen, types).table, warnings), original
    with open_dataset(storage, dataset.id) as stored:
        typed = type_table(DataFile(stored.read(), is_text=False), chosen, types)
    warnings += [
        f"Column {name!r} has categories spelled from its stored values, such as 1.5 for 1.50, because the rows did "
        "not come in one file. To keep another spelling, upload the whole table with `column_types`."
        for name, kind in chosen.items()
        if kind == "categorical" != types[name]
    ]
    return TypedTable(typed.table, warnings), None


def _row_count(file: DataFile) -> int:
    """An appended version's file holds only the last of its rows."""
    return int(file.table.num_rows - (pc.sum(file.empty_rows()).as_py() if file.is_text else 0))
