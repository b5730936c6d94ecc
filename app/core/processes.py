"""Starting our own modules as child processes, and ending them with their parent or when memory runs out."""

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
    """Run `python -m module` with this process's import path, so that nothing in the current folder shadows ours.

    It gets a session of its own, so that Ctrl-C reaches only its parent, which decides how it stops.
    """
    environment = {**os.environ, **(variables or {}), "PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", module, *arguments]
    return subprocess.Popen(command, env=environment, start_new_session=True, **options)


def offer_to_memory_killer() -> None:
    """Have Linux kill this process first when memory runs out, and not its supervisor or an API beside it."""
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")


def stop_with_parent() -> None:
    """Block until standard input closes, as it does however the parent ends, and then send this process SIGTERM."""
    os.read(sys.stdin.fileno(), 1)
    os.kill(os.getpid(), signal.SIGTERM)
