"""Making a name's next version: from an upload or a source's rows, or by changing the latest version."""

import hashlib
import re
import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from anyascii import anyascii
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.core import audit, removals
from app.core.context import Context
from app.core.database import now
from app.core.errors import Conflict, NotFound
from app.core.idempotency import Idempotency
from app.core.versions import find, is_exact, next_version
from app.datasets import folders, service
from app.datasets.changes import appended, retyped, without_part
from app.datasets.drafts import Draft, ScratchFiles, whole_table
from app.datasets.schemas import UploadOptions
from app.datasets.summaries import SUMMARY, open_summary
from app.datasets.tables import Dataset
from boostyard.pipeline.datasets.manifest import dataset_folder
from boostyard.pipeline.datasets.stored import open_dataset, write_typed
from boostyard.pipeline.names import is_valid_name, new_id
from gpu_core.api.tables import OpenTable, ReadOptions, SettableType, SettledTypes, check_columns, open_table
from gpu_core.errors import InvalidInput, Problem

_AS_FOUND = ReadOptions()
_NO_KEY = Idempotency()

_Change = Callable[[ScratchFiles, Dataset], Draft]  # From the latest version to the next.


class _Overtaken(Exception):
    """The version that a draft was built on is no longer the latest."""


def from_upload(
    context: Context,
    upload: Path,
    filename: str,
    options: UploadOptions,
    key: str | None,
    reading: ReadOptions = _AS_FOUND,
) -> Dataset:
    """Store an uploaded file as the next version of its name, whole or appended to the latest."""

    def request() -> object:
        with upload.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return [content, options.name or filename, options.column_types, options.append, reading.model_dump()]

    def add_version() -> Dataset:
        last, storage = _latest(context, name), context.storage
        expected = [column["name"] for column in last.columns] if last else []
        with ScratchFiles(storage) as scratch:
            with open_table(upload, reading, context.settings, scratch=storage.scratch, expected=expected) as table:
                if options.append:
                    return _append(context, name, table, options, idempotency)
                if last and not options.allow_unrelated and set(expected).isdisjoint(table.schema.names):
                    message = f"The file has none of the columns of {last.reference}, so it seems to be another table."
                    raise InvalidInput(Problem(message, "allow_unrelated"))
                typed = write_typed(table, scratch(), options.column_types or {}, _settled(last), context.settings)
            return _store(context, name, whole_table(storage, scratch, last, typed, upload), idempotency)

    if options.append and not (options.name or filename):
        raise InvalidInput(Problem("`append` needs the `name` of the dataset to add the rows to.", "name"))
    if options.allow_duplicate and not options.append:
        raise InvalidInput(
            Problem("`allow_duplicate` is only for `append`. Add that, or leave it out.", "allow_duplicate")
        )
    idempotency = Idempotency.of(key, request)
    name = options.name or name_after(filename)
    return idempotency.create_once(context.database, Dataset, add_version)


def unless_unchanged(context: Context, name: str, table: OpenTable, chosen: Mapping[str, SettableType]) -> Dataset:
    """Store the table as a new version, or return the latest one if that holds the same rows."""
    last = _latest(context, name)
    check_columns(len(table.schema), context.settings)
    with ScratchFiles(context.storage) as scratch:
        typed = replace(write_typed(table, scratch(), chosen, _settled(last), context.settings), format=None)
        draft = whole_table(context.storage, scratch, last, typed, None)
        if last and last.rows == draft.summary.rows:
            digest = draft.summary.digest
            # The digest on record may have been computed another way, by an earlier release.
            if digest == last.digest or digest == open_summary(context.storage, last.id, scratch).summary.digest:
                return last
        return _store(context, name, draft, _NO_KEY)


def append_rows(context: Context, name: str, table: OpenTable, on_commit: Callable[[Session], None]) -> Dataset:
    """Append rows that are known to be new. `on_commit` is called in the transaction that stores the version."""
    options = UploadOptions.model_validate({"append": True, "allow_duplicate": True})
    return _change(
        context, name, lambda scratch, last: appended(context, scratch, last, table, options), _NO_KEY, on_commit
    )


def retype(
    context: Context, reference: str, chosen: Mapping[str, SettableType], reading: ReadOptions = _AS_FOUND
) -> Dataset:
    def change(scratch: ScratchFiles, latest: Dataset) -> Draft:
        return retyped(context, scratch, _resolve_current(context, reference, latest), chosen, reading)

    return _change(context, service.get(context, reference).name, change)


def remove_part(context: Context, reference: str, version: int) -> Dataset:
    def change(scratch: ScratchFiles, latest: Dataset) -> Draft:
        _resolve_current(context, reference, latest)
        return without_part(context, scratch, latest, version)

    return _change(context, service.get(context, reference).name, change)


