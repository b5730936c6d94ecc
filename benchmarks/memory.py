"""Peak resident memory, as Linux records it."""

import re
from pathlib import Path


def peak_bytes(pid: int) -> int | None:
    """None if the process has ended or the system does not tell.

    `getrusage` would not do: a new program inherits the peak of the process that started it.
    """
    try:
        status = Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return None
    peak = re.search(r"^VmHWM:\s+(\d+) kB", status, re.MULTILINE)
    return 1024 * int(peak[1]) if peak else None
