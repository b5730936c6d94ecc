"""Feature evaluation: a job for the baseline, and then one for each batch of sets, which continues it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

from app.core.context import Context
from app.core.validation import within
from app.jobs import submission
from app.jobs.parts import Part
from app.jobs.planning import open_plan
from app.jobs.request import JobCreate, JobInputs
from app.jobs.stored import attempt_folder
from app.jobs.tables import Job
from app.studies import frame
from app.studies.frame import Beginning, Step
from app.studies.request import StudyCreate
from app.studies.schemas import FeatureEvaluationResult
from app.studies.tables import Study
from gpu_core.api.tables import composed
from gpu_core.api.training import Design
from gpu_core.errors import InvalidInput, Problem

_UNUSABLE_BECAUSE = {
    "refit": "it makes no model",
    "model_name": "it makes no model",
    "time_limit_seconds": "a continuation that was cut short could not be compared",
}


def begin(context: Context, request: StudyCreate) -> Beginning:
    sets = {name: [composed(column) for column in columns] for name, columns in (request.feature_sets or {}).items()}
    design = Design(sets, request.offset, request.experiment_count, request.experiment_size)
    with frame.about_the_job():
        if problems := list(_unusable_problems(request.job)):
            raise InvalidInput(*problems)
        outline = submission.check(context, request.job)
    job = frame.pinned(request.job, outline)
    with open_plan(context.storage, job, JobInputs._make(getattr(outline, name) for name in JobInputs._fields)) as plan:
        try:
            design.check(plan)
        except InvalidInput as error:
            raise InvalidInput(*map(_in_request, error.problems)) from None
        params = {"feature_weights": design.weights(plan)}
    batches = design.batches()
    with frame.about_the_job():
        baseline = frame.child(context, job, Part(role="baseline", number=0, params=params, details={"sets": batches}))
    return Beginning(outline, asdict(design), [baseline], 1 + len(batches), frame.seen_rows_warnings(job))


def step(context: Context, study: Study, children: Sequence[Job]) -> Step:
    baseline, *continuations = sorted(children, key=lambda job: frame.part_of(job).role != "baseline")
    if frame.unfinished([baseline]):
        return Step(None)
    if baseline.status != "succeeded":
        return Step(None, failure="There is no baseline to continue. `warnings` has the cause.")
    if not continuations:
        return Step(None, jobs=_continuations(context, study, baseline))
    result = _result(continuations)
    score = result.baseline_score if result else None
    if frame.unfinished(continuations):
        return Step(result, score)
    if result is None:
        return Step(None, failure="No set could be evaluated. `warnings` has the causes.")
    return Step(result, score, done=True)


def _in_request(problem: Problem) -> Problem:
    return problem if problem.field in StudyCreate.model_fields else within("job", problem)


def _unusable_problems(job: JobCreate) -> Iterator[Problem]:
    for name, reason in _UNUSABLE_BECAUSE.items():
        if getattr(job, name):
            yield Problem(f"`{name}` cannot be used in a feature evaluation: {reason}. Leave it out.", name)


def _continuations(context: Context, study: Study, baseline: Job) -> list[Job]:
    job = JobCreate.model_validate(study.job)
    shared = {"design": study.settings, "baseline": attempt_folder(baseline.id, baseline.attempt)}
    best_trees = baseline.finished_trees if baseline.best_iteration is None else baseline.best_iteration + 1
    schedule = Design(**study.settings).schedule(best_trees, baseline.most_trees)
    jobs = []
    for number, names in enumerate(frame.part_of(baseline).details["sets"]):
        details = shared | {"sets": names, "trees": len(names) * len(schedule.starts) * schedule.size}
        jobs.append(frame.child(context, job, Part(role="continuation", number=number, details=details)))
    return jobs


def _result(continuations: Sequence[Job]) -> FeatureEvaluationResult | None:
    """Each job's findings are the result for its own sets."""
    in_order = sorted(continuations, key=lambda job: frame.part_of(job).number)
    found = [job.findings["result"] for job in in_order if job.findings]
    sets = [each for result in found for each in result["feature_sets"]]
    return FeatureEvaluationResult.model_validate(found[0] | {"feature_sets": sets}) if found else None
