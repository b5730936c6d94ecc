"""Making a name's next version: from an upload, an append, a source's rows, or a version with other types."""

import hashlib
import re
import secrets
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from sqlalchemy.exc import IntegrityError

from app.context import Context
from app.database import now
from app.datasets.appending import append_rows
from app.datasets.column_types import SettableType
from app.datasets.files import DataFile, read_file
from app.datasets.ingest import TypedTable, type_table
from app.datasets.retyping import retype_rows
from app.datasets.schemas import UploadOptions
from app.datasets.sizes import check_columns, check_decompressed, check_file
from app.datasets.stored import dataset_folder, open_dataset, store_dataset
from app.datasets.tables import Dataset
from app.errors import NotFound
from app.idempotency import Idempotency
from app.ids import new_id
from app.names import is_valid_name
from app.versions import find, is_exact, next_version, resolve
from gpu_core.errors import InvalidInput, Problem


class _Overtaken(Exception):
    """The version that an append or a retyping built on is no longer the latest."""


def from_upload(context: Context, upload: Path, filename: str, options: UploadOptions, key: str | None) -> Dataset:
    def request() -> object:
        with upload.open("rb") as file:
            content = hashlib.file_digest(file, "sha256").hexdigest()
        return [content, options.name or filename, options.column_types, options.append]

    def add_version() -> Dataset:
        check_file(upload, context.settings, read_whole=True)
        file, chosen = read_file(upload), options.column_types or {}
        if options.append:
            return _append(context, name, file, chosen, upload, idempotency)
        typed = type_table(file, chosen, _settled_types(_latest(context, name)))
        return _store(context, name, typed, upload, idempotency)

    if options.append and not (options.name or filename):
        raise InvalidInput(Problem("`append` needs the `name` of the dataset to add the rows to.", "name"))
    idempotency = Idempotency.of(key, request)
    name = options.name or _name_after(filename)
    return idempotency.create_once(context.database, Dataset, add_version)


def unless_unchanged(context: Context, name: str, file: DataFile, chosen: Mapping[str, SettableType]) -> Dataset:
    """A new version, or the latest one if that holds the same rows."""
    last = _latest(context, name)
    typed = type_table(file, chosen, _settled_types(last))
    if last and last.digest == typed.digest:
        return last
    return _store(context, name, typed, None, Idempotency())


def retype(context: Context, reference: str, chosen: Mapping[str, SettableType]) -> Dataset:
    # A bare name means the latest rows, so an append that lands meanwhile must not be lost.
    while True:
        with context.database.read() as session:
            dataset = resolve(session, Dataset, reference)
        with suppress(_Overtaken), context.storage.scratch() as scratch:
            typed, original = retype_rows(context.storage, dataset, chosen, scratch)
            follows = None if is_exact(reference) else dataset
            return _store(context, dataset.name, typed, original, Idempotency(), follows)


def _append(
    context: Context,
    name: str,
    file: DataFile,
    chosen: Mapping[str, SettableType],
    upload: Path,
    idempotency: Idempotency,
) -> Dataset:
    # No lock is held across the file work. An append that another overtakes starts again from that one's version.
    while last := _latest(context, name):
        with open_dataset(context.storage, last.id) as stored:
            typed = append_rows(stored.read(), file, chosen, _settled_types(last))
        with suppress(_Overtaken), context.storage.scratch() as original:
            shutil.copyfile(upload, original)  # Storing moves the file, and another try would need it.
            return _store(context, name, typed, original, idempotency, follows=last)
    raise NotFound(f"There is no dataset {name!r} to append to. Upload its first version without `append`.")


def _store(
    context: Context,
    name: str,
    typed: TypedTable,
    upload: Path | None,
    idempotency: Idempotency,
    follows: Dataset | None = None,
) -> Dataset:
    # Appends and sources can grow past what any one file may hold.
    check_columns(typed.table.num_columns, context.settings)
    check_decompressed(typed.table.nbytes, context.settings)
    dataset = Dataset(
        id=new_id("ds"),
        name=name,
        rows=typed.table.num_rows,
        columns=[column.model_dump() for column in typed.summarize()],
        warnings=typed.warnings,
        digest=typed.digest,
        idempotency_key=idempotency.key,
        request_digest=idempotency.digest,
    )
    try:
        store_dataset(context.storage, dataset.id, typed.table, upload)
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


def _settled_types(last: Dataset | None) -> dict[str, SettableType]:
    """The last version's types. A column that had no values there has settled nothing."""
    return {column["name"]: column["type"] for column in last.columns if column["distinct"]} if last else {}


def _name_after(filename: str) -> str:
    """The file's name made valid, else a new name, so that unrelated uploads never become versions of each other."""
    name = re.sub(r"[^\w.-]+", "-", PurePosixPath(filename).stem).strip("-")
    return name if is_valid_name(name) else f"dataset-{secrets.token_hex(4)}"
