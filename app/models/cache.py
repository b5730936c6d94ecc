"""The models that this process has loaded for prediction."""

from collections.abc import Callable
from functools import lru_cache

from app.models.stored import model_key
from app.storage import Storage
from gpu_core.model.file import load_model
from gpu_core.model.model import Model

ModelCache = Callable[[str], Model]


def model_cache(storage: Storage, size: int) -> ModelCache:
    """Models by id. An id's model never changes, so no entry goes stale."""

    @lru_cache(maxsize=size)
    def load(model_id: str) -> Model:
        with storage.reading(model_key(model_id)) as path:
            return load_model(path)

    return load
