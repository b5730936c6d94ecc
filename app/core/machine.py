"""The devices and the memory that a machine, or a container, has for training."""

from typing import Literal

import psutil

from gpu_core.machine import memory_limit

Device = Literal["cpu", "gpu"]


def memory_bytes() -> int:
    """The host's memory, or the container's limit if that is lower."""
    total: int = psutil.virtual_memory().total
    return min(total, memory_limit() or total)
