"""Stored files that the database has never heard of, as after the restore of an older one.

They are reported, and only an operator removes them.
"""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import islice
from typing import Self

from pydantic import BaseModel
from sqlalchemy import literal, select, union

from app.context import Context
from app.datasets.tables import BorrowedFolder, Dataset
from app.ids import looks_like_id
from app.jobs.tables import Job
from app.models.tables import ModelVersion
from app.removals import Removal
from app.schedules.tables import Schedule
from app.storage import StoredFile
from app.studies.tables import Study

# Each top folder, and the ids that its folders are named for. A deleted dataset's rows may be a part of later ones.
_IDS = {
    "datasets": (Dataset.id, BorrowedFolder.id),
    "models": (ModelVersion.id,),
    "jobs": (Job.id,),
    "studies": (Study.id,),
    "schedules": (Schedule.id,),
}
_IDS_PER_QUERY = 300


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
    """Oldest first within each kind. Whatever is not named for an id is someone else's, and is left out."""
    orphans = []
    for kind in _IDS:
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
    """One query, so that a folder is found even as its record gives way to its row."""
    rows = (select(literal(f"{kind}/") + column).where(column.in_(ids)) for column in _IDS[kind])
    records = select(Removal.key).where(Removal.key.in_(f"{kind}/{name}" for name in ids))
    with context.database.read() as session:
        return set(session.scalars(union(*rows, records)))
