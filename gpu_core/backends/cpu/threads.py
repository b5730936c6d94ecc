"""Starts Numba's threads."""

import os

import numba

from gpu_core.machine import usable_cores

# An idle OpenMP thread spins for milliseconds by default. When another process (the API, say) wants a core too, the
# spinner keeps its own partner waiting, and training slows many times over. This many spins bridge two kernels.
_SPINS = "GOMP_SPINCOUNT", "4000"


def start_threads(wanted: int) -> int:
    """Let the calling thread's kernels use `wanted` threads, or all there are, and return how many that is."""
    available: int = min(numba.config.NUMBA_NUM_THREADS, usable_cores())
    threads = available if wanted < 1 else min(wanted, available)
    # OpenMP reads its settings once, when the first call loads it. Child processes should not inherit ours.
    ours = _SPINS[0] not in os.environ and "OMP_WAIT_POLICY" not in os.environ
    if ours:
        os.environ[_SPINS[0]] = _SPINS[1]
    numba.set_num_threads(threads)
    if ours:
        del os.environ[_SPINS[0]]
    return threads
