"""What the training process does with one job: train, refit if asked, and store the results."""

from collections.abc import Callable
from dataclasses import asdict, replace

from app.jobs.request import JobCreate, open_plan
from app.jobs.stored import store_eval_predictions
from app.models.stored import describe_model, store_model
from app.storage import Storage
from gpu_core.backends.selection import open_backend
from gpu_core.boosting.callbacks import Callback
from gpu_core.boosting.history import IterationRecord
from gpu_core.plan import plan_refit
from gpu_core.training import run_training
from workers.messages import Assignment, Success

Send = Callable[[IterationRecord], None]


def train(assignment: Assignment, storage: Storage, send: Send) -> Success:
    request = JobCreate.model_validate(assignment.request)
    model_id, init_model_id = assignment.model_id, assignment.inputs.init_model_id
    with open_plan(storage, request, assignment.inputs) as plan:
        backend = open_backend(assignment.device, plan.options.thread_count)
        # A refit has more rows, and at most as many trees.
        refit_share = 1 + len(plan.eval) / len(plan.learn) if request.refit and plan.eval else 0.0
        result = run_training(plan, [_Reporter(send, refit_share)], backend)
        model = result.model
        store_model(storage, model_id, model, plan, init_model_id, holdout_model=request.refit)
        if plan.eval is not None and result.eval_scores is not None:
            store_eval_predictions(storage, assignment.result_folder, model, plan.eval, result.eval_scores)
        if request.refit:
            plan = plan_refit(plan, result.history.kept_tree_count)
            refit = run_training(plan, [_RefitReporter(send, result.history.records[-1])], backend).model
            model = replace(refit, metrics=refit.metrics | {"eval": model.metrics["eval"]})
            store_model(storage, model_id, model, plan, init_model_id)
        details = describe_model(model, plan, refit=request.refit)
    best_iteration = result.history.best_iteration
    profile = asdict(result.profile) if result.profile else None
    return Success(details.model_dump(), result.device, best_iteration, result.stop_reason, result.warnings, profile)


class _Reporter(Callback):
    def __init__(self, send: Send, refit_share: float) -> None:
        self._send = send
        self._refit_share = refit_share

    def after_iteration(self, record: IterationRecord) -> None:
        refit_seconds = self._refit_share * (record.elapsed_seconds + record.remaining_seconds)
        self._send(replace(record, remaining_seconds=record.remaining_seconds + refit_seconds))


class _RefitReporter(Callback):
    """The job's history is the first model's, so a refit reports only its times."""

    def __init__(self, send: Send, last: IterationRecord) -> None:
        self._send = send
        self._last = last

    def after_iteration(self, record: IterationRecord) -> None:
        elapsed = self._last.elapsed_seconds + record.elapsed_seconds
        self._send(IterationRecord(self._last.iteration, elapsed, record.remaining_seconds, {}, {}))
