"""Checking a schedule before anything trains."""

from sqlalchemy import select

from app.core.context import Context
from app.core.errors import NotFound
from app.core.versions import find, is_exact, resolve
from app.datasets.tables import Dataset
from app.jobs import submission
from app.jobs.schemas import DryRun
from app.monitoring import training_data
from app.monitoring.tables import Monitor
from app.schedules.request import Promotion, ScheduleCreate
from app.sources.service import known
from boostyard.pipeline.jobs.request import JobCreate, option_problems
from boostyard.pipeline.names import is_valid_name
from boostyard.pipeline.validation import within
from gpu_core.api.options import metric_mismatch, read_loss, read_metric
from gpu_core.api.tables import Mask
from gpu_core.errors import InvalidInput, Problem
from gpu_core.suggestions import suggest

_NOTHING_TO_JUDGE_ON = Problem(
    "The job holds no rows out, so a model could never be judged. Give it an `eval_fraction` above 0 (the model "
    "that is kept still learns every row), or name trusted rows in `promotion.dataset`.",
    "job.eval_fraction",
)


def check_schedule(context: Context, request: ScheduleCreate) -> list[str]:
    """Check a schedule, and return its warnings. InvalidInput lists all the problems found."""
    job = request.job
    problems = _source_problems(context, request)
    with context.database.read() as session:
        is_pulled = request.source is not None and training_data.model_name(request.source) is None
        awaits_source = is_pulled and find(session, Dataset, job.dataset) is None
    try:
        warnings = (
            _check_without_data(context, request) if awaits_source else check_run(context, job, request.promotion)
        )
    except InvalidInput as error:
        raise InvalidInput(*problems, *error.problems) from None
    if problems:
        raise InvalidInput(*problems)
    served, name = training_data.model_name(request.source or ""), job.model_name or job.dataset
    if served and served != name:
        warnings.append(f"The job's models are named {name}, so they do not replace {served}. Set its `model_name`.")
    if is_exact(job.dataset):
        warnings.append("The job's dataset is one version, which never changes. Give a name to follow its latest one.")
    return warnings


def check_run(context: Context, job: JobCreate, rules: Promotion, left_out: Mask | None = None) -> list[str]:
    """Check that the job can train on its data as it is now, and that its model can be judged. Gives the warnings."""
    try:
        outline = submission.check(context, job, left_out=left_out)
    except InvalidInput as error:
        problems = [within("job", problem) for problem in error.problems]
        raise InvalidInput(*problems, *_promotion_problems(context, job, rules, None)) from None
    if problems := _promotion_problems(context, job, rules, outline):
        raise InvalidInput(*problems)
    if rules.dataset is None and outline.eval_rows < rules.min_rows:
        few = (
            f"The job holds out {outline.eval_rows} rows; models are rejected until {rules.min_rows} can be judged on."
        )
        return [*outline.warnings, few]
    return outline.warnings


def _check_without_data(context: Context, request: ScheduleCreate) -> list[str]:
    job = request.job
    problems = [within("job", problem) for problem in option_problems(job.params)]
    if problems := problems + _promotion_problems(context, job, request.promotion, None):
        raise InvalidInput(*problems)
    return [f"Dataset {job.dataset!r} does not exist yet, so the job meets its data only in the first run."]


def _source_problems(context: Context, request: ScheduleCreate) -> list[Problem]:
    if request.source is None:
        return []
    problems = []
    if (served := training_data.model_name(request.source)) is not None:
        with context.database.read() as session:
            logged = select(Monitor.id_column).filter_by(name=served).where(Monitor.logged_since.is_not(None))
            has_ids = is_valid_name(served) and session.scalar(logged)
        if not has_ids:
            advice = "First turn its monitor's log on, with an id column."
            problems.append(Problem(f"No model named {served!r} takes labels. {advice}", "source"))
    elif request.source not in (sources := sorted(known(context.settings))):
        advice = suggest(request.source, sources) or f" The operator has configured: {', '.join(sources) or 'none'}."
        problems.append(Problem(f"There is no source {request.source!r}.{advice}", "source"))
    if not is_valid_name(request.job.dataset):
        problems.append(Problem("A source makes new versions, so `job.dataset` must be a bare name.", "job.dataset"))
    return problems


def _promotion_problems(context: Context, job: JobCreate, rules: Promotion, outline: DryRun | None) -> list[Problem]:
    """The problems of the promotion rules. With no outline, only those that do not depend on the job's data."""
    problems = []
    if rules.metric is not None and (message := _unfit_to_judge(rules.metric, job, outline)):
        problems.append(Problem(message, "promotion.metric"))
    if rules.dataset is not None:
        baseline = [job.baseline] if isinstance(job.baseline, str) else job.baseline or []
        targets = [job.target] if isinstance(job.target, str) else job.target
        needed = [
            *filter(None, (*targets, job.weight, job.group_weight, job.group_id)),
            *baseline,
            *(outline.features if outline else ()),
        ]
        problems += _trusted_row_problems(context, rules.dataset, needed)
    elif job.eval_fraction == 0 and job.eval_dataset is None:
        problems.append(_NOTHING_TO_JUDGE_ON)
    return problems


def _unfit_to_judge(name: str, job: JobCreate, outline: DryRun | None) -> str | None:
    try:
        metric = read_metric(name)
    except ValueError as error:
        return f"{name!r} cannot judge this job's model: {error}"
    if not metric.use_weights:
        return "The gate finds its intervals by reweighting rows, so its metric cannot have use_weights=false."
    if outline is None:
        return None
    loss = read_loss(outline.resolved_params["loss_function"])
    dimensions = loss.dimensions(1 if isinstance(job.target, str) else len(job.target), len(outline.classes or ()))
    return metric_mismatch(name, loss.name, loss.output, dimensions, job.group_id is not None)


def _trusted_row_problems(context: Context, reference: str, needed: list[str]) -> list[Problem]:
    with context.database.read() as session:
        try:
            present = {column["name"] for column in resolve(session, Dataset, reference).columns}
        except NotFound as error:
            return [Problem(str(error), "promotion.dataset")]
    return [
        Problem(f"The trusted rows, {reference}, need the job's column {name!r}.", "promotion.dataset", name)
        for name in needed
        if name not in present
    ]
