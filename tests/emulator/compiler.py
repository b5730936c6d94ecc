"""Builds the scheduler and each CUDA source into a shared library with g++, cached by a hash of what went in."""

import ctypes
import hashlib
import os
import re
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Literal

from gpu_core.backends.cuda.sources import kernels_in, source_text

Sanitizer = Literal["address", "thread"]

_FOLDER = Path(__file__).parent
_FLAGS = ("-std=c++17", "-O2", "-g1", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", f"-I{_FOLDER}")
_DYNAMIC_SHARED = re.compile(r"extern __shared__ (\w+) (\w+)\[\];")
_STATIC_SHARED = re.compile(r"__shared__ (\w+) (\w+)((?:\[[^\]]+\])*);")


@cache
def load_scheduler(sanitizer: Sanitizer | None) -> ctypes.CDLL:
    return ctypes.CDLL(str(_build_scheduler(sanitizer)))


@cache
def load_kernels(file: Path, sanitizer: Sanitizer | None) -> ctypes.CDLL:
    """A library with a function `enter_NAME(arguments)` for each kernel."""
    source = _DYNAMIC_SHARED.sub(r"\1* \2 = static_cast<\1*>(emulator::dynamic_shared);", source_text(file))
    source = _STATIC_SHARED.sub(
        r"static \1 \2\3; static long \2_block; emulator::claim_shared(&\2, sizeof \2, \2_block);", source
    )
    entries = "".join(
        f'extern "C" void enter_{name}(void** arguments) {{ emulator::call({name}, arguments); }}\n'
        for name in kernels_in(file)
    )
    # A GPU stops at a misaligned access, which a CPU lets pass.
    checks = (f"-fsanitize={sanitizer},alignment", "-fno-sanitize-recover=all") if sanitizer else ()
    flags = (*checks, "-Wl,-Bsymbolic", str(_build_scheduler(sanitizer)))
    return ctypes.CDLL(str(_build(f'#include "builtins.h"\n{source}{entries}', flags)))


def sanitizer_runtime(sanitizer: Sanitizer) -> str:
    """The library that a process must preload to run sanitized kernels."""
    return _run_compiler(f"-print-file-name=lib{sanitizer[0]}san.so").strip()


def _build_scheduler(sanitizer: Sanitizer | None) -> Path:
    hooks = (f"-DWITH_{sanitizer.upper()}_SANITIZER",) if sanitizer else ()
    # Control-flow protection takes a jump to another stack for an attack.
    return _build((_FOLDER / "scheduler.cpp").read_text(), (*hooks, "-fcf-protection=none"))


def _build(source: str, flags: tuple[str, ...]) -> Path:
    headers = [header.read_text() for header in sorted(_FOLDER.glob("*.h"))]
    digest = hashlib.sha256(repr((source, headers, _FLAGS, flags)).encode()).hexdigest()[:16]
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "boostyard-emulator"
    library = folder / f"{digest}.so"
    if not library.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # Built aside and renamed, so that another process never loads half a file.
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            built = Path(scratch) / library.name
            _run_compiler(*_FLAGS, "-xc++", "-", "-xnone", *flags, "-o", str(built), source=source)
            built.replace(library)
    return library


def _run_compiler(*arguments: str, source: str = "") -> str:
    environment = {name: value for name, value in os.environ.items() if name != "LD_PRELOAD"}
    result = subprocess.run(["g++", *arguments], input=source, capture_output=True, text=True, env=environment)
    if result.returncode:
        raise RuntimeError(f"g++ failed:\n{result.stderr}")
    return result.stdout
