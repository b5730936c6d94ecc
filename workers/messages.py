"""What a supervisor and its training process say to each other. Metrics travel as the engine's `IterationRecord`.

A record with no metrics only moves the clock on, as those of a refit do.
"""

from dataclasses import dataclass
from typing import Any

from app.devices import Device
from app.jobs.request import JobInputs


@dataclass(frozen=True)
class Assignment:
    request: dict[str, Any]
    inputs: JobInputs
    device: Device
    model_id: str
    result_folder: str


@dataclass(frozen=True)
class Ready:
    """The process has loaded its kernels."""


@dataclass(frozen=True)
class Success:
    """The files are stored."""

    model_details: dict[str, Any]
    device: Device
    best_iteration: int | None
    stop_reason: str
    warnings: tuple[str, ...]
    profile: dict[str, Any] | None


@dataclass(frozen=True)
class Failure:
    """Training raised an error, which another attempt would only repeat."""

    code: str
    message: str


@dataclass(frozen=True)
class Crash:
    """The process is gone."""

    cause: str
