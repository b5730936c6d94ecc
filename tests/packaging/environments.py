"""Building a wheel, and installing it into an environment that knows nothing of the checkout."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path


def outside_environment() -> dict[str, str]:
    """This process's variables, without those that lead to the checkout or a service. Compiled kernels are shared."""
    ours = ("PYTHONPATH", "BOOSTYARD_")
    return {
        name: value
        for name, value in os.environ.items()
        if name == "BOOSTYARD_KERNEL_CACHE" or not name.startswith(ours)
    }


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> str:
    result = subprocess.run(command, cwd=cwd, env=outside_environment() | variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def refusal(*command: str | Path, cwd: Path) -> str:
    """The one line that a refused command prints."""
    result = subprocess.run(command, cwd=cwd, env=outside_environment(), capture_output=True, text=True)
    assert result.returncode == 1, result.stdout + result.stderr
    [line] = result.stderr.splitlines()
    return line


def build(uv: str, project: Path, folder: Path) -> Path:
    """Build the project's wheel by way of its source archive."""
    run(uv, "build", "--python", sys.executable, "--out-dir", folder, project)
    (built,) = folder.glob("*.whl")
    return built


def shipped_files(wheel: Path) -> set[str]:
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def install(uv: str, folder: Path, lock: Path, *requirements: str | Path) -> Path:
    """Make a new environment in the folder, at the lock's versions, and give its Python."""
    python = folder / "venv/bin/python"
    run(uv, "venv", "--python", sys.executable, folder / "venv")
    run(uv, "pip", "install", "--python", python, "--constraints", lock, *requirements, cwd=folder)
    return python
