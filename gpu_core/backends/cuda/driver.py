"""The only module that calls CuPy. It deals in addresses and byte counts, and leaves all checking to `Device`."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from gpu_core.backends.cuda.sources import COMPILE_OPTIONS, Kernel, source_text
from gpu_core.errors import DeviceUnavailable

_NO_DEVICE = 100  # cudaErrorNoDevice


@dataclass(frozen=True)
class Limits:
    """The sizes of a GPU that launches are fitted to."""

    multiprocessors: int
    shared_bytes: int  # the most that one block can have, static and dynamic together, once its kernel has opted in


class Driver(Protocol):
    """The raw operations of one GPU. CuPy implements them, and so does the tests' emulator."""

    limits: Limits

    def allocate(self, size: int, pinned: bool) -> tuple[object, int]:
        """An object that frees the memory when it is dropped, and the memory's address."""

    def free_bytes(self) -> int: ...

    def synchronize(self) -> None: ...

    def zero(self, target: int, size: int) -> None: ...

    def copy(self, target: int, source: int, size: int) -> None: ...

    def upload(self, target: int, source: int, size: int) -> None: ...

    def download(self, target: int, source: int, size: int) -> None: ...

    def allow_all_shared_memory(self, kernel: Kernel) -> None:
        """Lift the kernel's limit of 48 KB."""

    def launch(
        self, kernel: Kernel, grid: tuple[int, ...], threads: int, shared_bytes: int, arguments: tuple[np.generic, ...]
    ) -> None: ...


def count_gpus() -> int:
    return _look_for_gpus()[0]


def open_driver() -> Driver:
    count, why_none = _look_for_gpus()
    if count == 0:
        raise DeviceUnavailable(f"No GPU can be used: {why_none}")
    return CupyDriver()


def _look_for_gpus() -> tuple[int, str]:
    """The number of GPUs, and the cause if it is 0."""
    if find_spec("cupy") is None:
        return 0, "CuPy is not installed. Install boostyard[cuda12] or boostyard[cuda13]."
    try:
        from cupy.cuda import runtime
    except ImportError as error:
        raise DeviceUnavailable(f"CuPy is installed but cannot be loaded: {error}") from error
    try:
        if runtime.driverGetVersion() == 0:
            return 0, "no NVIDIA driver is installed."
        count = int(runtime.getDeviceCount())
    except runtime.CUDARuntimeError as error:
        if error.status != _NO_DEVICE:
            raise DeviceUnavailable(f"The NVIDIA driver is installed but does not work: {error}") from error
        count = 0
    return count, "the NVIDIA driver sees no GPU."


class CupyDriver:
    """The `Driver` of CuPy's current device and stream."""

    def __init__(self) -> None:
        import cupy

        self._cupy = cupy
        self._runtime = cupy.cuda.runtime
        self._modules: dict[Path, Any] = {}
        self._functions: dict[Kernel, Any] = {}
        attributes = cupy.cuda.Device().attributes
        self.limits = Limits(attributes["MultiProcessorCount"], attributes["MaxSharedMemoryPerBlockOptin"])

    def allocate(self, size: int, pinned: bool) -> tuple[object, int]:
        # Addresses are unified, so a kernel reaches mapped host memory at the address that the host uses.
        cuda = self._cupy.cuda
        memory = cuda.PinnedMemory(size, self._runtime.hostAllocMapped) if pinned else cuda.alloc(size)
        return memory, memory.ptr

    def free_bytes(self) -> int:
        # The driver counts what CuPy's pool keeps for reuse as taken.
        return int(self._runtime.memGetInfo()[0] + self._cupy.get_default_memory_pool().free_bytes())

    def synchronize(self) -> None:
        self._stream().synchronize()

    def zero(self, target: int, size: int) -> None:
        self._runtime.memsetAsync(target, 0, size, self._stream().ptr)

    def copy(self, target: int, source: int, size: int) -> None:
        self._runtime.memcpyAsync(target, source, size, self._runtime.memcpyDefault, self._stream().ptr)

    def upload(self, target: int, source: int, size: int) -> None:
        # From pageable memory, the driver has taken its own copy of the source by the time this returns.
        self._runtime.memcpyAsync(target, source, size, self._runtime.memcpyDefault, self._stream().ptr)

    def download(self, target: int, source: int, size: int) -> None:
        stream = self._stream()
        self._runtime.memcpyAsync(target, source, size, self._runtime.memcpyDefault, stream.ptr)
        stream.synchronize()

    def allow_all_shared_memory(self, kernel: Kernel) -> None:
        function = self._function(kernel)
        function.max_dynamic_shared_size_bytes = self.limits.shared_bytes - function.shared_size_bytes

    def launch(
        self, kernel: Kernel, grid: tuple[int, ...], threads: int, shared_bytes: int, arguments: tuple[np.generic, ...]
    ) -> None:
        self._function(kernel)(grid, (threads,), arguments, shared_mem=shared_bytes)

    def _stream(self) -> Any:
        return self._cupy.cuda.get_current_stream()

    def _function(self, kernel: Kernel) -> Any:
        if kernel not in self._functions:
            if kernel.file not in self._modules:
                self._modules[kernel.file] = self._cupy.RawModule(
                    code=source_text(kernel.file), options=COMPILE_OPTIONS
                )
            self._functions[kernel] = self._modules[kernel.file].get_function(kernel.name)
        return self._functions[kernel]
