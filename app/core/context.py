"""What the API and the workers share, opened once in each process."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar, cast

from app.core.database import Database
from app.core.queue import Queue
from app.core.settings import Settings
from boostyard.pipeline.storage import Storage

T = TypeVar("T")


@dataclass(frozen=True)
class Context:
    settings: Settings
    database: Database
    storage: Storage
    queue: Queue
    _shared: dict[object, Any] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        return cls(settings, Database(settings.database), Storage(settings.storage), Queue(settings))

    def shared(self, kind: Callable[["Context"], T]) -> T:
        """The process's one instance of a class from a higher floor, such as a cache. It is made on first use."""
        if kind not in self._shared:
            self._shared.setdefault(kind, kind(self))  # Of two threads that race, both get the first one's.
        return cast(T, self._shared[kind])
