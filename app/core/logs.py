"""The log: a JSON object a line, or readable lines on a terminal, with secrets and the server's paths removed."""

import json
import logging
import os
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import UTC, datetime
from types import MappingProxyType
from typing import Literal

from pydantic_settings import BaseSettings, SettingsConfigDict

from boostyard.pipeline.redaction import Redactor

_PACKAGES = ("app", "boostyard", "workers")

log = logging.getLogger(__name__)
_ids = ContextVar[Mapping[str, str]]("ids", default=MappingProxyType({}))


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
