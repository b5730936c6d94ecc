"""What the API and the workers share, opened once in each process."""

from dataclasses import dataclass
from typing import Self

from app.database import Database
from app.models.cache import ModelCache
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

    @classmethod
    def open(cls, settings: Settings) -> Self:
        storage = Storage(settings.storage)
        models = ModelCache(storage, settings.model_cache_size)
        return cls(settings, Database(settings.database), storage, Queue(settings), models)
