"""What a process keeps in memory to predict: loaded models, and the version that each reference last meant.

With both, predictions go on through an outage of the database or the storage.
"""

import time
from collections import OrderedDict
from contextlib import AbstractContextManager, suppress
from threading import Lock
from typing import NamedTuple
from weakref import WeakSet

from sqlalchemy.exc import OperationalError

from app.core.context import Context
from app.core.errors import NotFound
from app.core.periodic import every
from app.core.spot_checks import SpotChecks
from app.core.versions import query_for, resolve
from app.models.tables import ModelVersion
from boostyard.pipeline.models.stored import model_key
from boostyard.pipeline.storage import StorageError
from gpu_core import Model, load_model

_REFRESH_SECONDS = 5
_MOST_REFERENCES = 256


class ModelUnreadable(StorageError):
    """The storage failed while a model was being loaded."""


class ModelCache:
    """The most recently used models, by id. An id's model never changes, so no entry goes stale."""

    def __init__(self, context: Context) -> None:
        self._storage = context.storage
        self._size = context.settings.model_cache_size
        self._models = OrderedDict[str, Model]()  # the least recently used first
        self._lock = Lock()
        # Those that have scored plain rows, and so have built their indexes and loaded their kernels.
        self.warm = WeakSet[Model]()

    def get(self, model_id: str) -> Model:
        return self.loaded(model_id) or self.add(model_id, self.load(model_id))

    def loaded(self, model_id: str) -> Model | None:
        """The model, if it is in memory."""
        with self._lock:
            if model := self._models.get(model_id):
                self._models.move_to_end(model_id)
            return model

    def add(self, model_id: str, model: Model) -> Model:
        """Keep a model, unless a copy is here already. Return the one that is kept."""
        with self._lock:
            model = self._models.setdefault(model_id, model)
            if len(self._models) > self._size:
                self._models.popitem(last=False)
            return model

    def load(self, model_id: str) -> Model:
        """Read the model from the storage, without keeping it."""
        try:
            with self._storage.reading(model_key(model_id)) as path:
                return load_model(path)
        except StorageError as error:
            raise ModelUnreadable(*error.args) from error


class _Known(NamedTuple):
    version: ModelVersion
    asked_at: float
    id_query: str  # for a spot check


class KnownReferences:
    """The version that each model reference last meant, so that predictions outlast the database."""

    def __init__(self, context: Context) -> None:
        self._database = context.database
        self._checks = context.shared(SpotChecks)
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
        self._note_use(reference)
        return version

    async def confirmed_id(self, reference: str) -> str | None:
        """The id that the reference last meant, if the database says that it still does. Otherwise, `resolve` it."""
        known = self._known.get(reference)
        if known is None or await self._checks.ask(known.id_query) != known.version.id:
            return None
        self._note_use(reference)
        return known.version.id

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

    def _note_use(self, reference: str) -> None:
        with self._lock:
            if reference in self._known:
                self._known.move_to_end(reference)
            if len(self._known) > _MOST_REFERENCES:
                self._known.popitem(last=False)

    def _ask(self, reference: str) -> ModelVersion:
        asked_at = time.monotonic()
        try:
            with self._database.read() as session:
                version = resolve(session, ModelVersion, reference)
        except NotFound:
            with self._lock:
                self._known.pop(reference, None)
            raise
        known = self._known.get(reference)
        id_query = known.id_query if known else self._id_query(reference)
        with self._lock:
            # Of two answers that cross, the one to the later question is kept.
            if reference not in self._known or self._known[reference].asked_at < asked_at:
                self._known[reference] = _Known(version, asked_at, id_query)
        return version

    def _id_query(self, reference: str) -> str:
        return self._checks.text(query_for(ModelVersion, reference).with_only_columns(ModelVersion.id))
