"""A version's parts followed by a file's rows as a new one. Columns match by name, and keep their types."""

from collections.abc import Sequence

import pyarrow as pa

from app.context import Context
from app.datasets.drafts import Draft, Scratch, summarized
from app.datasets.ingest import Settled, write_typed
from app.datasets.manifest import APPENDED, Manifest, StoredPart
from app.datasets.schemas import UploadOptions
from app.datasets.stored import StoredTable, open_dataset, open_draft
from app.datasets.summaries import Summary, open_summary
from app.datasets.tables import Dataset
from app.errors import Conflict
from gpu_core.errors import InvalidInput, Problem
from gpu_core.spelling import suggest
from gpu_core.tables.columns.kinds import holds, wide_enough, widened
from gpu_core.tables.sizes import check_decompressed
from gpu_core.tables.table import OpenTable

_ADVICE = "To change the columns or their types, upload the whole table without `append`."


def appended(context: Context, scratch: Scratch, last: Dataset, table: OpenTable, options: UploadOptions) -> Draft:
    """The earlier parts are not read, except a column whose type the file widens."""
    storage, settled = context.storage, Settled(last.types, last.spellings)
    problems = _unmatched_columns([column["name"] for column in last.columns], table.names)
    try:
        typed = write_typed(table, scratch(), options.column_types or {}, settled, context.settings)
    except InvalidInput as error:
        raise InvalidInput(*problems, *error.problems) from None
    with open_dataset(storage, last.id) as earlier, open_draft(storage, typed.path) as added:
        schema = _joint_schema(last, earlier, added, problems)
        if problems:
            raise InvalidInput(*problems)
        borrowed = earlier.manifest.borrowed(last.id, last.version)
        parts = [*borrowed.parts, StoredPart(added.num_rows, APPENDED, appended=True)]
        # A column in which the file has no values keeps its type, whatever was chosen for it.
        texts = [
            name for name in schema.names if settled.types.get(name, "text" if name in typed.texts else "") == "text"
        ]
        manifest = Manifest(parts, schema, typed.spellings, texts, borrowed.identity_columns)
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
