"""The jobs of a tuning study: trials, their checks on other folds, and the winner's refit."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from app.core.context import Context
from app.core.names import new_id
from app.jobs.parts import Part
from app.jobs.request import JobCreate, JobInputs
from app.jobs.schemas import DryRun
from app.jobs.tables import Job
from app.studies import frame
from gpu_core.api.options import IdleOption
from gpu_core.api.planning import Fold
from gpu_core.errors import InvalidInput

VALIDATION = Fold(4, 5)  # By time, the last fold has the latest rows.
CHECKED_ON = (Fold(3, 5), Fold(2, 5))

_DETECTOR = ("early_stopping_rounds", "od_type", "od_wait", "od_pval")
_LEAST_PATIENCE = 20
_MORE_ROWS = VALIDATION.of / (VALIDATION.of - 1)  # A refit has so many times the rows, and bears as many more trees.


def searching_job(job: JobCreate, outline: DryRun, searched: Sequence[str]) -> JobCreate:
    """The job as its trials share it. It makes no model, has no way to the eval dataset, and stops early."""
    changes = {"eval_dataset": None, "eval_fraction": 0.0} if job.eval_dataset else {}
    resolved = outline.resolved_params
    stops_early = resolved["use_best_model"] and not {*frame.given_options(job), *searched} & {*_DETECTOR}
    patience = {"early_stopping_rounds": max(_LEAST_PATIENCE, resolved["iterations"] // 10)} if stops_early else {}
    return frame.with_params(job.model_copy(update=changes), patience)


def own_rate(outline: DryRun) -> dict[str, Any]:
    """Stated in every trial, since the default would follow the fold's size, and change with other options."""
    return {"learning_rate": outline.resolved_params["learning_rate"]}


def trial(context: Context, job: JobCreate, number: int, params: Mapping[str, Any], first: Job) -> Job:
    return _child(context, job, Part(role="trial", number=number, params=dict(params), fold=VALIDATION), first)


def checks(context: Context, job: JobCreate, finalist: Job) -> list[Job]:
    part = frame.part_of(finalist)
    return [
        _child(context, job, Part(role="check", number=part.number, params=part.params, fold=fold), finalist)
        for fold in CHECKED_ON
    ]


def refit(context: Context, job: JobCreate, runs: Sequence[Job]) -> Job:
    """Of a trial and its checks. The tree count is fixed, so that the job's eval rows choose nothing."""
    part = frame.part_of(runs[0])
    trees = round(_MORE_ROWS * fmean(run.findings["tree_count"] for run in runs if run.findings))
    unstopped = dict.fromkeys((*_DETECTOR, "best_model_min_trees"))
    params = {name: value for name, value in part.params.items() if name not in unstopped}
    params |= {"iterations": min(trees, runs[0].resolved_params["iterations"]), "use_best_model": False}
    winner = Part(role="refit", number=part.number, params=params)
    return _child(context, frame.with_params(job, unstopped), winner, runs[0])


def _child(context: Context, job: JobCreate, part: Part, sibling: Job) -> Job:
    """Chosen options that are idle beside the others are left out. Any other refusal gives a job that has failed."""
    try:
        return frame.child(context, job, part)
    except InvalidInput as error:
        idle = {problem.field for problem in error.problems if isinstance(problem, IdleOption)}
        active = {name: value for name, value in part.params.items() if f"params.{name}" not in idle}
        if len(active) < len(part.params):
            return _child(context, job, part.model_copy(update={"params": active}), sibling)
        return Job(
            id=new_id("job"),
            request=frame.with_params(job, part.params).model_dump(exclude_unset=True),
            resolved_params=sibling.resolved_params | part.params,
            warnings=[],
            part=part.model_dump(mode="json"),
            status="failed",
            error={"code": "invalid_input", "message": str(error)},
            **{name: getattr(sibling, name) for name in (*JobInputs._fields, "model_name")},
        )
