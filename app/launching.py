"""Starting one of our own modules as a process."""

import os
import subprocess
import sys
from collections.abc import Mapping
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
