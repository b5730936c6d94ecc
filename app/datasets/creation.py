"""Making a name's next version: from an upload, an append, a source's rows, or a version with other types."""

import hashlib
import re
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from sqlalchemy.exc import IntegrityError

from app.context import Context
from app.database import now
from app.datasets.appending import append_rows
from app.datasets.ingest import Settled, TypedFile, write_typed
from app.datasets.retyping import retype_rows
from app.datasets.schemas import UploadOptions
from app.datasets.stored import dataset_folder, store_dataset
from app.datasets.summaries import Summary, summarize
from app.datasets.tables import Dataset
from app.errors import NotFound
from app.idempotency import Idempotency
from app.ids import new_id
from app.names import is_valid_name
from app.reading.opening import open_table
from app.reading.options import ReadOptions, SettableType
from app.reading.sizes import check_columns
from app.reading.table import OpenTable
from app.versions import find, is_exact, next_version, resolve
from gpu_core.errors import InvalidInput, Problem

_AS_FOUND = ReadOptions()


class _Overtaken(Exception):
    """The version that an append or a retyping built on is no longer the latest."""


def from_upload(
    context: Context,
    upload: Path,
    filename: str,
    options: UploadOptions,
    key: str | None,
    reading: ReadOptions = _AS_FOUND,
) -> Dataset:
    def request() -> object:
        with upload.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return [content, options.name or filename, options.column_types, options.append, reading.model_dump()]

    def add_version() -> Dataset:
        last, chosen, scratch = _latest(context, name), options.column_types or {}, context.storage.scratch
        expected = [column["name"] for column in last.columns] if last else []
        with scratch() as path:
            with open_table(upload, reading, context.settings, scratch=scratch, expected=expected) as table:
                if options.append:
                    return _append(context, name, table, chosen, upload, idempotency)
                typed = write_typed(table, path, chosen, _settled(last), context.settings)
            return _store(context, name, typed, summarize(typed), upload, idempotency)

    if options.append and not (options.name or filename):
        raise InvalidInput(Problem("`append` needs the `name` of the dataset to add the rows to.", "name"))
    idempotency = Idempotency.of(key, request)
    name = options.name or _name_after(filename)
    return idempotency.create_once(context.database, Dataset, add_version)


def unless_unchanged(context: Context, name: str, table: OpenTable, chosen: Mapping[str, SettableType]) -> Dataset:
    """A new version, or the latest one if that holds the same rows."""
    last = _latest(context, name)
    check_columns(len(table.schema), context.settings)
    with context.storage.scratch() as path:
        typed = replace(write_typed(table, path, chosen, _settled(last), context.settings), format=None)
        summary = summarize(typed)
        if last and last.digest == summary.digest:
            return last
        return _store(context, name, typed, summary, None, Idempotency())


def retype(
    context: Context, reference: str, chosen: Mapping[str, SettableType], reading: ReadOptions = _AS_FOUND
) -> Dataset:
    # A bare name means the latest rows, so an append that lands meanwhile must not be lost.
    while True:
        with context.database.read() as session:
            dataset = resolve(session, Dataset, reference)
        with suppress(_Overtaken), context.storage.scratch() as path, context.storage.scratch() as scratch:
            typed, original = retype_rows(context.storage, dataset, chosen, reading, (path, scratch))
            follows = None if is_exact(reference) else dataset
            return _store(context, dataset.name, typed, summarize(typed), original, Idempotency(), follows)


def _append(
    context: Context,
    name: str,
    table: OpenTable,
    chosen: Mapping[str, SettableType],
    upload: Path,
    idempotency: Idempotency,
) -> Dataset:
    # No lock is held across the file work. An append that another overtakes starts again from that one's version.
    while last := _latest(context, name):
        with suppress(_Overtaken), context.storage.scratch() as path, context.storage.scratch() as original:
            typed = append_rows(context, last, table, path, chosen)
            shutil.copyfile(upload, original)  # Storing moves the file, and another try would need it.
            return _store(context, name, typed, summarize(typed), original, idempotency, follows=last)
    raise NotFound(f"There is no dataset {name!r} to append to. Upload its first version without `append`.")


def _store(
    context: Context,
    name: str,
    typed: TypedFile,
    summary: Summary,
    upload: Path | None,
    idempotency: Idempotency,
    follows: Dataset | None = None,
) -> Dataset:
    dataset = Dataset(
        id=new_id("ds"),
        name=name,
        rows=summary.rows,
        columns=[column.model_dump() for column in summary.columns],
        warnings=list(dict.fromkeys([*typed.warnings, *(problem.message for problem in summary.uneven)])),
        digest=summary.digest,
        format=typed.format,
        read_options=typed.options.model_dump(exclude_defaults=True),
        idempotency_key=idempotency.key,
        request_digest=idempotency.digest,
    )
    try:
        store_dataset(context.storage, dataset.id, typed.path, upload)
        with context.database.write() as session:
            # This locks the name's counter, so no other version can arrive between the check and the commit.
            dataset.version, dataset.created_at = next_version(session, Dataset, name), now(session)
            if follows and not ((last := find(session, Dataset, name)) and last.id == follows.id):
                raise _Overtaken
            session.add(dataset)
    except (OSError, IntegrityError, _Overtaken):
        context.storage.delete_folder(dataset_folder(dataset.id))
        raise
    return dataset


def _latest(context: Context, name: str) -> Dataset | None:
    with context.database.read() as session:
        return find(session, Dataset, name)


def _settled(last: Dataset | None) -> Settled:
    return Settled(last.types, last.spellings) if last else Settled()


def _name_after(filename: str) -> str:
    """The file's name made valid, else a new name, so that unrelated uploads never become versions of each other."""
    name = re.sub(r"[^\w.-]+", "-", PurePosixPath(filename).stem).strip("-")
    return name if is_valid_name(name) else f"dataset-{secrets.token_hex(4)}"
