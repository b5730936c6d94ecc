"""Running the examples of a page under docs/, as a reader would."""

import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

from tests.support.deployment import ROOT, Api, Json, user_environment


def examples(page: str, language: str, api: Api, section: str | None = None) -> str:
    """The page's blocks, or those of one section, as one script that speaks to this service."""
    text = (ROOT / "docs" / page).read_text()
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    blocks = re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)
    return "".join(blocks).replace("http://127.0.0.1:8000", str(api.base_url).rstrip("/"))


def run_shell(script: str, folder: Path) -> str:
    command = f'boostyard() {{ {shlex.quote(sys.executable)} -m boostyard "$@"; }}'
    return _output(["bash", "-euc", f"{command}\n{script}"], folder)


def run_python(script: str, folder: Path) -> str:
    return _output([sys.executable, "-c", script], folder)


def printed_replies(output: str) -> list[Json]:
    """The JSON replies that curl printed one after another."""
    return list(json.loads(f"[{output.replace('}{', '},{')}]"))


def _output(command: list[str], folder: Path) -> str:
    environment = user_environment() | {"no_proxy": "127.0.0.1"}
    process = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    return process.stdout
