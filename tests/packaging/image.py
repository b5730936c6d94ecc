"""Follows the Dockerfile with no Docker engine: the image's folder is a temporary one, and its port is on loopback."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from string import Template

from tests.support.servers import free_port


def stages(dockerfile: Path) -> dict[str, list[tuple[str, str]]]:
    """Each stage's instructions, as a keyword and the rest."""
    found: dict[str, list[tuple[str, str]]] = {}
    for line in dockerfile.read_text().replace("\\\n", " ").splitlines():
        keyword, _, rest = line.partition(" ")
        if keyword == "FROM":
            stage = found[rest.split()[-1]] = []
        elif keyword not in ("", "#"):
            stage.append((keyword, rest))
    return found


class Image:
    def __init__(self, context: Path, root: Path, uv: str) -> None:
        self.root, self.port = root, free_port()
        self._context = context
        self._commands: dict[str, list[str]] = {}
        # What the `system` stage gives: two folders, Python and uv.
        for name in ("kernels", "data", "bin"):
            (root / name).mkdir(parents=True)
        (root / "bin/python").symlink_to(Path(sys.executable).resolve())
        (root / "bin/uv").symlink_to(uv)
        ours = ("BOOSTYARD_", "PYTHONPATH", "VIRTUAL_ENV")
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
        self.environment["PATH"] = f"{root / 'bin'}:{os.defpath}"

    def build(self, stage: str) -> None:
        for keyword, text in stages(self._context / "Dockerfile")[stage]:
            rest = text.replace("/opt/boostyard", str(self.root))
            rest = rest.replace("0.0.0.0", "127.0.0.1").replace(":8000", f":{self.port}")
            rest = rest.replace("=8000", f"={self.port}")
            if keyword in ("ARG", "ENV"):
                pairs = shlex.split(Template(rest).substitute(self.environment))
                self.environment |= dict(pair.split("=", 1) for pair in pairs)
            elif keyword == "COPY":
                self._copy_context(Path(rest.removeprefix(". ")))
            elif keyword == "RUN":
                self._run(["sh", "-c", rest])
            elif keyword in ("ENTRYPOINT", "CMD", "HEALTHCHECK"):
                self._commands[keyword] = json.loads(rest[rest.index("[") :])
            else:
                assert keyword in ("USER", "WORKDIR", "VOLUME", "EXPOSE"), f"{keyword} is not followed here"

    def start(self, **settings: str) -> subprocess.Popen[bytes]:
        command = self._commands["ENTRYPOINT"] + self._commands["CMD"]
        return subprocess.Popen(command, cwd=self.root / "data", env=self.environment | settings)

    def is_healthy(self) -> bool:
        return not subprocess.run(self._commands["HEALTHCHECK"], env=self.environment, capture_output=True).returncode

    def _run(self, command: list[str]) -> None:
        result = subprocess.run(command, cwd=self.root / "data", env=self.environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr

    def _copy_context(self, destination: Path) -> None:
        destination.mkdir()
        for line in (self._context / ".dockerignore").read_text().splitlines():
            if line.startswith("!"):
                source = self._context / line[1:]
                (shutil.copytree if source.is_dir() else shutil.copy)(source, destination / source.name)
