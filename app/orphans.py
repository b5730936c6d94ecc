"""Removing the files that a crash or an outage left behind, and that no row refers to.

Files are stored before their row is committed, so only those untouched for `orphan_seconds` are considered.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import islice

from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

from app import storage_owners
from app.context import Context
from app.database import Resource
from app.datasets.tables import BorrowedFolder, Dataset
from app.ids import looks_like_id
from app.jobs.stored import attempt_folder
from app.jobs.tables import UNFINISHED, Job
from app.models.tables import ModelVersion
from app.periodic import every
from app.schedules.tables import Schedule
from app.storage import Storage, StorageError, StoredFile
from app.studies.tables import Study

_TABLES: dict[str, type[Resource]] = {
    "datasets": Dataset,
    "models": ModelVersion,
    "jobs": Job,
    "studies": Study,
    "schedules": Schedule,
}
_IDS_PER_QUERY = 500
_FIRST_SECONDS = 60  # A service that never runs for an hour must collect too.
_PERIOD_SECONDS = 3600

Folders = dict[str, list[StoredFile]]  # by the id that each is named for

log = logging.getLogger(__name__)


@contextmanager
def collecting(context: Context) -> Iterator[None]:
    """It begins by leaving this database's mark, so that no other takes the files written from here for orphans."""
    try:
        _is_only_owner(context)
    except (DBAPIError, StorageError) as error:
        log.warning("The storage could not be marked as this database's, and that will be tried again: %s", error)
    due = time.monotonic()

    def collect_if_due() -> None:
        nonlocal due
        if time.monotonic() >= due:
            collect(context)
            due = time.monotonic() + _PERIOD_SECONDS

    with every(_FIRST_SECONDS, collect_if_due):
        yield


def clearing_scratch(context: Context) -> AbstractContextManager[None]:
    """For a worker: with a bucket, its scratch files are on a disk that no API process sees."""
    return every(_FIRST_SECONDS, lambda: _clear_scratch(context))


def _clear_scratch(context: Context) -> None:
    context.storage.clear_scratch(time.time() - context.settings.orphan_seconds)


def collect(context: Context) -> None:
    _clear_scratch(context)
    before = time.time() - context.settings.orphan_seconds
    if _is_only_owner(context):
        _collect_unknown(context, "datasets", before)
        _collect_unknown(context, "models", min(before, _before_begun_jobs(context)))
        _collect_unknown(context, "jobs", before)
        _collect_unknown(context, "studies", before)
        _collect_unknown(context, "schedules", before)
        _collect_ended_attempts(context, before)


def _is_only_owner(context: Context) -> bool:
    own, marks = storage_owners.own_mark(context.database), storage_owners.marks(context)
    if not marks and _holds_only_strange_files(context):  # They were copied here without their marks.
        storage_owners.leave_mark(context, "unknown")
        marks.add("unknown")
    if own not in marks:
        storage_owners.leave_mark(context, own)
    if others := sorted(marks - {own}):
        log.warning(
            "Another database has used this storage, so no orphans are collected. If it is gone for good, remove %s.",
            ", ".join(f"{storage_owners.FOLDER}/{mark}" for mark in others),
        )
    return not others


def _holds_only_strange_files(context: Context) -> bool:
    batches = [(kind, folders) for kind in _TABLES for folders in _folders(context.storage, kind)]
    return bool(batches) and not any(_known(context, kind, folders) for kind, folders in batches)


def _before_begun_jobs(context: Context) -> float:
    """A job that refits stores its first model's files long before any row names them."""
    with context.database.read() as session:
        oldest = session.scalar(select(func.min(Job.created_at)).where(Job.status.in_(UNFINISHED), Job.attempt > 0))
    return oldest.timestamp() - context.settings.orphan_seconds if oldest else time.time()


def _collect_unknown(context: Context, kind: str, before: float) -> None:
    for folders in _folders(context.storage, kind):
        for unknown in folders.keys() - _known(context, kind, folders):
            if all(file.modified < before for file in folders[unknown]):
                log.info("Removing the files of %s, which is not in the database", unknown)
                context.storage.delete_folder(f"{kind}/{unknown}")


def _collect_ended_attempts(context: Context, before: float) -> None:
    """A finished job needs only the results of the attempt that succeeded."""
    for folders in _folders(context.storage, "jobs"):
        finished = select(Job.id, Job.status, Job.attempt).where(Job.id.in_(folders), Job.status.not_in(UNFINISHED))
        with context.database.read() as session:
            jobs = session.execute(finished).all()
        for job_id, status, attempt in jobs:
            for file in folders[job_id]:
                needed = status == "succeeded" and file.key.startswith(f"{attempt_folder(job_id, attempt)}/")
                if not needed and file.modified < before:
                    log.info("Removing %s, which its finished job does not need", file.key)
                    context.storage.delete(file.key)


def _folders(storage: Storage, kind: str) -> Iterator[Folders]:
    """In batches. Whatever is not named for an id is someone else's, and is left out."""
    folders: Folders = defaultdict(list)
    for file in storage.files(kind):
        if looks_like_id(name := file.key.split("/")[1]):
            folders[name].append(file)
    remaining = iter(folders.items())
    while batch := dict(islice(remaining, _IDS_PER_QUERY)):
        yield batch


def _known(context: Context, kind: str, folders: Folders) -> set[str]:
    table = _TABLES[kind]
    with context.database.read() as session:
        known = set(session.scalars(select(table.id).where(table.id.in_(folders))))
        if table is Dataset:  # A deleted version's rows may still be a part of later ones.
            known.update(session.scalars(select(BorrowedFolder.id).where(BorrowedFolder.id.in_(folders))))
    return known
