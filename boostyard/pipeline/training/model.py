"""A job that makes a model: a plain one, a schedule's, or the refit of a tuning study's winner.

Its first pass holds rows out to choose the tree count. Later passes, if it refits, train again on more rows.
"""

from dataclasses import replace
from functools import partial

from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.jobs.planning import load_init_model, refits
from boostyard.pipeline.jobs.stored import random_holdout_folder, store_eval_predictions
from boostyard.pipeline.models.stored import comparison_model_key, describe_model, random_holdout_model_key, store_model
from boostyard.pipeline.storage import Storage
from boostyard.pipeline.training.job import TimeLimit, Training
from boostyard.pipeline.training.messages import Assignment, Success
from gpu_core import Callback, IterationRecord, TrainingResult
from gpu_core.api.planning import Plan, plan_random_holdout, plan_refit


def train_model(job: Training) -> Success:
    plan, storage, assignment = job.plan, job.storage, job.assignment
    model_id, init_model_id = assignment.model_id, assignment.inputs.init_model_id
    will_refit = refits(job.request, plan)
    will_compare = will_refit and job.compared is not None and bool(job.compared.any())
    random_holdout = plan_random_holdout(plan) if will_refit else None
    pass_count = will_refit + will_compare + (random_holdout is not None)
    # Each of those later passes has at most all the rows, and as many trees.
    refit_share = pass_count * len(plan.rows) / len(plan.learn)

    result = job.run_first_pass(refit_share=refit_share)
    with open_dataset(storage, assignment.inputs.dataset_id) as dataset:
        model = replace(result.model, spellings=dataset.spellings())
    store_model(storage, model_id, model, plan, init_model_id, holdout_model=will_refit)
    if plan.eval is not None and result.eval_scores is not None:
        store_eval_predictions(storage, assignment.result_folder, model, plan.eval, result.eval_scores)

    if will_refit:
        passes = _LaterPasses(job, result, pass_count)
        tree_count = result.history.kept_tree_count
        if random_holdout:
            other = passes.run(random_holdout, TimeLimit(job.time_limit(refit_share)))
            tree_count = max(tree_count, other.history.kept_tree_count)
            _store_random_holdout(storage, assignment, random_holdout, other)
        plan = replace(plan, init_model=load_init_model(storage, assignment.inputs), calibration=model.calibration)
        if result.stop_reason == "callback":  # The time limit leaves room for as many trees again, and no more.
            plan = replace(plan, options=plan.options.model_copy(update={"iterations": tree_count}))
        planned = partial(plan_refit, plan, tree_count, model.history.get("members", ()))
        if will_compare:
            with storage.writing(comparison_model_key(model_id)) as path:
                replace(passes.run(planned(job.compared)).model, spellings=model.spellings).save(path)
        plan = planned()
        refit = passes.run(plan).model
        model = replace(refit, metrics=refit.metrics | {"eval": model.metrics["eval"]}, spellings=model.spellings)
        store_model(storage, model_id, model, plan, init_model_id)
    return job.success(result, describe_model(model, plan, refit=will_refit).model_dump())


def _store_random_holdout(storage: Storage, assignment: Assignment, plan: Plan, result: TrainingResult) -> None:
    assert plan.eval is not None
    assert result.eval_scores is not None
    folder = random_holdout_folder(assignment.result_folder)
    store_eval_predictions(storage, folder, result.model, plan.eval, result.eval_scores)
    with storage.writing(random_holdout_model_key(assignment.model_id)) as path:
        result.model.save(path)


class _LaterPasses(Callback):
    """Runs the passes that follow a job's first. Its history is the first model's, so they report only their times."""

    def __init__(self, job: Training, first: TrainingResult, count: int) -> None:
        self._job, self._count = job, count
        self._earlier = [first.history.records[-1]]

    def run(self, plan: Plan, *callbacks: Callback) -> TrainingResult:
        result = self._job.run(plan, [self, *callbacks], self._earlier)
        self._earlier.append(result.history.records[-1])
        return result

    def after_iteration(self, record: IterationRecord) -> None:
        elapsed = record.elapsed_seconds + sum(last.elapsed_seconds for last in self._earlier)
        to_come = (self._count - len(self._earlier)) * (record.elapsed_seconds + record.remaining_seconds)
        self._job.send(IterationRecord(self._earlier[0].iteration, elapsed, record.remaining_seconds + to_come, {}, {}))
