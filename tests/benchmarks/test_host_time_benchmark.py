"""The benchmark of a GPU tree's host time, at a tiny size. It judges no time."""

import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest


@pytest.mark.slow
@pytest.mark.skipif(find_spec("cupy") is None or shutil.which("g++") is None, reason="It needs CuPy and g++.")
def test_host_time_counts_a_wait_a_tree_and_with_ctrs_one_a_level() -> None:
    command = [sys.executable, "-m", "benchmarks", "host-time", "--rows", "200", "--trees", "1"]
    child = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert child.returncode == 0, child.stderr
    waits = next(line for line in child.stdout.splitlines() if line.startswith("| Waits"))
    assert waits.replace("|", "").split()[1:] == ["1", "1", "7", "7", "7"]
