"""How Numba functions are compiled and cached.

Nothing here turns on fastmath, so LLVM neither reorders nor fuses floating-point operations, and a function
gives the same bits on every processor.
"""

import hashlib
import os
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import UserProvidedCacheLocator
from numba.extending import register_jitable

from gpu_core.kernel_cache import with_shared_cache

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parent.parent
_ENGINE_IMPORT = re.compile(r"^from (gpu_core[\w.]*) import", re.MULTILINE)


def row_function(function: F) -> F:
    """Compile a small function that is inlined into the loops that call it, so that they can be vectorised.

    It counts no references, so it may neither allocate an array nor return one.
    """
    return _compile(function, forceinline=True, _nrt=False)


def kernel(function: F) -> F:
    """Compile a serial function that releases the GIL. Any number of threads may call it at once."""
    return _compile(function)


def subroutine(function: F) -> F:
    """Compile a function that only compiled code may call. Without a wrapper for Python, it compiles sooner."""
    return _compile(function, no_cpython_wrapper=True)


def parallel_kernel(function: F) -> F:
    """Compile a function of `(part, parts, ...)`, whose parts `cpu.launcher` runs side by side."""
    return subroutine(function)


def also_compiled(function: F) -> F:
    """Leave a function as plain Python, and let compiled code call it too."""
    return cast(F, register_jitable(function))


def source_digest(function: Any) -> str:
    """A digest of a compiled function's file, and of all that it imports from the engine."""
    return _cache_folder(Path(function.py_func.__code__.co_filename)).name


class _CacheLocator(UserProvidedCacheLocator):  # type: ignore[misc]
    """Finds compiled code by its source's content, so that it still serves once the package is moved or reinstalled."""

    def get_cache_path(self) -> str:
        return str(_cache_folder(Path(self._py_file)))


def _compile(function: F, **options: bool) -> F:
    # Numba reads these settings while decorating. Other users of Numba in this process keep theirs.
    theirs = numba.config.CACHE_DIR, numba.config.CACHE_LOCATOR_CLASSES
    numba.config.CACHE_DIR = str(_cache_folder(Path(function.__code__.co_filename)))
    numba.config.CACHE_LOCATOR_CLASSES = f"{__name__}.{_CacheLocator.__name__},InTreeCacheLocator,UserWideCacheLocator"
    try:
        compiler = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
        return cast(F, with_shared_cache(compiler(function)))
    finally:
        numba.config.CACHE_DIR, numba.config.CACHE_LOCATOR_CLASSES = theirs


@cache
def _cache_folder(source: Path) -> Path:
    """A folder named after the file and all it imports: Numba alone misses an edit to a callee in another file."""
    files = [source]
    for file in files:
        files += [imported for imported in _read(file)[1] if imported not in files]
    digest = hashlib.sha256(b"".join(_read(file)[0] for file in files)).hexdigest()[:16]
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("BOOSTYARD_KERNEL_CACHE") or user_cache / "boostyard") / digest


@cache
def _read(source: Path) -> tuple[bytes, list[Path]]:
    """A file's text, and the engine's modules that it imports from."""
    text = source.read_bytes()
    modules = [_ROOT / f"{name.replace('.', '/')}.py" for name in _ENGINE_IMPORT.findall(text.decode())]
    return text, [module for module in modules if module.is_file()]
