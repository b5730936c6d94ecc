"""The CUDA calls beneath real CuPy, answered by the emulator.

CuPy itself compiles the sources with NVRTC, packs the arguments and pools the memory. Its compiled modules find each
other's functions in `__pyx_capi__` as they load, so `install` must run before anything imports `cupy`.
"""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import c_int, c_size_t, c_ssize_t, c_uint, c_void_p, py_object
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from gpu_core.backends.cuda.driver import Work
from gpu_core.backends.cuda.sources import FOLDER, Kernel, kernels_in
from tests.emulator.device import DEFAULT_LIMITS
from tests.emulator.driver import DEFAULT_MEMORY_BYTES, EmulatedDriver, GraphFault, Order

_INSUFFICIENT_DRIVER = 35
_UNCORRECTABLE_MEMORY_ERROR = 214
_ALIGNMENT = 512
_DEFAULT_STREAM = 0
_FIRST_OWN_STREAM = 3  # 1 and 2 are other names for default streams.
_NON_BLOCKING = 1  # cudaStreamNonBlocking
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


class EmulatedRuntime:
    """Queued work runs only when the host waits for it, which is the latest that CUDA allows."""

    def __init__(self, gpu: Gpu, error: type[Exception], emulator: EmulatedDriver) -> None:
        self._gpu, self._error = gpu, error
        self._emulator = emulator
        self.seconds = 0.0  # of CPU time in running kernels, and in unpacking and capturing them
        self._queue: list[Work] = []
        self._captures: dict[int, list[Work] | None] = {}  # by stream, but for the default one
        self._graphs: dict[int, Work] = {}
        self._graph_count = 0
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
        self._refuse_in_capture("allocate")
        memory, address = self._emulator.allocate(size + _ALIGNMENT, pinned)
        address += -address % _ALIGNMENT
        self._allocations[address] = memory
        self._note_usage()
        return address

    def free(self, address: int) -> None:
        self._drain()
        del self._allocations[address]
        self._note_usage()

    def memory_info(self) -> tuple[int, int]:
        return self._emulator.free_bytes(), self._gpu.memory_bytes

    def fill(self, target: int, value: int, size: int, stream: int) -> None:
        assert value == 0, "Only zeros are emulated."
        self._add(stream, partial(self._emulator.zero, target, size))

    def copy(self, target: int, source: int, size: int, _kind: int, stream: int) -> None:
        if self._gpu.breaks_once_exists and Path(self._gpu.breaks_once_exists).exists():
            raise self._error(_UNCORRECTABLE_MEMORY_ERROR)
        self._add(stream, partial(self._emulator.copy, target, source, size))

    def synchronize(self, _stream: int = _DEFAULT_STREAM) -> None:
        self._refuse_in_capture("wait")
        self._drain()

    def create_stream(self, flags: int, _priority: int) -> int:
        assert flags == _NON_BLOCKING, "While a blocking stream captures, no thread may use the default one."
        stream = _FIRST_OWN_STREAM + len(self._captures)
        self._captures[stream] = None
        return stream

    def is_capturing(self, stream: int) -> bool:
        return self._captures.get(stream) is not None

    def begin_capture(self, stream: int, *_mode: int) -> None:
        if stream == _DEFAULT_STREAM or self.is_capturing(stream):
            raise GraphFault("The default stream cannot be captured, nor one that is capturing.")
        self._captures[stream] = []

    def end_capture(self, stream: int) -> int:
        work, self._captures[stream] = self._captures[stream], None
        assert work is not None, "The stream is not capturing."
        self._graph_count += 1
        with self._timed():
            self._graphs[self._graph_count] = self._emulator.capture(work)
        return self._graph_count

    def launch_graph(self, graph: int, stream: int) -> None:
        self._add(stream, self._graphs[graph])

    def destroy_graph(self, graph: int) -> None:
        del self._graphs[graph]

    def load_module(self, binary: bytes) -> int:
        self._refuse_in_capture("load a module")
        self._binaries.append(binary)
        return len(self._binaries)

    def find_function(self, module: int, name: str) -> int:
        assert f".text.{name}\0".encode() in self._binaries[module - 1], f"NVRTC's binary lacks {name}."
        self._kernels.append(next(found for file in FOLDER.glob("*.cu") if (found := kernels_in(file).get(name))))
        self._emulator.load(self._kernels[-1])
        return len(self._kernels)

    def set_function_attribute(self, function: int, number: int, value: int) -> None:
        assert (number, value) == (8, DEFAULT_LIMITS.shared_bytes), "Only the limit of shared memory is emulated."
        self._emulator.allow_all_shared_memory(self._kernels[function - 1])

    def launch(self, function: int, *values: int) -> None:
        with self._timed():
            *grid, threads, _, _, shared_bytes, stream, packed, _extra = values
            kernel = self._kernels[function - 1]
            pointers = (c_void_p * len(kernel.parameters)).from_address(packed)
            dtypes = [np.dtype(np.uint64 if each.is_array else each.dtype) for each in kernel.parameters]
            arguments = tuple(
                np.frombuffer(ctypes.string_at(pointer, dtype.itemsize), dtype)[0]
                for pointer, dtype in zip(pointers, dtypes, strict=True)
            )
            self._add(stream, partial(self._emulator.launch, kernel, tuple(grid), threads, shared_bytes, arguments))

    def _add(self, stream: int, work: Work) -> None:
        if stream == _DEFAULT_STREAM:
            self._refuse_in_capture("use the default stream")
            self._queue.append(work)
        else:
            captured = self._captures[stream]
            assert captured is not None, "Work on another stream would not keep its order with the default one's."
            captured.append(work)

    def _drain(self) -> None:
        with self._timed():
            while self._queue:
                self._queue.pop(0)()

    def _refuse_in_capture(self, action: str) -> None:
        if any(work is not None for work in self._captures.values()):
            raise GraphFault(f"The host cannot {action} during a capture.")

    @contextmanager
    def _timed(self) -> Iterator[None]:
        before, start = self.seconds, time.thread_time()
        yield
        self.seconds = before + time.thread_time() - start

    def _note_usage(self) -> None:
        if self._gpu.usage_file:
            Path(self._gpu.usage_file).write_text(str(self._gpu.memory_bytes - self._emulator.free_bytes()))


