"""Numba's cache of compiled code, made cheaper to load from and safe for several processes to fill side by side."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.runtime import rtsys

_PATIENCE_SECONDS = 60  # The other process may have been frozen.
_RETRY_SECONDS = 0.05


def with_shared_cache(dispatcher: Any) -> Any:
    """Cache a Numba function on disk. A process that finds another compiling it waits for the result."""
    cache = dispatcher._cache = _Cache(dispatcher.py_func)
    load_or_compile = dispatcher.compile

    def compile_once(signature: Any) -> Any:
        with global_compiler_lock:
            if signature in dispatcher.overloads or cache.holds(signature, dispatcher.targetctx):
                return load_or_compile(signature)
            # Callers lock before their callees, so no two processes can wait for each other.
            with _locked(Path(cache.cache_path, f"{dispatcher.py_func.__qualname__}.lock")):
                return load_or_compile(signature)

    dispatcher.compile = compile_once
    return dispatcher


class _Cache(FunctionCache):  # type: ignore[misc]
    def holds(self, signature: Any, context: Any) -> bool:
        return self._index_key(signature, context.codegen()) in self._cache_file._load_index()

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Load compiled code, or return None.

        Numba would first import all that it can compile, and any SciPy with its BLAS. Loading needs only the runtime.
        """
        rtsys.initialize(context)
        return self._load_overload(signature, context)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """Hold a lock on the file if that can be had. Without it, the work is at worst done twice."""
    deadline = time.monotonic() + _PATIENCE_SECONDS
    with ExitStack() as stack:
        with suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(path.open("wb"))
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(_RETRY_SECONDS)
        yield
