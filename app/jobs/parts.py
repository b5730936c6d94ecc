"""What makes a job a part of a study. It is stored beside the job, and is no field of a request."""

from typing import Any, Literal

from pydantic import BaseModel

from gpu_core.api.planning import Fold

Role = Literal["fold", "trial", "check", "refit", "baseline", "continuation"]


class Part(BaseModel, frozen=True):
    version: Literal[1] = 1
    role: Role
    number: int
    params: dict[str, Any] = {}  # The options that the study chose. The job's request has them too.
    fold: Fold | None = None  # Of the job's learn rows. It takes the place of the eval rows, which stay unread.
    bars: dict[int, float] = {}  # The score that a trial must have reached with so many trees, or be pruned.
    details: dict[str, Any] = {}  # Whatever else its kind of study needs.
