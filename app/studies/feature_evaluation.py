"""Feature evaluation: a job for the baseline, and then one for each batch of sets, which continues it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from app.core.context import Context
from app.jobs import submission
from app.jobs.tables import Job
from app.studies.base import (
    StudyPlan,
    StudyUpdate,
    job_of,
    pinned,
    prepare_child,
    problems_within_job,
    seen_rows_warnings,
    spec_of,
    unfinished,
)
from app.studies.request import StudyCreate
from app.studies.schemas import FeatureEvaluationResult
from app.studies.tables import Study
from boostyard.pipeline.jobs.planning import open_plan
from boostyard.pipeline.jobs.request import JobCreate, JobInputs, StudyJobSpec
from boostyard.pipeline.jobs.stored import attempt_folder
from boostyard.pipeline.validation import within
from gpu_core.api.tables import composed
from gpu_core.api.training import ExperimentDesign
from gpu_core.errors import InvalidInput, Problem

_UNUSABLE_BECAUSE = {
    "refit": "it makes no model",
    "model_name": "it makes no model",
    "time_limit_seconds": "a continuation that was cut short could not be compared",
}


def begin(context: Context, request: StudyCreate) -> StudyPlan:
    sets = {name: [composed(column) for column in columns] for name, columns in (request.feature_sets or {}).items()}
    design = ExperimentDesign(sets, request.offset, request.experiment_count, request.experiment_size)
    with problems_within_job():
        if problems := list(_unusable_problems(request.job)):
            raise InvalidInput(*problems)
        outline = submission.check(context, request.job)
    job = pinned(request.job, outline)
    with open_plan(context.storage, job, JobInputs._make(getattr(outline, name) for name in JobInputs._fields)) as plan:
        try:
            design.check(plan)
        except InvalidInput as error:
            raise InvalidInput(*map(_in_request, error.problems)) from None
        params = {"feature_weights": design.weights(plan)}
    batches = design.batches()
    with problems_within_job():
        baseline = prepare_child(
            context, job, StudyJobSpec(role="baseline", number=0, params=params, details={"sets": batches})
        )
    return StudyPlan(outline, asdict(design), [baseline], 1 + len(batches), seen_rows_warnings(job))


def step(context: Context, study: Study, children: Sequence[Job]) -> StudyUpdate:
    baseline, *continuations = sorted(children, key=lambda job: spec_of(job).role != "baseline")
    if unfinished([baseline]):
        return StudyUpdate(None)
    if baseline.status != "succeeded":
        return StudyUpdate(None, failure="There is no baseline to continue. `warnings` has the cause.")
    if not continuations:
        found = [f"Without the sets: {warning}" for warning in baseline.warnings if warning not in study.warnings]
        return StudyUpdate(None, jobs=_continuations(context, study, baseline), warnings=found)
    result = _result(continuations)
    score = result.baseline_score if result else None
    if unfinished(continuations):
        return StudyUpdate(result, score)
    if result is None:
        return StudyUpdate(None, failure="No set could be evaluated. `warnings` has the causes.")
    return StudyUpdate(result, score, done=True)


def _in_request(problem: Problem) -> Problem:
    return problem if problem.field in StudyCreate.model_fields else within("job", problem)


def _unusable_problems(job: JobCreate) -> Iterator[Problem]:
    for name, reason in _UNUSABLE_BECAUSE.items():
        if getattr(job, name):
            yield Problem(f"`{name}` cannot be used in a feature evaluation: {reason}. Leave it out.", name)
    for name in ("threshold", "calibrate_quantiles"):
        if job.params.get(name):
            message = f"{name} cannot be used in a feature evaluation: it makes no model. Leave it out."
            yield Problem(message, f"params.{name}")


def _continuations(context: Context, study: Study, baseline: Job) -> list[Job]:
    job = job_of(study)
    shared = {"design": study.settings, "baseline": attempt_folder(baseline.id, baseline.attempt)}
    best_trees = baseline.finished_trees if baseline.best_iteration is None else baseline.best_iteration + 1
    schedule = ExperimentDesign(**study.settings).schedule(best_trees, baseline.most_trees)
    jobs = []
    for number, names in enumerate(spec_of(baseline).details["sets"]):
        details = shared | {"sets": names, "trees": len(names) * len(schedule.starts) * schedule.size}
        jobs.append(prepare_child(context, job, StudyJobSpec(role="continuation", number=number, details=details)))
    return jobs


def _result(continuations: Sequence[Job]) -> FeatureEvaluationResult | None:
    """Join the continuations' findings, each of which is the result for its own sets."""
    in_order = sorted(continuations, key=lambda job: spec_of(job).number)
    found = [job.findings["result"] for job in in_order if job.findings]
    sets = [each for result in found for each in result["feature_sets"]]
    return FeatureEvaluationResult.model_validate(found[0] | {"feature_sets": sets}) if found else None
