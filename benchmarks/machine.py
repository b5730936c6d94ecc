"""The hardware and versions that a run's figures belong to."""

import os
import platform
import re
import shutil
import subprocess
from importlib.metadata import distributions
from pathlib import Path

from benchmarks.trials import Device
from gpu_core.machine import usable_cores

_LIBRARIES = re.compile(r"(boostyard|numba|numpy|pyarrow|cupy.*|catboost|chimeraboost|lightgbm|xgboost.*)")


def describe_machine(device: Device) -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    parts = [_processor(), f"{usable_cores()} cores", f"{memory:.0f} GiB", f"{platform.system()} {platform.machine()}"]
    if device == "gpu":
        parts.append(_gpu())
    return ", ".join(parts)


def describe_versions() -> str:
    found = {f"{each.name} {each.version}" for each in distributions() if _LIBRARIES.fullmatch(each.name.lower())}
    return ", ".join([f"Python {platform.python_version()}", *sorted(found)])


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    name = re.search(r"^model name\s*: (.+)", cpuinfo.read_text(), re.MULTILINE) if cpuinfo.exists() else None
    return name[1] if name else platform.processor() or "unnamed processor"


def _gpu() -> str:
    if shutil.which("nvidia-smi") is None:
        return "GPU unknown (no nvidia-smi)"
    query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    gpus = subprocess.run(query, capture_output=True, text=True, check=True).stdout.splitlines()
    return "; ".join(gpu.replace(", ", " on driver ") for gpu in gpus)
