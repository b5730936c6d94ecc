"""The threads that run kernels: the caller's own, and helpers that take parts of a kernel when they have a core.

The caller never waits for a helper to arrive. It runs every part that nobody has claimed, so on a busy machine training
is as fast as on one thread. A helper that finds its core wanted by another process sleeps, for longer each time.
"""

import os
import threading
import time
import weakref

import numpy as np
from numba import types

from gpu_core.arrays import Longs
from gpu_core.backends.cpu.calls import ANY_PARTS, PARTS, PARTS_ARGUMENT, make_call
from gpu_core.backends.cpu.primitives import atomic_add, atomic_and, atomic_load, i64, read_clock, spin_pause
from gpu_core.jit import kernel, subroutine
from gpu_core.machine import usable_cores

# The threads share these words, which lie in three cache lines.
_UNCLAIMED, _CALL = 0, 1  # a bit for each part of the call
_UNFINISHED, _FAILED = 16, 17
_SLEEPERS, _CLOSED, _FREE_THREADS = 32, 33, 34  # A helper is free unless it rests.
_MOST_THREADS = 63

_SPINS = 256  # between two offers of the core to another process
_IDLE_NANOSECONDS = 500_000  # enough to bridge the Python between two trees
_WINDOW_NANOSECONDS = 2_000_000  # a helper that ran for under half of this long takes a rest
_LONGEST_REST_MICROSECONDS = 500_000
_WALL, _OWN_TIME = time.CLOCK_MONOTONIC, time.CLOCK_THREAD_CPUTIME_ID

_read = types.ExternalFunction("read", types.intp(types.intc, types.uintp, types.uintp))
_write = types.ExternalFunction("write", types.intp(types.intc, types.uintp, types.uintp))
_usleep = types.ExternalFunction("usleep", types.intc(types.uintc))
_yield = types.ExternalFunction("sched_yield", types.intc())


class ThreadPool:
    """Runs calls in order, each on as many threads as it has parts. Only one thread may use it at a time."""

    def __init__(self, wanted: int) -> None:
        """Use `wanted` threads at most, or below 1 a thread for each core."""
        self.size = min(usable_cores(), _MOST_THREADS, wanted if wanted > 0 else _MOST_THREADS)
        self._shared = np.zeros(48, np.int64)
        self._shared[_FREE_THREADS] = self.size
        # Idle helpers sleep in a read of this pipe.
        asleep, self._wake = os.pipe()
        weakref.finalize(self, _close, self._shared, asleep, self._wake, self.size).atexit = False
        for number in range(1, self.size):
            threading.Thread(target=_serve, args=(self._shared, number, os.dup(asleep)), daemon=True).start()

    def run(self, calls: Longs) -> None:
        if not _run(self._shared, calls, self._wake):
            raise MemoryError(
                "A kernel could not allocate its scratch memory."
            )  # Kernels check and raise nothing else.


def _serve(shared: Longs, number: int, asleep: int) -> None:
    _help(shared, number, asleep)
    os.close(asleep)


def _close(shared: Longs, asleep: int, wake: int, threads: int) -> None:
    shared[_CLOSED] = 1
    os.write(wake, bytes(threads))  # A forked process may hold the pipe open.
    os.close(wake)
    os.close(asleep)


@kernel
def _run(shared: Longs, calls: Longs, wake: int) -> bool:
    for number in range(len(calls)):
        call, parts = i64(calls.ctypes.data) + number * calls.strides[0], calls[number, PARTS]
        if parts == ANY_PARTS:
            parts = calls[number, PARTS_ARGUMENT] = atomic_load(shared, _FREE_THREADS)
        if parts > 1:
            shared[_CALL], shared[_UNFINISHED], shared[_FAILED] = call, parts - 1, 0
            atomic_add(shared, _UNCLAIMED, (1 << parts) - 2)
            if atomic_load(shared, _SLEEPERS):
                _write(wake, shared.ctypes.data, atomic_and(shared, _SLEEPERS, 0))
        failed = make_call(call, 0)
        if parts > 1:
            _run_parts(shared, i64(0))
            spins = 0
            while atomic_load(shared, _UNFINISHED):
                spins += 1
                spin_pause()
                if spins % (16 * _SPINS) == 0:
                    _yield()
            failed += shared[_FAILED]
        if failed:
            return False
    return True


@subroutine
def _run_parts(shared: Longs, own: int) -> bool:
    """Claim and run parts until none is left, and say whether there were any.

    A thread tries the part of its own number first, since that part's data is in its cache.
    """
    found = False
    while True:
        unclaimed = atomic_load(shared, _UNCLAIMED)
        if not unclaimed:
            return found
        part = own
        while not unclaimed >> part & 1:
            part = (part + 1) % _MOST_THREADS
        if atomic_and(shared, _UNCLAIMED, ~(1 << part)) >> part & 1:
            if make_call(atomic_load(shared, _CALL), part):
                shared[_FAILED] = 1
            atomic_add(shared, _UNFINISHED, -1)
            found = True


@kernel
def _help(shared: Longs, number: int, asleep: int) -> None:
    """Run parts until the pool is closed. Sleep while there are none, and rest while the core is wanted."""
    rest, byte = 0, np.empty(1, np.uint8)
    worked = window = own_time = 0
    while not atomic_load(shared, _CLOSED):
        now = read_clock(_WALL)
        if window and now - window > _WINDOW_NANOSECONDS:
            is_wanted = 2 * (read_clock(_OWN_TIME) - own_time) < now - window
            rest, window = min(4 * rest + 500, _LONGEST_REST_MICROSECONDS) if is_wanted else rest // 2, 0
            if is_wanted:
                atomic_add(shared, _FREE_THREADS, -1)
                _usleep(rest)
                atomic_add(shared, _FREE_THREADS, 1)
                worked = read_clock(_WALL)
        elif now - worked > _IDLE_NANOSECONDS:
            atomic_add(shared, _SLEEPERS, 1)
            _read(asleep, byte.ctypes.data, 1)
            worked, window = read_clock(_WALL), 0
        if not window:
            window, own_time = read_clock(_WALL), read_clock(_OWN_TIME)
        spins = 0
        while spins < _SPINS and not atomic_load(shared, _UNCLAIMED):
            spin_pause()
            spins += 1
        if _run_parts(shared, number):
            worked = read_clock(_WALL)
        elif spins == _SPINS:
            _yield()
