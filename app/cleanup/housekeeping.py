"""Periodic care of the storage: removing the files that are due to go, and reporting orphans.

An orphan is a stored folder that the database has no record of, as after the restore of an older database. Orphans are
reported, and only an operator removes them.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import Self

from pydantic import BaseModel
from sqlalchemy import literal, select, union

from app.core import removals
from app.core.context import Context
from app.core.names import looks_like_id
from app.core.periodic import every
from app.core.removals import Removal
from app.core.storage import StoredFile
from app.datasets.tables import BorrowedFolder, Dataset
from app.jobs.tables import Job
from app.models.tables import ModelVersion
from app.monitoring.tables import Monitor
from app.schedules.tables import Schedule
from app.studies.tables import Study

_PERIOD_SECONDS = 60
_REPORT_SECONDS = 3600  # Looking for orphans lists the whole storage.

log = logging.getLogger(__name__)

# Each top folder, and the ids that its folders are named for. A deleted dataset's rows may be a part of later ones.
_ID_COLUMNS = {
    "datasets": (Dataset.id, BorrowedFolder.id),
    "models": (ModelVersion.id,),
    "jobs": (Job.id,),
    "studies": (Study.id,),
    "schedules": (Schedule.id,),
    "monitors": (Monitor.id,),
}
_IDS_PER_QUERY = 300


@contextmanager
def housekeeping(context: Context) -> Iterator[None]:
    """Tidy the storage every minute, and report orphans every hour, while the block runs."""
    report_at = time.monotonic()

    def report_if_due() -> None:
        nonlocal report_at
        if time.monotonic() >= report_at:
            report_orphans(context)
            report_at = time.monotonic() + _REPORT_SECONDS

    removals.free_space(context)
    with every(_PERIOD_SECONDS, lambda: tidy(context)), every(_PERIOD_SECONDS, report_if_due):
        yield


def clearing_scratch(context: Context) -> AbstractContextManager[None]:
    """Clear a worker's stale scratch files while the block runs.

    With a bucket, its scratch files are on a disk that no API process sees.
    """
    return every(_PERIOD_SECONDS, lambda: _clear_scratch(context))


def tidy(context: Context) -> None:
    _clear_scratch(context)
    removals.free_space(context)
    removals.remove_due(context)


def report_orphans(context: Context) -> None:
    if orphans := find_orphans(context):
        log.warning(
            "The storage has %d folders that this database has never heard of, such as %s. They are kept: "
            "`boostyard orphans list` shows them.",
            len(orphans),
            orphans[-1].folder,
        )


def _clear_scratch(context: Context) -> None:
    context.storage.clear_scratch(time.time() - context.settings.orphan_seconds)


class Orphan(BaseModel):
    folder: str
    files: list[str]
    size: int
    written_at: datetime

    @classmethod
    def of(cls, folder: str, files: list[StoredFile]) -> Self:
        return cls(
            folder=folder,
            files=sorted(file.key.removeprefix(f"{folder}/") for file in files),
            size=sum(file.size for file in files),
            written_at=datetime.fromtimestamp(max(file.modified for file in files), UTC),
        )


def find_orphans(context: Context) -> list[Orphan]:
    """List the stored folders that have no row.

    Oldest first within each kind. Whatever is not named for an id is someone else's, and is left out.
    """
    orphans = []
    for kind in _ID_COLUMNS:
        folders = defaultdict[str, list[StoredFile]](list)
        for file in context.storage.files(kind):
            if looks_like_id(name := file.key.split("/")[1]):
                folders[name].append(file)
        remaining = iter(sorted(folders))
        while ids := list(islice(remaining, _IDS_PER_QUERY)):
            known = _known_folders(context, kind, ids)
            orphans += [Orphan.of(f"{kind}/{name}", folders[name]) for name in ids if f"{kind}/{name}" not in known]
    return orphans


def _known_folders(context: Context, kind: str, ids: list[str]) -> set[str]:
    """Which of these folders have a row or a removal record.

    One query, so that a folder is found even as its record gives way to its row.
    """
    rows = (select(literal(f"{kind}/") + column).where(column.in_(ids)) for column in _ID_COLUMNS[kind])
    records = select(Removal.key).where(Removal.key.in_(f"{kind}/{name}" for name in ids))
    with context.database.read() as session:
        return set(session.scalars(union(*rows, records)))
