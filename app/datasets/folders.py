"""Which versions' folders later versions still read, and removing those that none does."""

from collections.abc import Collection

from sqlalchemy import delete, exists, update
from sqlalchemy.orm import Session

from app.datasets.manifest import MANIFEST, dataset_folder
from app.datasets.stored import ORIGINAL
from app.datasets.summaries import SUMMARY
from app.datasets.tables import BorrowedFolder, Dataset
from app.storage import Storage


def borrow(session: Session, dataset: Dataset, last: Dataset, folders: Collection[str]) -> None:
    """Record that a new version reads these folders, which `last` read too. The name must be locked."""
    if last.id in folders:
        session.merge(BorrowedFolder(id=last.id, name=last.name, first_version=last.version, last_version=last.version))
    session.execute(update(BorrowedFolder).where(BorrowedFolder.id.in_(folders)).values(last_version=dataset.version))


def release(session: Session, deleted: Dataset) -> set[str]:
    """Forget the folders that a deleted version was the last to read, and return them. The name must be locked."""
    folder = BorrowedFolder
    is_read = exists().where(
        Dataset.name == folder.name, Dataset.version.between(folder.first_version, folder.last_version)
    )
    unused = set(session.scalars(delete(folder).where(folder.name == deleted.name, ~is_read).returning(folder.id)))
    return unused if session.get(folder, deleted.id) else unused | {deleted.id}


def remove(storage: Storage, deleted_id: str, unused: Collection[str]) -> None:
    """Of a deleted version that later ones borrow from, only the rows stay."""
    if deleted_id not in unused:
        for name in (ORIGINAL, MANIFEST, SUMMARY):
            storage.delete(f"{dataset_folder(deleted_id)}/{name}")
    for folder in unused:
        storage.delete_folder(dataset_folder(folder))
