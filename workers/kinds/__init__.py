"""What the training process does with a job. Each kind of job is one module, and has a line in `_KINDS`."""

from collections.abc import Callable

from boostyard.pipeline.jobs.request import StudyRole
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training import model
from boostyard.pipeline.training.job import Training
from boostyard.pipeline.training.messages import Assignment, Send, Success
from boostyard.pipeline.training.opening import open_training
from boostyard.pipeline.training.snapshots import SnapshotKeeper
from workers.kinds import feature_evaluation, trial
from workers.sharding.opening import open_cluster

# By the job's role in its study. None is a job outside any study.
_KINDS: dict[StudyRole | None, Callable[[Training], Success]] = {
    None: model.train_model,
    "refit": model.train_model,
    "fold": trial.train_fold,
    "trial": trial.train_trial,
    "check": trial.train_check,
    "baseline": feature_evaluation.train_baseline,
    "continuation": feature_evaluation.continue_baseline,
}


def train(assignment: Assignment, storage: Storage, send: Send, keeper: SnapshotKeeper | None = None) -> Success:
    """Plan the job, open its device or its cluster, and train it. Without a `keeper`, no snapshots are saved."""
    spec = assignment.study_spec
    with open_training(assignment, storage, send, open_cluster, keeper) as training:
        return _KINDS[spec.role if spec else None](training)
