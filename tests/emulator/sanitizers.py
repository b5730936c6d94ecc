"""Runs Python in a child process whose emulated kernels are built with a sanitizer."""

import os
import platform
import subprocess
import sys
from pathlib import Path

from tests.emulator.compiler import Sanitizer, sanitizer_runtime
from tests.emulator.driver import SANITIZER_VARIABLE


def run_sanitized(sanitizer: Sanitizer, *python_arguments: str) -> subprocess.CompletedProcess[str]:
    """The child stops at the first finding and reports it on stderr."""
    settings = {
        "LD_PRELOAD": sanitizer_runtime(sanitizer),
        SANITIZER_VARIABLE: sanitizer,
        "ASAN_OPTIONS": "detect_leaks=0",
        "TSAN_OPTIONS": "halt_on_error=1",
        # Only the kernels are under test, and other libraries' thread pools synchronise in ways the sanitizer misses.
        "OPENBLAS_NUM_THREADS": "1",
    }
    # Older sanitizers cannot place their shadow memory under the address randomisation of newer kernels.
    fixed_addresses = ["setarch", platform.machine(), "--addr-no-randomize"]
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]  # so the CPU back end has no helpers
    command = [
        *one_core,
        *fixed_addresses,
        "env",
        *(f"{name}={value}" for name, value in settings.items()),
        sys.executable,
    ]
    return subprocess.run([*command, *python_arguments], capture_output=True, text=True, cwd=Path(__file__).parents[2])
