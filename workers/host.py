"""What the system says of this worker's memory."""

from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_KERNEL_COUNTERS = Path("/proc/vmstat")


def memory_bytes() -> int:
    """The machine's memory, or the container's limit if that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # No such cgroup version, or "max".
            limits.append(int(path.read_text()))
    return min(limits)


def out_of_memory_kills() -> int:
    """How many processes Linux has killed for want of memory. Other systems do not say."""
    with suppress(OSError):
        counters = dict(line.split() for line in _KERNEL_COUNTERS.read_text().splitlines())
        return int(counters.get("oom_kill", 0))
    return 0


def offer_to_memory_killer() -> None:
    """When memory runs out, Linux then kills this process, and not its supervisor or an API beside it."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
