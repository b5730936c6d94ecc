"""What a caller sees of a training: the hooks through which it follows or stops it, and the result."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.profile import Profile
from gpu_core.boosting.history import History, IterationRecord
from gpu_core.trained_model import Model
from gpu_core.training.plan import Plan

StopReason = Literal["iterations", "early_stopping", "callback"]


class Callback:
    """Override the hooks you need. An exception raised in one aborts training."""

    def on_start(self, plan: Plan) -> None:
        """Called once, before any tree is grown."""

    def after_replayed_tree(self) -> None:
        """Called for each tree that is taken from a snapshot, which gets no `after_iteration`."""

    def after_iteration(self, record: IterationRecord) -> bool | None:
        """Called after each tree. Return True to stop and keep the model so far."""
        return None


@dataclass(frozen=True)
class TrainingResult:
    """A trained model, and the record of its training."""

    model: Model
    history: History
    stop_reason: StopReason
    eval_scores: NDArray[np.float64] | None  # the kept model's raw scores on the eval rows
    device: Literal["cpu", "gpu"]
    warnings: tuple[str, ...]
    profile: Profile | None  # with `detailed_profile`
