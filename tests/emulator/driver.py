"""A `Driver` made of host memory and fibers, in the place of CuPy's."""

import ctypes
import os
import struct
import threading
import weakref
from collections.abc import Sequence
from enum import IntEnum
from functools import partial
from typing import cast

import numpy as np

from gpu_core.backends.cuda.driver import Limits, Work
from gpu_core.backends.cuda.sources import Kernel
from tests.emulator.compiler import Sanitizer, load_kernels, load_scheduler

# Set in a process that has preloaded that sanitizer's library.
SANITIZER_VARIABLE = "EMULATOR_SANITIZER"

DEFAULT_MEMORY_BYTES = 8 << 30

_JUNK = 0xA5
_SHARED_BYTES_BY_DEFAULT = 48 * 1024
_ONE_GRID_AT_A_TIME = threading.Lock()

_libc = ctypes.CDLL(None)
_libc.malloc.argtypes, _libc.malloc.restype = [ctypes.c_size_t], ctypes.c_void_p
_libc.free.argtypes = [ctypes.c_void_p]


class Order(IntEnum):
    """How blocks, warps and lanes take turns."""

    FORWARD = 0
    REVERSED = 1
    SHUFFLED = 2


class KernelFault(RuntimeError):
    """A kernel did something that would hang or fail on a GPU."""


class GraphFault(RuntimeError):
    """A graph was captured or launched in a way that CUDA refuses, or that would corrupt a GPU's memory."""


class _Allocation:
    """Straight from malloc, so that AddressSanitizer knows its exact bounds."""

    def __init__(self, size: int) -> None:
        self._free = _libc.free
        self.size = size
        self.address: int = _libc.malloc(size)
        ctypes.memset(self.address, _JUNK, size)

    def __del__(self) -> None:
        self._free(self.address)


class EmulatedDriver:
    def __init__(self, limits: Limits, order: Order, memory_bytes: int = DEFAULT_MEMORY_BYTES) -> None:
        self.limits = limits
        self._memory_bytes = memory_bytes
        self._on_device: weakref.WeakSet[_Allocation] = weakref.WeakSet()
        self._allocations: weakref.WeakSet[_Allocation] = weakref.WeakSet()  # pinned ones too
        self._loaded: set[Kernel] = set()
        self._captured: list[tuple[Work, list[int]]] | None = None
        self._order = order
        self._launches = 0
        self._opted_in: set[Kernel] = set()
        self._sanitizer = cast(Sanitizer | None, os.environ.get(SANITIZER_VARIABLE))

    def allocate(self, size: int, pinned: bool) -> tuple[object, int]:
        self._refuse_in_capture("allocate")
        allocation = _Allocation(size)
        self._allocations.add(allocation)
        if not pinned:
            self._on_device.add(allocation)
        return allocation, allocation.address

    def free_bytes(self) -> int:
        return self._memory_bytes - sum(allocation.size for allocation in self._on_device)

    def synchronize(self) -> None:
        """A launch returns only when its kernel is done."""
        self._refuse_in_capture("wait")

    def zero(self, target: int, size: int) -> None:
        self._run(partial(ctypes.memset, target, 0, size), [target])

    def copy(self, target: int, source: int, size: int) -> None:
        self._run(partial(self._move, target, source, size), [target, source])

    def upload(self, target: int, source: bytes | memoryview) -> None:
        self._refuse_in_capture("upload")
        ctypes.memmove(target, np.frombuffer(source, np.uint8).ctypes.data, len(source))

    def download(self, target: int, source: int, size: int) -> None:
        self.synchronize()
        ctypes.memmove(target, source, size)

    def load(self, kernel: Kernel) -> None:
        if kernel not in self._loaded:
            self._refuse_in_capture("load a kernel")
            self._loaded.add(kernel)

    def allow_all_shared_memory(self, kernel: Kernel) -> None:
        self._opted_in.add(kernel)

    def launch(
        self, kernel: Kernel, grid: tuple[int, ...], threads: int, shared_bytes: int, arguments: tuple[np.generic, ...]
    ) -> None:
        self.load(kernel)
        pointers = [int(value) for each, value in zip(kernel.parameters, arguments, strict=True) if each.is_array]
        self._run(partial(self._run_grid, kernel, grid, threads, shared_bytes, arguments), pointers)

    def capture(self, work: Sequence[Work]) -> Work:
        self._refuse_in_capture("capture")
        self._captured = captured = []
        try:
            for each in work:
                each()
        finally:
            self._captured = None
        spans = [(each.address, each.address + each.size, weakref.ref(each)) for each in self._allocations]
        used = []
        for address in {address for _, addresses in captured for address in addresses if address}:
            used.append(next((memory for first, end, memory in spans if first <= address <= end), None))
            if used[-1] is None:
                raise GraphFault("A graph can use only device memory and pinned memory.")

        def launch_graph() -> None:
            if not all(memory() for memory in used):
                raise GraphFault("A graph uses memory that has been freed.")
            for node, _ in captured:
                node()

        return launch_graph

    def _refuse_in_capture(self, action: str) -> None:
        if self._captured is not None:
            raise GraphFault(f"The host cannot {action} during a capture.")

    def _run(self, work: Work, addresses: list[int]) -> None:
        if self._captured is None:
            work()
        else:
            self._captured.append((work, addresses))

    def _move(self, target: int, source: int, size: int) -> None:
        ctypes.memmove(target, source, size)

    def _run_grid(
        self, kernel: Kernel, grid: tuple[int, ...], threads: int, shared_bytes: int, arguments: tuple[np.generic, ...]
    ) -> None:
        entry = getattr(load_kernels(kernel.file, self._sanitizer), f"enter_{kernel.name}")
        run_grid = load_scheduler(self._sanitizer).run_grid
        run_grid.restype = ctypes.c_char_p
        values = (ctypes.c_char_p * len(arguments))(*(argument.tobytes() for argument in arguments))
        shared_limit = self.limits.shared_bytes if kernel in self._opted_in else _SHARED_BYTES_BY_DEFAULT
        self._launches += 1
        launch = struct.pack("8I", *grid, threads, shared_bytes, shared_limit, self._order, self._launches)
        with _ONE_GRID_AT_A_TIME:
            fault = run_grid(entry, values, launch)
        if fault:
            raise KernelFault(f"In {kernel.name}, {fault.decode()}.")
