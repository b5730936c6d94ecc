"""What the training process does with a job. Each kind of job is one module, and has a line in `_KINDS`."""

from collections.abc import Callable

from app.core.storage import Storage
from app.jobs.planning import open_plan
from app.jobs.request import JobCreate, StudyRole
from app.jobs.stored import load_selection
from gpu_core.api.training import open_backend
from workers.kinds import feature_evaluation, model, trial
from workers.kinds.base import Training
from workers.messages import Assignment, Send, Success
from workers.sharding.opening import open_cluster
from workers.snapshots import SnapshotKeeper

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
    request, spec = JobCreate.model_validate(assignment.request), assignment.study_spec
    set_aside, compared = (
        load_selection(storage, assignment.row_selection) if assignment.row_selection else (None, None)
    )
    with (
        open_plan(storage, request, assignment.inputs, spec.fold if spec else None, set_aside) as plan,
        open_cluster(assignment, request, plan.options, storage.url, send) as cluster,
    ):
        backend = open_backend("cpu" if cluster else assignment.device, plan.options.thread_count)
        training = Training(assignment, request, plan, compared, storage, backend, cluster, send, keeper)
        return _KINDS[spec.role if spec else None](training)
