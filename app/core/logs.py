"""The log: a JSON object a line, or readable lines on a terminal, with secrets and the server's paths removed."""

import json
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from typing import Literal
from urllib.parse import unquote

from pydantic_settings import BaseSettings, SettingsConfigDict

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

_PACKAGES = ("app", "boostyard", "workers")

log = logging.getLogger(__name__)
_ids = ContextVar[Mapping[str, str]]("ids", default=MappingProxyType({}))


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


class _LogSettings(BaseSettings):
    """The log's level and format. It is apart from `Settings`, because a training process logs too, and has none."""

    model_config = SettingsConfigDict(env_prefix="BOOSTYARD_", env_ignore_empty=True)

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["auto", "text", "json"] = "auto"


def configure() -> None:
    """Send all that this process has to say to standard error, Python's warnings and uncaught errors included."""
    settings = _LogSettings()
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    readable = sys.stderr.isatty() if settings.log_format == "auto" else settings.log_format == "text"
    handler = logging.StreamHandler()
    handler.setFormatter(Formatter(Redactor(os.environ), readable=readable))
    logging.basicConfig(level=max(level, logging.WARNING), handlers=[handler])
    for package in _PACKAGES:
        logging.getLogger(package).setLevel(level)
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.critical("The process failed", exc_info=error)
    threading.excepthook = lambda failure: log.error("A thread failed", exc_info=failure.exc_value)


@contextmanager
def job_context(job_id: str) -> Iterator[None]:
    """What this thread logs inside the block carries the job's id."""
    token = _ids.set({**_ids.get(), "job_id": job_id})
    try:
        yield
    finally:
        _ids.reset(token)


def enter_request(request_id: str) -> None:
    """Add the request's id to all that its task logs.

    It lasts as long as the request's task, so that the server's own report of a failure carries the id too.
    """
    _ids.set({"request_id": request_id})


class Formatter(logging.Formatter):
    """Writes a record as one redacted line.

    A call may add members to its JSON object with `extra={"fields": {...}}`.
    """

    def __init__(self, redactor: Redactor, *, readable: bool) -> None:
        super().__init__()
        self._clean = redactor.clean
        self._readable = readable

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.fromtimestamp(record.created, UTC)
        message = self._clean(record.getMessage().strip())
        traceback = self._clean(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._readable:
            ids = "".join(f" [{value}]" for value in _ids.get().values())
            # Users' text must neither start a line of its own nor drive the terminal.
            message = "".join(sign if sign.isprintable() else ascii(sign)[1:-1] for sign in message)
            return f"{moment.astimezone():%H:%M:%S} {record.levelname:<7} {message}{ids}\n{traceback}".rstrip()
        line = {
            "time": moment.isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": message,
            **_ids.get(),
            **getattr(record, "fields", {}),
        }
        return json.dumps(line | {"traceback": traceback} if traceback else line)
