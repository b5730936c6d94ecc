"""What this machine, or this container, has to work with."""

from contextlib import suppress
from pathlib import Path

import psutil

_CGROUP_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def memory_bytes() -> int:
    """The host's memory, or the container's limit if that is lower."""
    sizes = [psutil.virtual_memory().total]
    for path in _CGROUP_LIMITS:
        with suppress(OSError, ValueError):  # No such controller, or `max`.
            sizes.append(int(path.read_text()))
    return min(sizes)
