"""A `Driver` made of host memory and fibers, in the place of CuPy's."""

import ctypes
import os
import struct
import threading
import weakref
from enum import IntEnum
from typing import cast

import numpy as np

from gpu_core.backends.cuda.driver import Limits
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
        self._order = order
        self._launches = 0
        self._opted_in: set[Kernel] = set()
        self._sanitizer = cast(Sanitizer | None, os.environ.get(SANITIZER_VARIABLE))

    def allocate(self, size: int, pinned: bool) -> tuple[object, int]:
        allocation = _Allocation(size)
        if not pinned:
            self._on_device.add(allocation)
        return allocation, allocation.address

    def free_bytes(self) -> int:
        return self._memory_bytes - sum(allocation.size for allocation in self._on_device)

    def synchronize(self) -> None:
        """A launch returns only when its kernel is done."""

    def zero(self, target: int, size: int) -> None:
        ctypes.memset(target, 0, size)

    def copy(self, target: int, source: int, size: int) -> None:
        ctypes.memmove(target, source, size)

    upload = download = copy

    def allow_all_shared_memory(self, kernel: Kernel) -> None:
        self._opted_in.add(kernel)

    def launch(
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
