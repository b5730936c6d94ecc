"""Starting our own modules as child processes, and what those processes do to behave."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any


def start_module(
    module: str, *arguments: str, variables: Mapping[str, str] | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """It imports what this process does: no `app` or `workers` in the current folder can shadow ours.

    It gets a session of its own, so that Ctrl-C reaches only its parent, which decides how it stops.
    """
    environment = {**os.environ, **(variables or {}), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(command, env=environment, start_new_session=True, **options)


def offer_to_memory_killer() -> None:
    """When memory runs out, Linux then kills this process, and not its supervisor or an API beside it."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def stop_with_parent() -> None:
    """Block until standard input closes, as it does however the parent ends, and then send this process SIGTERM."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
