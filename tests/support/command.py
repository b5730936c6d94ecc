"""What a run of the `boostyard` command leaves behind."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

QUICK = ("--target=churned", "--iterations=10", "--learning-rate=0.3", "--device=cpu")


@dataclass(frozen=True)
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def text(self) -> str:
        assert self.code == 0, self.stderr
        return self.stdout

    @property
    def json(self) -> Any:
        return json.loads(self.text)

    def error(self, code: int = 1) -> str:
        """The one line that a refused command prints."""
        [line] = self.stderr.splitlines()
        assert (self.code, self.stdout) == (code, "")
        assert line.startswith("Error: ")
        return line


Command = Callable[..., Result]
