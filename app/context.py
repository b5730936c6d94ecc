"""What the API and the workers share, opened once in each process."""

from dataclasses import dataclass
from typing import Self

from app.database import Database
from app.models.cache import ModelCache
from app.models.references import KnownReferences
from app.queue import Queue
from app.settings import Settings
from app.storage import Storage


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    storage: Storage
    queue: Queue
    models: ModelCache
    references: KnownReferences

    @classmethod
    def open(cls, settings: Settings) -> Self:
        database, storage = Database(settings.database), Storage(settings.storage)
        models = ModelCache(storage, settings.model_cache_size)
        references = KnownReferences(database, settings.outage_seconds)
        return cls(settings, database, storage, Queue(settings), models, references)
