"""A version's parts followed by a file's rows as a new one. Columns match by name, and keep their types."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache

import pyarrow as pa

from app.core.context import Context
from app.core.errors import Conflict
from app.datasets.drafts import Draft, Scratch, summarized
from app.datasets.ingest import write_typed
from app.datasets.manifest import APPENDED, Manifest, StoredPart
from app.datasets.schemas import UploadOptions
from app.datasets.stored import StoredTable, open_dataset, open_draft
from app.datasets.summaries import Summary, open_summary
from app.datasets.tables import Dataset
from gpu_core.api.scoring import CategoryColumn, LevelMatcher, Levels
from gpu_core.api.tables import (
    DATES,
    OpenTable,
    Settled,
    check_decompressed,
    holds,
    likely_family,
    match_names,
    text_of,
    trimmed,
    wide_enough,
    widened,
)
from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest

_DECIMAL_COMMA = re.compile(rb"\d,\d")
_ADVICE = "To change the columns or their types, upload the whole table without `append`."


def appended(context: Context, scratch: Scratch, last: Dataset, table: OpenTable, options: UploadOptions) -> Draft:
    """The earlier parts are not read, except a column whose type the file widens, or whose categories are numbers."""
    storage, settled = context.storage, Settled(last.types, last.spellings)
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


def _spelled_as(earlier: StoredTable, table: OpenTable, settled: Settled) -> OpenTable:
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
    """Dates have, and numbers with a decimal comma. But `1.10` beside `1.1` may well be another level."""
    return bool(_DECIMAL_COMMA.search(text_of(cells))) or likely_family(cells, None) is DATES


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
    return [Problem(f"The file lacks the dataset's column {name!r}. {_ADVICE}", column=name) for name in missing] + [
        Problem(f"The dataset has no column {name!r}.{suggest(name, missing) or f' {_ADVICE}'}", column=name)
        for name in extra
    ]


def _joint_schema(last: Dataset, earlier: StoredTable, added: StoredTable, problems: list[Problem]) -> pa.Schema:
    """A side with no values takes the other's type."""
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
            problems.append(Problem(f"{message} {_ADVICE}", column=name))
        elif holds(before) != holds(now):
            message = f"Column {name!r} holds {holds(before)} in the dataset, but {holds(now)} in the file."
            problems.append(Problem(f"{message} {_ADVICE}", column=name))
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
    """`kind`, once it is known that no value changes in it. Otherwise a later reader would be the first to fail."""
    for table in tables:
        for group in table.row_groups() if table.schema.field(name).type != kind else ():
            for chunk in table.column_run(name, *group).chunks:
                widened(chunk, kind)
    return kind
