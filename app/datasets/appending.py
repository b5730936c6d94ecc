"""A version's rows followed by a file's. Columns match by name, and keep their types."""

from collections.abc import Mapping, Sequence

import pyarrow as pa

from app.datasets.column_types import SettableType, type_of
from app.datasets.files import DataFile
from app.datasets.ingest import TypedTable, type_table
from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest

_ADVICE = "To change the columns or their types, upload the whole table without `append`."
_UNITS = ("s", "ms", "us", "ns")


def append_rows(
    earlier: pa.Table, file: DataFile, chosen: Mapping[str, SettableType], inherited: Mapping[str, SettableType]
) -> TypedTable:
    names = [name for name in file.table.column_names if name]
    problems = _unmatched_columns(earlier.column_names, names)
    kept = {name: kind for name, kind in inherited.items() if name in names}
    try:
        added = type_table(file, {**kept, **chosen}, {})
    except InvalidInput as error:
        raise InvalidInput(*problems, *error.problems) from None
    columns = {}
    for name in (name for name in earlier.column_names if name in names):
        try:
            columns[name] = _join(name, earlier[name], added.table[name])
        except InvalidInput as error:
            problems += error.problems
    if problems:
        raise InvalidInput(*problems)
    return TypedTable(pa.table(columns), added.warnings)


def _unmatched_columns(wanted: Sequence[str], given: Sequence[str]) -> list[Problem]:
    missing = [name for name in wanted if name not in given]
    extra = [name for name in given if name not in wanted]
    return [Problem(f"The file lacks the dataset's column {name!r}. {_ADVICE}", column=name) for name in missing] + [
        Problem(f"The dataset has no column {name!r}.{suggest(name, missing) or f' {_ADVICE}'}", column=name)
        for name in extra
    ]


def _join(name: str, old: pa.ChunkedArray, new: pa.ChunkedArray) -> pa.ChunkedArray:
    # A part with no values takes the other's type.
    if _is_blank(new):
        new = pa.chunked_array([pa.nulls(len(new), old.type)])
    elif _is_blank(old):
        old = pa.chunked_array([pa.nulls(len(old), new.type)])
    if _holds(old) != _holds(new):
        message = f"Column {name!r} holds {_holds(old)} in the dataset, but {_holds(new)} in the file. {_ADVICE}"
        raise InvalidInput(Problem(message, column=name))
    try:
        kind = _wide_enough(old.type, new.type)
        return pa.chunked_array([*old.cast(kind).chunks, *new.cast(kind).chunks], kind)
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        message = f"Column {name!r} cannot hold both the dataset's values and the file's exactly ({error})."
        raise InvalidInput(Problem(message, column=name)) from error


def _is_blank(column: pa.ChunkedArray) -> bool:
    return bool(column.is_null(nan_is_null=True).to_numpy().all())


def _holds(column: pa.ChunkedArray) -> str:
    # Booleans are numeric, but widening them to numbers would rename a target's classes.
    if pa.types.is_boolean(column.type):
        return "true and false"
    return {"numeric": "numbers", "categorical": "categories", "datetime": "dates", "embedding": "lists"}[
        type_of(column)
    ]


def _wide_enough(*kinds: pa.DataType) -> pa.DataType:
    """Whole numbers may be followed by fractions, and dates by times."""
    if times := [kind for kind in kinds if pa.types.is_timestamp(kind)]:
        zone = next((kind.tz for kind in times if kind.tz), None)
        return pa.timestamp(max((kind.unit for kind in times), key=_UNITS.index), zone)
    schemas = [pa.schema({"column": kind}) for kind in kinds]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]
