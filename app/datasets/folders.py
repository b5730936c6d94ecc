"""Which versions' folders later versions still read, and removing those that none does."""

from collections.abc import Collection

from sqlalchemy import delete, exists, update
from sqlalchemy.orm import Session

from app.core import removals
from app.datasets.summaries import SUMMARY
from app.datasets.tables import BorrowedFolder, Dataset
from boostyard.pipeline.datasets.manifest import MANIFEST, dataset_folder
from boostyard.pipeline.datasets.stored import ORIGINAL


def borrow(session: Session, dataset: Dataset, last: Dataset, folders: Collection[str]) -> None:
    """Record that a new version reads these folders, which `last` read too. The name must be locked."""
    if last.id in folders:
        session.merge(BorrowedFolder(id=last.id, name=last.name, first_version=last.version, last_version=last.version))
    session.execute(update(BorrowedFolder).where(BorrowedFolder.id.in_(folders)).values(last_version=dataset.version))


def release(session: Session, deleted: Dataset) -> None:
    """Record the removal of the files that a deleted version was the last to read. The name must be locked."""
    folder = BorrowedFolder
    is_read = exists().where(
        Dataset.name == folder.name, Dataset.version.between(folder.first_version, folder.last_version)
    )
    unused = set(session.scalars(delete(folder).where(folder.name == deleted.name, ~is_read).returning(folder.id)))
    if session.get(folder, deleted.id):  # Later versions read its rows, and nothing else of it.
        removals.add(session, *(f"{dataset_folder(deleted.id)}/{name}" for name in (ORIGINAL, MANIFEST, SUMMARY)))
    else:
        unused.add(deleted.id)
    removals.add(session, *map(dataset_folder, unused))
