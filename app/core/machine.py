"""The memory that a machine, or a container, has for training."""

import psutil

from gpu_core.machine import memory_limit


def memory_bytes() -> int:
    """The host's memory, or the container's limit if that is lower."""
    total: int = psutil.virtual_memory().total
    return min(total, memory_limit() or total)
