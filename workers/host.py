"""What the system says of this worker's memory."""

from contextlib import suppress
from pathlib import Path

_KERNEL_COUNTERS = Path("/proc/vmstat")


def out_of_memory_kills() -> int:
    """How many processes Linux has killed for want of memory. Other systems do not say."""
    with suppress(OSError):
        counters = dict(line.split() for line in _KERNEL_COUNTERS.read_text().splitlines())
        return int(counters.get("oom_kill", 0))
    return 0
