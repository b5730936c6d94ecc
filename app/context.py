"""The three things that the API and the workers share, opened once in each process."""

from dataclasses import dataclass
from typing import Self

from app.database import Database
from app.queue import Queue
from app.settings import Settings
from app.storage import Storage


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    storage: Storage
    queue: Queue

    @classmethod
    def open(cls, settings: Settings) -> Self:
        return cls(settings, Database(settings.database), Storage(settings.storage), Queue(settings))
