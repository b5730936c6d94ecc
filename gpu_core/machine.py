"""The cores and the memory that this process may use, and amounts of memory as text, such as `512mb`."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
from threadpoolctl import ThreadpoolController

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")

_UNITS = {"": 1, "b": 1, "kb": 2**10, "mb": 2**20, "gb": 2**30, "tb": 2**40}


def usable_cores() -> int:
    """The cores that the process may run on, or its CPU quota rounded up if that is less."""
    quotas = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([_visible_cores(), *(math.ceil(quota / period) for quota, period in quotas)])


def memory_limit() -> int | None:
    """The lowest limit, in bytes, of the process's cgroup and those above it."""
    limits = [*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min((size for (size,) in limits), default=None)


def limit_thread_pools() -> None:
    """Shrink Arrow's and BLAS's pools to the CPU quota, which they do not read. A smaller pool is left as it is."""
    if (cores := usable_cores()) < _visible_cores():
        pa.set_cpu_count(min(pa.cpu_count(), cores))
        for pool in ThreadpoolController().lib_controllers:
            pool.set_num_threads(min(pool.num_threads or cores, cores))


def _visible_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _limits(controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each of the process's cgroups that sets a limit in them."""
    for folder in _cgroup_folders(controller):
        with suppress(OSError, ValueError):  # There is no such file, or it says `max`, as version 2 does for no limit.
            numbers = [int(word) for name in names for word in (folder / name).read_text().split()]
            if numbers and min(numbers) > 0:  # Version 1 says -1.
                yield numbers


def _cgroup_folders(controller: str) -> Iterator[Path]:
    """The process's own cgroup and all above it, since a parent's limit holds for its children.

    A container may be shown the host's path while its own cgroup is mounted as the root, which is the last of them.
    """
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # Version 2 names no controller.
            own = Path(path.lstrip("/"))
            for mount in {controllers, controllers and controller}:  # `cpu,cpuacct` may be mounted as `cpu`.
                yield from (_CGROUPS / mount / each for each in (own, *own.parents))


def read_size(size: str | int) -> int:
    """Parse a size such as `512mb` into bytes. Raises ValueError, with the reason."""
    match = re.fullmatch(r"(\d{1,20}(?:\.\d+)?) *([kmgt]?b|)", str(size).strip().lower())
    if not match or float(match[1]) == 0:
        raise ValueError("give a positive number of bytes, or a size such as 512mb or 2gb.")
    return int(float(match[1]) * _UNITS[match[2]])


def write_size(size: int) -> str:
    """Bytes as text such as `512mb`, rounded up so that the text can be given back as a limit."""
    unit = "mb" if size > 10 * _UNITS["mb"] else "kb"
    return f"{-(-size // _UNITS[unit])}{unit}"
