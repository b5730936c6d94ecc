"""Processes that need the same kernel at the same time."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.deployment import ROOT

SCRIPT = """
import sys

import numba

from app.core import logs
from app.core.compiling import log_compilation
from gpu_core.kernel_cache import with_shared_cache

def twice(number):
    return 2 * number

twice.__module__ = "gpu_core.kernel_cache"
twice = with_shared_cache(numba.njit(twice))
logs.configure()
log_compilation("a test")
print("ready")
sys.stdin.read()
print(twice(21), "numba.np.arraymath" in sys.modules)
"""


def test_one_compiles_and_says_so_while_the_other_waits_and_loads(tmp_path: Path) -> None:
    (script := tmp_path / "script.py").write_text(SCRIPT)
    environment = os.environ | {"PYTHONPATH": str(ROOT), "NUMBA_CACHE_DIR": str(tmp_path)}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    both = [subprocess.Popen([sys.executable, "-u", script], env=environment, text=True, **pipes) for _ in range(2)]
    assert [process.stdout.readline() for process in both] == ["ready\n"] * 2
    for process in both:
        process.stdin.close()
        process.stdin = None

    (loaded, silence), (compiled, line) = sorted(process.communicate() for process in both)

    assert (loaded, silence) == ("42 False\n", "")  # It imported none of what Numba compiles with.
    assert compiled == "42 True\n"
    assert json.loads(line)["message"].startswith("Compiling kernels for a test")