def _append(context: Context, name: str, table: OpenTable, options: UploadOptions, idempotency: Idempotency) -> Dataset:
    if _latest(context, name) is None:
        raise NotFound(f"There is no dataset {name!r} to append to. Upload its first version without `append`.")
    return _change(context, name, lambda scratch, last: appended(context, scratch, last, table, options), idempotency)


def _change(
    context: Context,
    name: str,
    change: _Change,
    idempotency: Idempotency = _NO_KEY,
    on_commit: Callable[[Session], None] | None = None,
) -> Dataset:
    """Apply a change to the name's latest version. If another change overtakes it, it starts again."""
    while True:
        last = service.get(context, name)
        try:
            with suppress(_Overtaken), ScratchFiles(context.storage) as scratch:
                return _store(context, name, change(scratch, last), idempotency, last, on_commit)
        except FileNotFoundError:
            if service.get(context, name).id == last.id:  # Or else it was deleted while it was read.
                raise


def _resolve_current(context: Context, reference: str, latest: Dataset) -> Dataset:
    """The version that `reference` means, which must have the same parts as the latest."""
    dataset = service.get(context, reference) if is_exact(reference) else latest
    if _part_versions(context, dataset) != _part_versions(context, latest):
        raise Conflict(
            f"Rows were added or removed after {dataset.name}@{dataset.version}, and a new version made from it would "
            f"undo that. Use the latest version, {latest.name}@{latest.version}, or delete the later ones first."
        )
    return dataset


def _part_versions(context: Context, dataset: Dataset) -> list[int]:
    with open_dataset(context.storage, dataset.id) as table:
        return [part.version or dataset.version for part in table.parts()]


def _store(
    context: Context,
    name: str,
    draft: Draft,
    idempotency: Idempotency,
    follows: Dataset | None = None,
    on_commit: Callable[[Session], None] | None = None,
) -> Dataset:
    """Move a draft's files into the storage and commit its row. `follows` must then still be the latest version."""
    summary = draft.summary
    dataset = Dataset(
        id=new_id("ds"),
        name=name,
        rows=summary.rows,
        columns=[column.model_dump() | {"reason": draft.reasons.get(column.name)} for column in summary.columns],
        warnings=list(dict.fromkeys([*draft.warnings, *(problem.message for problem in summary.uneven)])),
        digest=summary.digest,
        format=draft.format,
        read_options=draft.read_options.model_dump(exclude_defaults=True),
        idempotency_key=idempotency.key,
        request_digest=idempotency.digest,
    )
    folder = dataset_folder(dataset.id)
    with context.database.write() as session:
        removals.begin_writing(session, folder)
    try:
        for file, path in draft.files.items():
            context.storage.put(f"{folder}/{file}", path)
        with context.database.write() as session:
            # This locks the name's counter, so no version can arrive or go between the check and the commit.
            dataset.version, dataset.created_at = next_version(session, Dataset, name), now(session)
            last = find(session, Dataset, name)
            if follows:
                if not (last and last.id == follows.id):
                    raise _Overtaken
                folders.borrow(session, dataset, last, draft.manifest.borrowed_folders)
            session.add(dataset)
            removals.keep(session, folder)
            audit.record(session, "dataset.created", dataset.id, dataset.reference)
            if on_commit:
                on_commit(session)
    except (OSError, IntegrityError, _Overtaken):
        with suppress(OSError):  # They are on record, and will go later.
            context.storage.delete(folder)
        raise
    if last:
        with suppress(OSError):  # It only speeds the next append up, and is computed again if it is missed.
            context.storage.delete(f"{dataset_folder(last.id)}/{SUMMARY}")
    return dataset


def _latest(context: Context, name: str) -> Dataset | None:
    with context.database.read() as session:
        return find(session, Dataset, name)


def _settled(last: Dataset | None) -> SettledTypes:
    return SettledTypes(last.types, last.spellings) if last else SettledTypes()


def name_after(filename: str) -> str:
    """Make a valid name from a file's. With none it is a new name, so unrelated uploads never become one dataset."""
    # A browser adds a number to the name of a file that it has downloaded before.
    stem = re.sub(r" \(\d{1,3}\)$", "", PurePosixPath(filename).stem)
    name = re.sub(r"[^\w.-]+", "-", anyascii(stem)).strip("-")
    if not name:
        return f"dataset-{secrets.token_hex(4)}"
    return name if is_valid_name(name) else _prefixed(name)


def _prefixed(name: str) -> str:
    """Make valid a name that starts with no letter, is reserved or is too long."""
    return f"data-{name}" if len(name) <= 95 else f"data-{name[:86]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
