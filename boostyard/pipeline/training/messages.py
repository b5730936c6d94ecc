"""What a supervisor and its training process say to each other. Metrics travel as the engine's `IterationRecord`.

A record with no metrics only moves the clock on, as those of a refit do. The trainer sends its messages in lists.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

from boostyard.pipeline.devices import Device
from boostyard.pipeline.jobs.request import JobInputs, StudyJobSpec
from boostyard.pipeline.jobs.stored import SavedSnapshot
from gpu_core import IterationRecord

ErrorCode = Literal[
    "invalid_input",
    "device_unavailable",
    "out_of_memory",
    "gpu_out_of_memory",
    "disk_full",
    "storage_unavailable",
    "plugin_failed",
    "cluster_unavailable",
    "cluster_mismatch",
    "cluster_lost",
    "hung",
    "crashed",
    "internal_error",
]


@dataclass(frozen=True)
class Placement:
    """Where a job's shards run, if it has several, and in whose name."""

    scheduler: str | None = None  # None starts a cluster on this machine.
    patience_seconds: float = 30  # A shard or a scheduler that is silent for so long is lost.
    job_id: str = ""
    attempt: int = 1


@dataclass(frozen=True)
class Assignment:
    """What the training process needs to know of a job."""

    request: dict[str, Any]
    inputs: JobInputs
    device: Device
    model_id: str
    result_folder: str
    placement: Placement = field(default_factory=Placement)
    study_spec: StudyJobSpec | None = None
    row_selection: str | None = None  # the key of a schedule's RowSelection


@dataclass(frozen=True)
class JobAttempt:
    """To the trainer: make this attempt at a job, from these snapshots."""

    job_id: str
    number: int
    assignment: Assignment
    snapshots: tuple[SavedSnapshot, ...]


@dataclass(frozen=True)
class Suspend:
    """To the trainer: save a snapshot after this tree, and stop."""


@dataclass(frozen=True)
class Recorded:
    """To the trainer: the database has its last `Saved`, so the snapshots left out of that may go."""


@dataclass(frozen=True)
class Ready:
    """The process has loaded its kernels."""


@dataclass(frozen=True)
class Busy:
    """No new tree yet, but the process is not hung."""


@dataclass(frozen=True)
class Saved:
    """The last of the job's snapshots is new. The metrics that it covers have all been sent."""

    snapshots: tuple[SavedSnapshot, ...]


@dataclass(frozen=True)
class Discarded:
    """A snapshot could not be used, so training goes on from the last of the others."""

    snapshots: tuple[SavedSnapshot, ...]


@dataclass(frozen=True)
class Notice:
    warning: str


@dataclass(frozen=True)
class Placed:
    """The job's shards are on this device, whichever its worker has."""

    device: Device


@dataclass(frozen=True)
class Success:
    """Training has finished, and its files are stored."""

    model_details: dict[str, Any] | None  # None if the job is a part of a study that makes no model.
    device: Device
    best_iteration: int | None
    stop_reason: str
    warnings: tuple[str, ...]
    profile: dict[str, Any] | None
    findings: dict[str, Any] | None = None


@dataclass(frozen=True)
class Failure:
    """Training raised an error, which another attempt would only repeat."""

    code: ErrorCode
    message: str

    @property
    def is_of_gpu(self) -> bool:
        """Whether an attempt on the CPU would be spared it."""
        return self.code in ("device_unavailable", "gpu_out_of_memory")


@dataclass(frozen=True)
class Crash:
    """The attempt is lost, but another may do better."""

    cause: str
    code: ErrorCode = "crashed"


@dataclass(frozen=True)
class Suspended:
    """The attempt has stopped as it was asked to."""


Update = IterationRecord | Saved | Discarded | Notice | Placed
AttemptOutcome = Success | Failure | Crash | Suspended


Send = Callable[[Update | Busy], None]  # How the training process reports to its supervisor.
