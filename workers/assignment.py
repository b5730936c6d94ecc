"""What the training process does with one job: train, refit, and store the results."""

import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import partial

from app.core.storage import Storage
from app.datasets.stored import open_dataset
from app.jobs.planning import load_init_model, open_plan, refits
from app.jobs.request import JobCreate
from app.jobs.stored import load_selection, random_holdout_folder, store_eval_predictions
from app.models.stored import comparison_model_key, describe_model, random_holdout_model_key, store_model
from gpu_core import Callback, IterationRecord, TrainingResult
from gpu_core.api.planning import Plan, plan_random_holdout, plan_refit
from gpu_core.api.training import Backend, Cluster, open_backend, run_training
from workers.feature_evaluation import continue_baseline, store_baseline
from workers.messages import Assignment, Busy, Success, Update
from workers.sharding.opening import open_cluster
from workers.snapshots import SnapshotKeeper
from workers.study_jobs import findings, train_part

Send = Callable[[Update | Busy], None]


def train(assignment: Assignment, storage: Storage, send: Send, keeper: SnapshotKeeper | None = None) -> Success:
    request = JobCreate.model_validate(assignment.request)
    model_id, init_model_id = assignment.model_id, assignment.inputs.init_model_id
    part = assignment.part
    set_aside, compared = (
        load_selection(storage, assignment.row_selection) if assignment.row_selection else (None, None)
    )
    with (
        open_plan(storage, request, assignment.inputs, part.fold if part else None, set_aside) as plan,
        open_cluster(assignment, request, plan.options, storage.url, send) as cluster,
    ):
        backend = open_backend("cpu" if cluster else assignment.device, plan.options.thread_count)
        will_refit = refits(request, plan) and (part is None or part.role == "refit")
        will_compare = will_refit and compared is not None and bool(compared.any())
        random_holdout = plan_random_holdout(plan) if will_refit else None
        pass_count = will_refit + will_compare + (random_holdout is not None)
        # Each of those later passes has at most all the rows, and as many trees.
        refit_share = pass_count * len(plan.rows) / len(plan.learn)
        limit = (request.time_limit_seconds or math.inf) / (1 + refit_share)
        callbacks = [_Reporter(send, refit_share, limit), _TimeLimit(limit)]

        def run(plan: Plan, further: Sequence[Callback]) -> TrainingResult:
            return (keeper.run if keeper else run_training)(plan, [*callbacks, *further], backend, cluster)

        if part and part.role != "refit":
            assert keeper is not None
            if part.role == "continuation":
                return continue_baseline(part, plan, storage, backend, cluster, send, keeper)
            success = train_part(assignment, part, plan, storage, run)
            if part.role == "baseline":
                store_baseline(storage, assignment.result_folder, keeper)
            return success
        result = run(plan, [])
        with open_dataset(storage, assignment.inputs.dataset_id) as dataset:
            model = replace(result.model, spellings=dataset.spellings())
        store_model(storage, model_id, model, plan, init_model_id, holdout_model=will_refit)
        if plan.eval is not None and result.eval_scores is not None:
            store_eval_predictions(storage, assignment.result_folder, model, plan.eval, result.eval_scores)
        if will_refit:
            passes = _LaterPasses(result, pass_count, send, keeper, backend, cluster)
            tree_count = result.history.kept_tree_count
            if random_holdout:
                other = passes.run(random_holdout, _TimeLimit(limit))
                tree_count = max(tree_count, other.history.kept_tree_count)
                _store_random_holdout(storage, assignment, random_holdout, other)
            plan = replace(plan, init_model=load_init_model(storage, assignment.inputs))
            planned = partial(plan_refit, plan, tree_count, model.history.get("members", ()))
            if will_compare:
                with storage.writing(comparison_model_key(model_id)) as path:
                    replace(passes.run(planned(compared)).model, spellings=model.spellings).save(path)
            plan = planned()
            refit = passes.run(plan).model
            model = replace(refit, metrics=refit.metrics | {"eval": model.metrics["eval"]}, spellings=model.spellings)
            store_model(storage, model_id, model, plan, init_model_id)
        details = describe_model(model, plan, refit=will_refit)
    best_iteration = result.history.best_iteration
    profile = asdict(result.profile) if result.profile else None
    stop_reason = "time_limit" if result.stop_reason == "callback" else result.stop_reason
    found = findings(plan, result) if part else None
    return Success(details.model_dump(), result.device, best_iteration, stop_reason, result.warnings, profile, found)


def _store_random_holdout(storage: Storage, assignment: Assignment, plan: Plan, result: TrainingResult) -> None:
    assert plan.eval is not None
    assert result.eval_scores is not None
    folder = random_holdout_folder(assignment.result_folder)
    store_eval_predictions(storage, folder, result.model, plan.eval, result.eval_scores)
    with storage.writing(random_holdout_model_key(assignment.model_id)) as path:
        result.model.save(path)


class _TimeLimit(Callback):
    """Elapsed time carries on from a snapshot, so the limit holds across attempts."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._last_iteration = 0

    def on_start(self, plan: Plan) -> None:
        self._last_iteration = plan.most_trees - 1

    def after_iteration(self, record: IterationRecord) -> bool:
        return record.elapsed_seconds >= self._seconds and record.iteration < self._last_iteration


class _Reporter(Callback):
    def __init__(self, send: Send, refit_share: float, limit: float) -> None:
        self._send = send
        self._refit_share = refit_share
        self._limit = limit
        self._warm_up_seconds = 0.0

    def after_iteration(self, record: IterationRecord) -> None:
        if record.iteration == 0:  # A refit finds its kernels loaded.
            self._warm_up_seconds = record.elapsed_seconds
        remaining = min(record.remaining_seconds, max(self._limit - record.elapsed_seconds, 0.0))
        refit_seconds = self._refit_share * (record.elapsed_seconds - self._warm_up_seconds + remaining)
        self._send(replace(record, remaining_seconds=remaining + refit_seconds))


class _LaterPasses(Callback):
    """Runs the passes that follow a job's first. Its history is the first model's, so they report only their times."""

    def __init__(
        self,
        first: TrainingResult,
        count: int,
        send: Send,
        keeper: SnapshotKeeper | None,
        backend: Backend,
        cluster: Cluster | None,
    ) -> None:
        self._earlier = [first.history.records[-1]]
        self._count, self._send, self._keeper, self._backend, self._cluster = count, send, keeper, backend, cluster

    def run(self, plan: Plan, *callbacks: Callback) -> TrainingResult:
        run = partial(self._keeper.run, earlier=self._earlier) if self._keeper else run_training
        result = run(plan, [self, *callbacks], self._backend, self._cluster)
        self._earlier.append(result.history.records[-1])
        return result

    def after_iteration(self, record: IterationRecord) -> None:
        elapsed = record.elapsed_seconds + sum(last.elapsed_seconds for last in self._earlier)
        to_come = (self._count - len(self._earlier)) * (record.elapsed_seconds + record.remaining_seconds)
        self._send(IterationRecord(self._earlier[0].iteration, elapsed, record.remaining_seconds + to_come, {}, {}))
