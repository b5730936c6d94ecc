"""The models that this process has loaded."""

from functools import lru_cache

from app.core.context import Context
from app.models.stored import model_key
from gpu_core import Model, load_model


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
        del self._given[model_id]

    def _load(self, model_id: str) -> Model:
        if model_id in self._given:
            return self._given[model_id]
        with self._storage.reading(model_key(model_id)) as path:
            return load_model(path)
