"""Progress while Numba compiles kernels, which takes tens of seconds the first time that a machine needs them."""

import logging
import time
from typing import Any

from numba.core import event

_SECONDS_BETWEEN_LINES = 5

log = logging.getLogger(__name__)


def log_compilation(purpose: str) -> None:
    """From now on, log a line every few seconds while this process compiles. Cached kernels log nothing."""
    event.register("numba:compile", _Progress(purpose))


class _Progress(event.Listener):  # type: ignore[misc]
    """Counts our functions as they are compiled. Numba holds its lock meanwhile, so one thread calls at a time."""

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose
        self._count = 0
        self._logged_at = -float("inf")

    def on_start(self, compilation: Any) -> None:
        function = compilation.data["dispatcher"].py_func
        if not function.__module__.startswith("gpu_core."):
            return
        log.debug("Compiling %s.%s for %s", function.__module__, function.__name__, self._purpose)
        self._count += 1
        if time.monotonic() - self._logged_at >= _SECONDS_BETWEEN_LINES:
            self._logged_at = time.monotonic()
            name = function.__name__.strip("_")
            log.info("Compiling kernels for %s, once on this machine: number %d, %s", self._purpose, self._count, name)

    def on_end(self, compilation: Any) -> None:
        pass
