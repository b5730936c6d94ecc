"""The three ways to make a version from the latest one: append rows, remove a part, or change columns' types."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from app.core.context import Context
from app.core.errors import Conflict, NotFound
from app.datasets.drafts import Draft, ScratchFiles, summarized, whole_table
from app.datasets.schemas import UploadOptions
from app.datasets.summaries import Summary, open_summary
from app.datasets.tables import Dataset
from boostyard.pipeline.datasets.manifest import APPENDED, Manifest, StoredPart
from boostyard.pipeline.datasets.stored import (
    StoredTable,
    TypedFile,
    copy_original,
    open_dataset,
    open_draft,
    write_typed,
)
from boostyard.pipeline.storage import Storage
from gpu_core.api.scoring import CategoryColumn, LevelMatcher, Levels
from gpu_core.api.tables import (
    DATES,
    STRINGS,
    OpenTable,
    ReadOptions,
    SettableType,
    SettledTypes,
    check_decompressed,
    composed,
    describe_type,
    likely_parser,
    match_names,
    open_table,
    text_of,
    trimmed,
    wide_enough,
    widened,
)
from gpu_core.errors import InvalidInput, Problem
from gpu_core.suggestions import suggest

_DECIMAL_COMMA = re.compile(rb"\d,\d")
_APPEND_ADVICE = "To change the columns or their types, upload the whole table without `append`."

_RETYPED_ROWS_AT_ONCE = 1 << 12


def appended(context: Context, scratch: ScratchFiles, last: Dataset, table: OpenTable, options: UploadOptions) -> Draft:
    """Draft a version with the file's rows as a new part. Columns match by name, and keep their types.

    The earlier parts are not read, except a column whose type the file widens, or whose categories are numbers.
    """
    storage, settled = context.storage, SettledTypes(last.types, last.spellings)
    with open_dataset(storage, last.id) as earlier, ExitStack() as files_open:
        given = options.column_types or {}
        own_names = match_names(given, earlier.schema.names)
        chosen = {own_names.get(name, name): kind for name, kind in given.items()}
        table = _spelled_as(earlier, table, settled)
        problems = _unmatched_columns(earlier.schema.names, table.names)
        try:
            typed = write_typed(table, scratch(), chosen, settled, context.settings)
        except InvalidInput as error:
            raise InvalidInput(*problems, *error.problems) from None
        added = files_open.enter_context(open_draft(storage, typed.path))
        schema = _joint_schema(last, earlier, added, problems)
        if problems:
            raise InvalidInput(*problems)
        borrowed = earlier.manifest.borrowed(last.id, last.version)
        parts = [*borrowed.parts, StoredPart(added.num_rows, APPENDED, appended=True)]
        # A column in which the file has no values keeps its type, whatever was chosen for it.
        texts = [
            name for name in schema.names if settled.types.get(name, "text" if name in typed.texts else "") == "text"
        ]
        spellings = typed.spellings
        if borrowed.spellings.may_hold_markers:  # The earlier parts stay as they were read.
            spellings = spellings.model_copy(update={"markers_match_by_value": False})
        manifest = Manifest(parts, schema, spellings, texts, borrowed.identity_columns)
        summary, files = summarized(
            StoredTable(added.files, manifest), scratch, open_summary(storage, last.id, scratch)
        )
    if uneven := [problem for problem in summary.uneven if problem.column in last.vector_lengths]:
        raise InvalidInput(*uneven)
    check_decompressed(summary.unpacked_bytes, context.settings)
    if not options.allow_duplicate:
        _refuse_duplicate(last.name, manifest, summary)
    reasons = {column["name"]: column.get("reason") for column in last.columns if column["name"] in settled.types}
    files |= {APPENDED: typed.path}
    return Draft(manifest, summary, files, {**typed.reasons, **reasons}, typed.warnings, typed.options)


def _spelled_as(earlier: StoredTable, table: OpenTable, settled: SettledTypes) -> OpenTable:
    """The file with the dataset's names for its columns, and with its levels for the numbers and dates of a category.

    Or a workbook's 42 would become a second level beside the `42,0` of a German CSV file.
    """
    own_names = {found: name for name, found in match_names(earlier.schema.names, table.names).items()}
    names = [own_names.get(name, name) for name in table.names]
    categories = {name for name in names if settled.types.get(name) == "categorical"}
    schema = pa.schema(
        (name, pa.string() if name in categories and pa.types.is_primitive(kind) else kind)
        for name, kind in zip(names, table.schema.types, strict=True)
    )

    @cache
    def matcher(name: str) -> LevelMatcher:
        return LevelMatcher([Levels.of(CategoryColumn.of(earlier.column(name)))], settled.spellings.of(name))

    def respelled(name: str, cells: pa.Array) -> pa.Array:
        if name not in categories:
            return cells
        is_typed = pa.types.is_primitive(cells.type)
        if not (is_typed or (cells.type == pa.string() and _has_other_spellings(cells))):
            return cells
        column = matcher(name).by_value(CategoryColumn.of(pa.chunked_array([cells])), "." if is_typed else ",")
        return trimmed(column.texts.cast(pa.string())).take(column.positions)

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in table.batches():
            yield pa.RecordBatch.from_arrays(list(map(respelled, names, batch.columns)), schema=schema)

    def renamed(columns: frozenset[str]) -> frozenset[str]:
        return frozenset(own_names.get(name, name) for name in columns)

    texts, points = renamed(table.text_columns), renamed(table.decimal_point_columns)
    used = table.used.also_missing(settled.spellings.missing_values)
    return replace(table, used=used, schema=schema, batches=batches, text_columns=texts, decimal_point_columns=points)


def _has_other_spellings(cells: pa.Array) -> bool:
    """Whether the cells hold dates, or numbers with a decimal comma. `1.10` beside `1.1` may be another level."""
    return bool(_DECIMAL_COMMA.search(text_of(cells))) or likely_parser(cells, None) is DATES


def _refuse_duplicate(name: str, manifest: Manifest, summary: Summary) -> None:
    *earlier, added = summary.part_sums
    if added in earlier:
        version = manifest.parts[earlier.index(added)].version
        raise Conflict(
            f"The dataset already has these rows, which came with {name}@{version}. "
            "If they are meant to count twice, send them again with `allow_duplicate`."
        )


def _unmatched_columns(wanted: Sequence[str], given: Sequence[str]) -> list[Problem]:
    shared = set(wanted) & set(given)
    missing, extra = ([name for name in names if name not in shared] for names in (wanted, given))
    return [
        Problem(f"The file lacks the dataset's column {name!r}. {_APPEND_ADVICE}", column=name) for name in missing
    ] + [
        Problem(f"The dataset has no column {name!r}.{suggest(name, missing) or f' {_APPEND_ADVICE}'}", column=name)
        for name in extra
    ]


def _joint_schema(last: Dataset, earlier: StoredTable, added: StoredTable, problems: list[Problem]) -> pa.Schema:
    """The types that hold both sides' values. A side with no values takes the other's. Adds to `problems`."""
    kinds, types, texts = {}, last.types, set(added.texts())
    new_kinds = dict(zip(added.schema.names, added.schema.types, strict=True))
    for name, before in zip(earlier.schema.names, earlier.schema.types, strict=True):
        kinds[name], now = before, new_kinds.get(name)
        # Text and categories are stored alike, so only their types tell them apart.
        is_other_string = now == before and name in types and (types[name] == "text") != (name in texts)
        if now is None or (now == before and not is_other_string) or _is_blank(added, name):
            continue
        if name not in types:
            kinds[name] = now
        elif is_other_string:
            message = (
                f"Column {name!r} is {types[name]} in the dataset, not {'text' if name in texts else 'categorical'}."
            )
            problems.append(Problem(f"{message} {_APPEND_ADVICE}", column=name))
        elif describe_type(before) != describe_type(now):
            message = (
                f"Column {name!r} holds {describe_type(before)} in the dataset, but {describe_type(now)} in the file."
            )
            problems.append(Problem(f"{message} {_APPEND_ADVICE}", column=name))
        else:
            try:
                kinds[name] = _exact_type(name, wide_enough(before, now), earlier, added)
            except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
                message = f"Column {name!r} cannot hold both the dataset's values and the file's exactly ({error})."
                problems.append(Problem(message, column=name))
    return pa.schema(kinds)


def _is_blank(table: StoredTable, name: str) -> bool:
    runs = (table.column_run(name, *group) for group in table.row_groups())
    return not any(chunk.is_null(nan_is_null=True).false_count for run in runs for chunk in run.chunks)


def _exact_type(name: str, kind: pa.DataType, *tables: StoredTable) -> pa.DataType:
    """Return `kind` after checking that no value changes in it, or a later reader would be the first to fail."""
    for table in tables:
        for group in table.row_groups() if table.schema.field(name).type != kind else ():
            for chunk in table.column_run(name, *group).chunks:
                widened(chunk, kind)
    return kind


def without_part(context: Context, scratch: ScratchFiles, last: Dataset, version: int) -> Draft:
    """Draft a version without the rows that `version` added.

    No rows are written, but the other parts are read, to count their values again.
    """
    reference = last.reference
    with open_dataset(context.storage, last.id) as earlier:
        manifest = earlier.manifest.borrowed(last.id, last.version)
        parts = [part for part in manifest.parts if part.version != version]
        if len(parts) == len(manifest.parts):
            raise NotFound(f"Dataset {reference} has no part that version {version} added.")
        if not parts:
            raise Conflict(f"That is the only part of {reference}. Upload the table again, or delete the version.")
        manifest = replace(manifest, parts=parts, schema=_narrowest_schema(earlier, parts))
        summary, files = summarized(StoredTable(earlier.files, manifest), scratch)
    reasons = {column["name"]: column.get("reason") for column in last.columns}
    return Draft(manifest, summary, files, reasons, [], ReadOptions.model_validate(last.read_options))


def _narrowest_schema(table: StoredTable, parts: list[StoredPart]) -> pa.Schema:
    """The narrowest types that hold these parts.

    If only the removed part had fractions or times, the column is whole numbers or dates again.
    """
    schemas, kinds = [table.files.of(part).schema for part in parts], {}
    for name, wide in zip(table.schema.names, table.schema.types, strict=True):
        stored = {schema.field(name).type for schema in schemas}
        # A part with no values in the column may be stored with any type.
        narrower = [
            kind for kind in stored if describe_type(kind) == describe_type(wide) and wide_enough(kind, wide) == wide
        ]
        kinds[name] = wide_enough(*narrower) if narrower else wide
    return pa.schema(kinds)


def retyped(
    context: Context, scratch: ScratchFiles, dataset: Dataset, chosen: Mapping[str, SettableType], reading: ReadOptions
) -> Draft:
    """Draft a version with other types for some columns.

    All the rows are written to one new file, of which each part is a run.
    """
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
    last, changes = SettledTypes(types, dataset.spellings), reading.model_dump(exclude_defaults=True)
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
        rows = stored.as_open_table(reading, _RETYPED_ROWS_AT_ONCE)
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
