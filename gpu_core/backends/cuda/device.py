"""A CUDA device as the back end sees it: memory, copies and checked launches."""

import math
import operator
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.backends.cuda import driver
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.graphs import Arena, GraphRecording, wait
from gpu_core.backends.cuda.sources import Kernel, Parameter
from gpu_core.backends.cuda.traffic import DeviceTraffic
from gpu_core.errors import DeviceOutOfMemory
from gpu_core.machine import write_size

WARP = 32
_LARGEST_GRID = (2**31 - 1, 65535, 65535)

Argument = DeviceArray | int | float | np.integer[Any] | None


def gpu_count() -> int:
    """The number of GPUs: 0 with no CuPy or no driver. One that cannot be used raises DeviceUnavailable."""
    return driver.count_gpus()


def open_device() -> "Device":
    """The first visible GPU. Raises DeviceUnavailable, with the cause, if there is none."""
    return Device(driver.open_driver())


@dataclass
class Usage:
    """The bytes of the device's own memory that arrays hold."""

    held: int = 0
    peak: int = 0


class _Counted:
    """Keeps memory alive, and counts it as held for as long."""

    def __init__(self, memory: object, size: int, usage: Usage) -> None:
        self._memory, self._size, self._usage = memory, size, usage
        usage.held += size
        usage.peak = max(usage.peak, usage.held)

    def __del__(self) -> None:
        self._usage.held -= self._size


