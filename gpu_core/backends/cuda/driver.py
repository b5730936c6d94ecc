"""The only module that calls CuPy. It deals in addresses and byte counts, and leaves all checking to `Device`."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from gpu_core.backends.cuda.sources import COMPILE_OPTIONS, Kernel, source_text
from gpu_core.errors import DeviceUnavailable

_INSUFFICIENT_DRIVER = 35  # cudaErrorInsufficientDriver
_NO_DEVICE = 100  # cudaErrorNoDevice
_LEAST_CAPABILITY = 70  # The first to give a block 64 KB of shared memory.
_STAGING_BYTES = 1 << 20

# A call of a driver's `launch`, `zero` or `copy`, with its arguments bound.
Work = Callable[[], None]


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

    def upload(self, target: int, source: bytes | memoryview) -> None:
        """The source has been read by the time this returns."""

    def download(self, target: int, source: int, size: int) -> None: ...

    def load(self, kernel: Kernel) -> None:
        """Compile the kernel and put it on the device, ahead of its first launch."""

    def allow_all_shared_memory(self, kernel: Kernel) -> None:
        """Lift the kernel's limit of 48 KB."""

    def launch(
        self, kernel: Kernel, grid: tuple[int, ...], threads: int, shared_bytes: int, arguments: tuple[np.generic, ...]
    ) -> None: ...

    def capture(self, work: Sequence[Work]) -> Work:
        """Make a graph of work on loaded kernels and on device or pinned memory. Returns what launches the graph."""


def count_gpus() -> int:
    return _look_for_gpus()[0]


def open_driver() -> Driver:
    count, why_none = _look_for_gpus()
    if count == 0:
        raise DeviceUnavailable(f"No GPU can be used: {why_none}")
    return CupyDriver()


def release_gpu_memory() -> None:
    """Give back the memory that no array holds, which CuPy's pool would otherwise keep for this process."""
    if cupy := sys.modules.get("cupy"):
        cupy.get_default_memory_pool().free_all_blocks()


def _look_for_gpus() -> tuple[int, str]:
    """The number of GPUs, and the cause if it is 0. It makes no CUDA context, and so takes no GPU's memory."""
    if find_spec("cupy") is None:
        return 0, "CuPy is not installed. Install boostyard[cuda12] or boostyard[cuda13]."
    try:
        from cupy.cuda import runtime
    except ImportError as error:
        raise DeviceUnavailable(f"CuPy is installed but cannot be loaded: {error}") from error
    try:
        if runtime.driverGetVersion() == 0:
            return 0, "no NVIDIA driver is installed."
        if count := int(runtime.getDeviceCount()):
            _check_capability()
    except runtime.CUDARuntimeError as error:
        if error.status == _INSUFFICIENT_DRIVER:
            raise DeviceUnavailable(
                "The NVIDIA driver is too old for the installed CuPy (cudaErrorInsufficientDriver). CUDA 13 needs "
                "driver 580 or later, and CUDA 12 needs 525. Update the driver, or install boostyard[cuda12] in place "
                "of boostyard[cuda13]."
            ) from error
        if error.status != _NO_DEVICE:
            raise DeviceUnavailable(f"The NVIDIA driver is installed but does not work: {error}") from error
        count = 0
    return count, "the NVIDIA driver sees no GPU."


def _check_capability() -> None:
    from cupy import cuda

    try:
        least = max(_LEAST_CAPABILITY, min(cuda.nvrtc.getSupportedArchs()))
    except Exception as error:  # The loader's errors share no narrower class.
        raise DeviceUnavailable(
            f"NVRTC cannot be loaded. Install boostyard[cuda12] or boostyard[cuda13]. The error was: {error}"
        ) from error
    if (capability := int(cuda.Device().compute_capability)) < least:
        other_extra = ", or install boostyard[cuda12]" if capability >= _LEAST_CAPABILITY else ""
        raise DeviceUnavailable(
            f"The GPU has compute capability {capability / 10}, and training with the installed CUDA needs "
            f"{least / 10}. Use a newer GPU{other_extra}."
        )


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
        self._staging, self._staging_address = self.allocate(_STAGING_BYTES, pinned=True)
        self._staged = memoryview((ctypes.c_uint8 * _STAGING_BYTES).from_address(self._staging_address)).cast("B")
        self._staged_bytes = 0  # Those that queued uploads have yet to read.
        # The default stream cannot be captured. Nothing runs on this one: graphs are launched on the current stream.
        self._capture_stream = cupy.cuda.Stream(non_blocking=True)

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
        self._staged_bytes = 0

    def zero(self, target: int, size: int) -> None:
        self._runtime.memsetAsync(target, 0, size, self._stream().ptr)

    def copy(self, target: int, source: int, size: int) -> None:
        self._runtime.memcpyAsync(target, source, size, self._runtime.memcpyDefault, self._stream().ptr)

    def upload(self, target: int, source: bytes | memoryview) -> None:
        # A queued copy may read its source at any time until the next wait. A small source is set aside until then,
        # so that the uploads of a tree do not make the host wait.
        start, size = self._staged_bytes, len(source)
        if start + size <= _STAGING_BYTES:
            self._staged_bytes += size
            self._staged[start : start + size] = source
            self.copy(target, self._staging_address + start, size)
        else:
            self.copy(target, np.frombuffer(source, np.uint8).ctypes.data, size)
            self.synchronize()

    def download(self, target: int, source: int, size: int) -> None:
        self.copy(target, source, size)
        self.synchronize()

    def load(self, kernel: Kernel) -> None:
        self._function(kernel)

    def allow_all_shared_memory(self, kernel: Kernel) -> None:
        function = self._function(kernel)
        function.max_dynamic_shared_size_bytes = self.limits.shared_bytes - function.shared_size_bytes

    def launch(
        self, kernel: Kernel, grid: tuple[int, ...], threads: int, shared_bytes: int, arguments: tuple[np.generic, ...]
    ) -> None:
        self._function(kernel)(grid, (threads,), arguments, shared_mem=shared_bytes)

    def capture(self, work: Sequence[Work]) -> Work:
        with self._capture_stream as stream:
            # In the relaxed mode, the garbage collector may free memory meanwhile, and other threads are not hindered.
            stream.begin_capture(self._runtime.streamCaptureModeRelaxed)
            try:
                for each in work:
                    each()
            finally:
                graph = stream.end_capture()
        launch: Work = graph.launch
        return launch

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
