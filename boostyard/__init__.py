"""Boostyard from Python. `Client` speaks to a running service, and `boostyard.estimators` trains in this process."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["BoostyardError", "BoostyardWarning", "Client", "RemoteModel", "TableFile"]

if TYPE_CHECKING:
    from boostyard.client import BoostyardError, BoostyardWarning, Client, RemoteModel, TableFile
else:

    def __getattr__(name: str) -> object:
        # On first use, so that `boostyard --help` does not wait for httpx and pydantic.
        if name not in __all__:
            raise AttributeError(f"module 'boostyard' has no attribute {name!r}")
        return getattr(import_module("boostyard.client"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