class Device:
    """One GPU. All work is queued on one stream, so it runs in the order of the calls."""

    def __init__(self, gpu: driver.Driver) -> None:
        self._driver = gpu
        self._opted_in: set[Kernel] = set()
        self.limits = gpu.limits
        self.traffic = DeviceTraffic()
        self.usage = Usage()
        self.recording: GraphRecording | None = None

    def free_bytes(self) -> int:
        return self._driver.free_bytes()

    def synchronize(self) -> None:
        if self.recording:
            self.recording.wait()
        else:
            wait(self._driver, self.traffic)

    @contextmanager
    def record(self, tables: Arena, downloads: Arena) -> Iterator[GraphRecording]:
        """Inside the block, work is checked and added to a recording, and none of it runs. Allocations do happen."""
        if self.recording:
            raise RuntimeError("A recorded function cannot call a recorder.")
        self.recording = GraphRecording(self._driver, self.traffic, tables, downloads)
        try:
            yield self.recording
            self.recording.end_graph()
        finally:
            self.recording = None

    def _queue(self, work: driver.Work, arrays: tuple[object, ...]) -> DeviceTraffic:
        """Queue work on these arrays, or record it. Returns where to count it."""
        if self.recording:
            return self.recording.queue(work, arrays)
        work()
        return self.traffic

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike, pinned: bool = False) -> DeviceArray:
        """A `pinned` array lies in host memory, which kernels read across the bus."""
        sizes = tuple(map(int, shape)) if isinstance(shape, tuple) else (int(shape),)
        size = max(1, math.prod(sizes) * np.dtype(dtype).itemsize)
        try:
            memory, address = self._driver.allocate(size, pinned)
        except MemoryError as error:
            if pinned:
                raise
            held = self.usage.held
            raise DeviceOutOfMemory(
                f"Training needs at least {write_size(held + size)} on the GPU, but could get only "
                f"{write_size(held)}. Free some, or use fewer rows or columns, or a lower depth or border_count."
            ) from error
        self.traffic.allocations += 1
        return DeviceArray(_Counted(memory, 0 if pinned else size, self.usage), address, sizes, np.dtype(dtype))

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        array = self.empty(shape, dtype)
        self.zero(array)
        return array

    def zero(self, array: DeviceArray) -> None:
        if array.size:
            self._queue(partial(self._driver.zero, array.address, array.nbytes), (array,)).fills_and_copies += 1

    def copy(self, source: DeviceArray, target: DeviceArray) -> None:
        _require_alike(source, target)
        if target.size:
            work = partial(self._driver.copy, target.address, source.address, target.nbytes)
            self._queue(work, (source, target)).fills_and_copies += 1

    def upload(self, values: NDArray[Any], target: DeviceArray | None = None) -> DeviceArray:
        """Copy into `target`, or into a new array. The caller may change `values` as soon as this returns."""
        if target is None:
            target = self.empty(values.shape, values.dtype)
        _require_alike(values, target)
        if self.recording:
            self.copy(self.recording.stage(values), target)
        elif target.size:
            self._driver.upload(target.address, np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)
            self.traffic.uploads += 1
            self.traffic.bytes_uploaded += target.nbytes
        return target

    def download(self, array: DeviceArray) -> NDArray[Any]:
        """Wait for all queued work, and copy an array to the host."""
        if self.recording:
            return self.recording.download(array)
        values = np.empty(array.shape, array.dtype)
        if array.size:
            self._driver.download(values.ctypes.data, array.address, array.nbytes)
            self.traffic.waits += 1
            self.traffic.downloads += 1
            self.traffic.bytes_downloaded += array.nbytes
        return values

    def blocks_for(self, items: int, items_per_block: int, per_multiprocessor: int = 8) -> int:
        """The grid of a kernel that strides over its items: no larger than the work, or than fills the device."""
        return max(1, min(-(-items // items_per_block), per_multiprocessor * self.limits.multiprocessors))

    def launch(
        self,
        kernel: Kernel,
        grid: int | tuple[int, ...],
        *arguments: Argument,
        threads: int | None = None,
        shared_bytes: int = 0,
    ) -> None:
        """Queue a kernel, by default in the largest blocks it takes. None stands for a null pointer.

        CuPy checks nothing about a launch and passes a wrong argument's bytes as they are, so it is all checked here.
        """
        blocks = (*(grid if isinstance(grid, tuple) else (grid,)), 1, 1)[:3]
        threads = kernel.threads if threads is None else threads
        if not all(1 <= size <= largest for size, largest in zip(blocks, _LARGEST_GRID, strict=True)):
            raise ValueError(f"{kernel.name} cannot run on a grid of {blocks}.")
        if not 0 < threads <= kernel.threads or threads % WARP:
            raise ValueError(f"{kernel.name} takes whole warps and at most {kernel.threads} threads, not {threads}.")
        if shared_bytes > self.limits.shared_bytes:
            raise ValueError(f"{kernel.name} asks for {shared_bytes} shared bytes of {self.limits.shared_bytes}.")
        if len(arguments) != len(kernel.parameters):
            raise TypeError(f"{kernel.name} takes {len(kernel.parameters)} arguments, not {len(arguments)}.")
        values = tuple(_by_value(kernel, *pair) for pair in zip(kernel.parameters, arguments, strict=True))
        self._driver.load(kernel)
        if shared_bytes and kernel not in self._opted_in:
            self._driver.allow_all_shared_memory(kernel)
            self._opted_in.add(kernel)
        work = partial(self._driver.launch, kernel, tuple(map(int, blocks)), int(threads), int(shared_bytes), values)
        self._queue(work, arguments).launches += 1


def _by_value(kernel: Kernel, parameter: Parameter, argument: Argument) -> np.generic:
    """The argument as a scalar of the very type that the kernel declares; an array goes as its address."""
    dtype = parameter.dtype
    if parameter.is_array:
        if argument is None:
            return np.uint64(0)
        if isinstance(argument, DeviceArray) and (dtype is None or argument.dtype == dtype):
            return np.uint64(argument.address)
    elif dtype is not None:
        scalar: type[np.number[Any]] = dtype.type
        if isinstance(argument, int | np.integer):
            return scalar(operator.index(argument))  # NumPy raises OverflowError if it does not fit
        if isinstance(argument, float) and dtype == np.float64:
            return np.float64(argument)
    wanted = f"a device array of {dtype}" if parameter.is_array else dtype
    given = f"a device array of {argument.dtype}" if isinstance(argument, DeviceArray) else type(argument).__name__
    raise TypeError(f"{kernel.name} takes {wanted} for `{parameter.name}`, not {given}.")


def _require_alike(source: DeviceArray | NDArray[Any], target: DeviceArray) -> None:
    if (source.shape, source.dtype) != (target.shape, target.dtype):
        raise TypeError(f"Cannot copy {source.dtype} {source.shape} into {target.dtype} {target.shape}.")