def install(gpu: Gpu, emulator: EmulatedDriver | None = None) -> EmulatedRuntime:
    """From now on, CuPy in this process finds that GPU."""
    assert "cupy" not in sys.modules, "CuPy has already bound the real calls."
    from cupy_backends.cuda.api import driver, runtime

    emulator = emulator or EmulatedDriver(DEFAULT_LIMITS, Order.SHUFFLED, gpu.memory_bytes)
    emulated = EmulatedRuntime(gpu, runtime.CUDARuntimeError, emulator)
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
    in_runtime("streamIsCapturing", emulated.is_capturing, c_int, _Handle)
    in_runtime("streamCreateWithPriority", emulated.create_stream, _Handle, c_uint, c_int)
    in_runtime("streamDestroy", _do_nothing, py_object, _Handle)
    in_runtime("streamBeginCapture", emulated.begin_capture, py_object, _Handle)
    in_runtime("streamEndCapture", emulated.end_capture, _Handle, _Handle)
    in_runtime("graphInstantiate", lambda graph: graph, _Handle, _Handle)
    in_runtime("graphLaunch", emulated.launch_graph, py_object, _Handle, _Handle)
    in_runtime("graphDestroy", _do_nothing, py_object, _Handle)
    in_runtime("graphExecDestroy", emulated.destroy_graph, py_object, _Handle)
    in_runtime("streamSynchronize", emulated.synchronize, py_object, _Handle)
    return emulated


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
