"""The CUDA calls beneath real CuPy, answered by the emulator.

CuPy itself compiles the sources with NVRTC, packs the arguments and pools the memory. Its compiled modules find each
other's functions in `__pyx_capi__` as they load, so `install` must run before anything imports `cupy`.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from ctypes import c_int, c_size_t, c_ssize_t, c_uint, c_void_p, py_object
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gpu_core.backends.cuda.sources import FOLDER, Kernel, kernels_in
from tests.emulator.device import DEFAULT_LIMITS
from tests.emulator.driver import DEFAULT_MEMORY_BYTES, EmulatedDriver, Order

_INSUFFICIENT_DRIVER = 35
_UNCORRECTABLE_MEMORY_ERROR = 214
_ALIGNMENT = 512
_Handle = c_ssize_t

_capsule_name = ctypes.PYFUNCTYPE(c_void_p, py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_new_capsule = ctypes.PYFUNCTYPE(py_object, c_void_p, c_void_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))


@dataclass(frozen=True)
class Gpu:
    """The GPU that CuPy is to find, and what is wrong with it."""

    capability: tuple[int, int] = (9, 0)
    memory_bytes: int = DEFAULT_MEMORY_BYTES
    driver_is_too_old: bool = False
    breaks_once_exists: str | None = None  # A file. From then on, every copy fails.
    usage_file: str | None = None  # Made at the first allocation, and holds the bytes that are taken.


class _Runtime:
    """Queued work runs only when the host waits for it, which is the latest that CUDA allows."""

    def __init__(self, gpu: Gpu, error: type[Exception]) -> None:
        self._gpu, self._error = gpu, error
        self._emulator = EmulatedDriver(DEFAULT_LIMITS, Order.SHUFFLED, gpu.memory_bytes)
        self._queue: list[Callable[[], object]] = []
        self._allocations: dict[int, object] = {}
        self._binaries: list[bytes] = []
        self._kernels: list[Kernel] = []

    def count_devices(self) -> int:
        if self._gpu.driver_is_too_old:
            raise self._error(_INSUFFICIENT_DRIVER)
        return 1

    def attribute(self, number: int, _device: int) -> int:
        major, minor = self._gpu.capability
        known = {16: DEFAULT_LIMITS.multiprocessors, 75: major, 76: minor, 97: DEFAULT_LIMITS.shared_bytes}
        return known.get(number, 0)

    def allocate(self, size: int, pinned: bool = False) -> int:
        memory, address = self._emulator.allocate(size + _ALIGNMENT, pinned)
        address += -address % _ALIGNMENT
        self._allocations[address] = memory
        self._note_usage()
        return address

    def free(self, address: int) -> None:
        self.synchronize()
        del self._allocations[address]
        self._note_usage()

    def memory_info(self) -> tuple[int, int]:
        return self._emulator.free_bytes(), self._gpu.memory_bytes

    def fill(self, target: int, value: int, size: int, _stream: int) -> None:
        self._queue.append(partial(ctypes.memset, target, value, size))

    def copy(self, target: int, source: int, size: int, _kind: int, _stream: int) -> None:
        if self._gpu.breaks_once_exists and Path(self._gpu.breaks_once_exists).exists():
            raise self._error(_UNCORRECTABLE_MEMORY_ERROR)
        self._queue.append(partial(ctypes.memmove, target, source, size))

    def synchronize(self, _stream: int = 0) -> None:
        queue, self._queue = self._queue, []
        for work in queue:
            work()

    def load_module(self, binary: bytes) -> int:
        self._binaries.append(binary)
        return len(self._binaries)

    def find_function(self, module: int, name: str) -> int:
        assert f".text.{name}\0".encode() in self._binaries[module - 1], f"NVRTC's binary lacks {name}."
        self._kernels.append(next(found for file in FOLDER.glob("*.cu") if (found := kernels_in(file).get(name))))
        return len(self._kernels)

    def set_function_attribute(self, function: int, number: int, value: int) -> None:
        assert (number, value) == (8, DEFAULT_LIMITS.shared_bytes), "Only the limit of shared memory is emulated."
        self._emulator.allow_all_shared_memory(self._kernels[function - 1])

    def launch(self, function: int, *values: int) -> None:
        *grid, threads, _, _, shared_bytes, _stream, packed, _extra = values
        kernel = self._kernels[function - 1]
        pointers = (c_void_p * len(kernel.parameters)).from_address(packed)
        dtypes = [np.dtype(np.uint64) if parameter.is_array else parameter.dtype for parameter in kernel.parameters]
        arguments = tuple(
            np.frombuffer(ctypes.string_at(pointer, dtype.itemsize), dtype)[0]
            for pointer, dtype in zip(pointers, dtypes, strict=True)
        )
        self._queue.append(partial(self._emulator.launch, kernel, tuple(grid), threads, shared_bytes, arguments))

    def _note_usage(self) -> None:
        if self._gpu.usage_file:
            Path(self._gpu.usage_file).write_text(str(self._gpu.memory_bytes - self._emulator.free_bytes()))


def install(gpu: Gpu) -> None:
    """From now on, CuPy in this process finds that GPU."""
    assert "cupy" not in sys.modules, "CuPy has already bound the real calls."
    from cupy_backends.cuda.api import driver, runtime

    emulated = _Runtime(gpu, runtime.CUDARuntimeError)
    in_driver, in_runtime = partial(_redirect, driver), partial(_redirect, runtime)
    in_driver("moduleLoadData", emulated.load_module, _Handle, py_object)
    in_driver("moduleUnload", _do_nothing, py_object, _Handle)
    in_driver("moduleGetFunction", emulated.find_function, _Handle, _Handle, py_object)
    in_driver("funcGetAttribute", lambda *_: 0, c_int, c_int, _Handle)
    in_driver("funcSetAttribute", emulated.set_function_attribute, py_object, _Handle, c_int, c_int)
    in_driver("launchKernel", emulated.launch, py_object, _Handle, *[c_uint] * 7, *[_Handle] * 3)
    in_runtime("driverGetVersion", lambda: 11080 if gpu.driver_is_too_old else 13000, c_int)
    in_runtime("getDeviceCount", emulated.count_devices, c_int)
    in_runtime("getDevice", lambda: 0, c_int)
    in_runtime("setDevice", _do_nothing, py_object, c_int)
    in_runtime("_ensure_context", _do_nothing, py_object)
    in_runtime("deviceGetAttribute", emulated.attribute, c_int, c_int, c_int)
    in_runtime("malloc", emulated.allocate, _Handle, c_size_t)
    in_runtime("hostAlloc", lambda size, _flags: emulated.allocate(size, pinned=True), _Handle, c_size_t, c_uint)
    in_runtime("free", emulated.free, py_object, _Handle)
    in_runtime("freeHost", emulated.free, py_object, _Handle)
    in_runtime("memGetInfo", emulated.memory_info, py_object)
    in_runtime("memsetAsync", emulated.fill, py_object, _Handle, c_int, c_size_t, _Handle)
    in_runtime("memcpyAsync", emulated.copy, py_object, _Handle, _Handle, c_size_t, c_int, _Handle)
    in_runtime("streamIsCapturing", lambda _stream: 0, c_int, _Handle)
    in_runtime("streamSynchronize", emulated.synchronize, py_object, _Handle)


def settings_for(gpu: Gpu, folder: Path) -> dict[str, str]:
    """The environment in which every Python process installs that GPU as it starts. It keeps a file in the folder."""
    (folder / "sitecustomize.py").write_text(f"from {__name__} import Gpu, install\ninstall({gpu!r})\n")
    return {"PYTHONPATH": f"{folder}{os.pathsep}{Path(__file__).parents[2]}"}


def _do_nothing(*_: object) -> None:
    pass


def _redirect(module: ModuleType, name: str, function: Callable[..., Any], result: Any, *parameters: Any) -> None:
    """Replace a function for its callers in Python and in Cython. The types are those of its C signature."""

    def called_from_cython(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception:  # ctypes would swallow it, and hand CuPy junk.
            sys.excepthook(*sys.exc_info())
            os._exit(1)

    # Cython passes most of these a last flag, which the C calling convention lets a callee ignore.
    callback = ctypes.PYFUNCTYPE(result, *parameters)(called_from_cython)
    original = module.__pyx_capi__[name]
    for kept in (callback, original):  # CuPy frees memory even while Python shuts down, so these must never go.
        ctypes.pythonapi.Py_IncRef(py_object(kept))
    module.__pyx_capi__[name] = _new_capsule(ctypes.cast(callback, c_void_p), _capsule_name(original), None)
    setattr(module, name, function)
