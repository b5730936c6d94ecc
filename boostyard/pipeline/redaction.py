"""Removing secrets and the server's paths from text that a log or a client will see."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

_HIDDEN = "***"
_SHORTEST_SECRET = 8  # Hiding a shorter text wherever it occurs would garble the log, and so reveal it.

_OUR_VARIABLE = re.compile(r"BOOSTYARD_|AWS_|PG")
_SECRET_VARIABLE = re.compile(r"KEY|SECRET|PASSWORD|TOKEN")
# In each, the last group is the secret and the first is what leads to it.
_SECRET_SHAPES = [
    re.compile(r"(://[^\s/:@]*:)([^\s/]+)(?=@)"),
    re.compile(r"""((?:password|secret|secret_access_key|token|signature)(?:=|["']: ?["']))([^\s&"']+)""", re.I),
    re.compile(r"(Bearer |whsec_)([\w+/=.-]{16,})"),
    re.compile(r"(\[parameters: )(.*)(?=\])"),  # SQLAlchemy quotes a failed statement's values.
]


class Redactor:
    """Removes secrets and the server's paths from text that libraries wrote, such as errors and tracebacks."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._secrets = sorted(_secrets_in(environment), key=len, reverse=True)
        packages = {str(Path(__file__).parents[2]), *(folder for folder in sys.path if len(Path(folder).parts) > 1)}
        longest_first = "|".join(map(re.escape, sorted(packages, key=len, reverse=True)))
        self._packages = re.compile(rf"(?:{longest_first})/(?=[\w/]+\.py\b)")
        # A route such as /v1/jobs looks like a path, but does not start in a folder of this machine.
        roots = "|".join(re.escape(entry.name) for entry in Path("/").iterdir())
        self._paths = re.compile(
            rf"""(?<=["'])/(?:{roots})/(?:[^"'\n]*/)?|(?:file://|(?<![\w/.]))/(?:{roots})/(?:[^\s"']*/)?"""
        )

    def clean(self, text: str) -> str:
        """Hide secrets, and shorten paths. A module keeps its path within its package, and any other file its name."""
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        for shape in _SECRET_SHAPES:
            text = shape.sub(rf"\1{_HIDDEN}", text)
        return self._paths.sub(".../", self._packages.sub("", text))


def _secrets_in(environment: Mapping[str, str]) -> set[str]:
    ours = {name: value for name, value in environment.items() if _OUR_VARIABLE.match(name)}
    secrets = {value for name, value in ours.items() if _SECRET_VARIABLE.search(name)}
    secrets |= {match[2] for value in ours.values() for shape in _SECRET_SHAPES for match in shape.finditer(value)}
    return {text for secret in secrets for text in (secret, unquote(secret)) if len(text) >= _SHORTEST_SECRET}
