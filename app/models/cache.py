"""What a process keeps in memory to predict: loaded models, and the version that each reference last meant.

With both, predictions go on through an outage of the database or the storage.
"""

import time
from collections import OrderedDict
from contextlib import AbstractContextManager, suppress
from functools import lru_cache
from threading import Lock
from typing import NamedTuple

from sqlalchemy.exc import OperationalError

from app.core.context import Context
from app.core.errors import NotFound
from app.core.periodic import every
from app.core.storage import StorageError
from app.core.versions import resolve
from app.models.stored import model_key
from app.models.tables import ModelVersion
from gpu_core import Model, load_model

_REFRESH_SECONDS = 5
_MOST_REFERENCES = 256


class ModelUnreadable(StorageError):
    """The storage failed while a model was being loaded."""


class ModelCache:
    """The most recently used models, by id. An id's model never changes, so no entry goes stale."""

    def __init__(self, context: Context) -> None:
        self._storage = context.storage
        self._given: dict[str, Model] = {}
        self.get = lru_cache(maxsize=context.settings.model_cache_size)(self._load)

    def add(self, model_id: str, model: Model) -> None:
        """Take a model that another process has loaded."""
        self._given[model_id] = model
        self.get(model_id)
        self._given.pop(model_id, None)

    def _load(self, model_id: str) -> Model:
        if given := self._given.get(model_id):
            return given
        try:
            with self._storage.reading(model_key(model_id)) as path:
                return load_model(path)
        except StorageError as error:
            raise ModelUnreadable(*error.args) from error


class _Known(NamedTuple):
    version: ModelVersion
    asked_at: float


class KnownReferences:
    """The version that each model reference last meant, so that predictions outlast the database."""

    def __init__(self, context: Context) -> None:
        self._database = context.database
        self._outage_seconds = context.settings.outage_seconds
        self._known = OrderedDict[str, _Known]()  # the least recently used first
        self._lock = Lock()

    def resolve(self, reference: str) -> ModelVersion:
        """Ask the database. If it is down, return its last answer, for `outage_seconds` after it gave it."""
        try:
            version = self._ask(reference)
        except OperationalError:
            known = self._known.get(reference)
            if known is None or time.monotonic() - known.asked_at >= self._outage_seconds:
                raise
            return known.version
        with self._lock:
            if reference in self._known:
                self._known.move_to_end(reference)
            if len(self._known) > _MOST_REFERENCES:
                self._known.popitem(last=False)
        return version

    def refresh(self, name: str | None = None) -> None:
        """Ask again about every reference, or those to one name's models. An outage leaves them as they are."""
        with self._lock:
            references = [key for key, known in self._known.items() if name in (None, known.version.name)]
        with suppress(OperationalError):
            for reference in references:
                with suppress(NotFound):
                    self._ask(reference)

    def refreshing(self) -> AbstractContextManager[None]:
        """Refresh while the block runs, or a seldom used reference would meet an outage with a long replaced model."""
        return every(_REFRESH_SECONDS, self.refresh)

    def _ask(self, reference: str) -> ModelVersion:
        asked_at = time.monotonic()
        try:
            with self._database.read() as session:
                version = resolve(session, ModelVersion, reference)
        except NotFound:
            with self._lock:
                self._known.pop(reference, None)
            raise
        with self._lock:
            # Of two answers that cross, the one to the later question is kept.
            if reference not in self._known or self._known[reference].asked_at < asked_at:
                self._known[reference] = _Known(version, asked_at)
        return version
