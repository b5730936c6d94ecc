"""Tuning: trials on a fold of the job's learn rows, then the winner on all of them, scored on the job's eval rows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

import numpy as np

from app.core.context import Context
from app.core.database import now
from app.core.names import new_id
from app.jobs import submission
from app.jobs.request import JobCreate, JobInputs, StudyJobSpec, StudyRole
from app.jobs.schemas import DryRun
from app.jobs.tables import UNFINISHED, Job, count_live
from app.studies.base import (
    StudyPlan,
    StudyUpdate,
    given_options,
    pinned,
    prepare_child,
    problems_within_job,
    read_curves,
    score_of,
    seen_rows_warnings,
    spec_of,
    splitting_of,
    typical_seconds,
    unfinished,
    with_params,
)
from app.studies.request import MOST_TRIALS, StudyCreate
from app.studies.schemas import TuningResult
from app.studies.space import checked_space, default_space
from app.studies.tables import Study
from gpu_core.api.options import IdleOption
from gpu_core.api.planning import Fold
from gpu_core.errors import InvalidInput, Problem

_DEFAULT_TRIALS = 30
_HOPELESS_TRIALS = 5  # So many without a score end the search.
# With fewer validation rows, the best of many trials is often only the luckiest, so the finalists are checked.
_TRUSTED_ROWS = 2000
_CHALLENGERS = 2
_NOTHING_TO_SCORE_ON = Problem(
    "Tuning scores its winner on rows that the search never used, and the job has none. Give it an `eval_fraction` "
    "above 0 (the refit still learns every row), or an `eval_dataset` other than its dataset.",
    "eval_fraction",
)

_VALIDATION = Fold(4, 5)  # By time, the last fold has the latest rows.
_CHECKED_ON = (Fold(3, 5), Fold(2, 5))

_DETECTOR_OPTIONS = ("early_stopping_rounds", "od_type", "od_wait", "od_pval")
_LEAST_PATIENCE = 20
_MORE_ROWS = _VALIDATION.of / (_VALIDATION.of - 1)  # A refit has so many times the rows, and bears as many more trees.

_LEADERS = 3
_PRUNING_CHECKS = 10
_FEWEST_TREES_TO_PRUNE = 10
_FIRST_PRUNING_LAG = 0.3  # of the trees so far


def begin(context: Context, request: StudyCreate) -> StudyPlan:
    with problems_within_job():
        outline = submission.check(context, request.job)
        if not outline.eval_rows or outline.eval_dataset_id == outline.dataset_id:
            raise InvalidInput(_NOTHING_TO_SCORE_ON)
        job = _trial_request(pinned(request.job, outline), outline, list(request.space or ()))
        part = StudyJobSpec(role="trial", number=0, params=_own_rate(outline), fold=_VALIDATION)
        first = prepare_child(context, job, part)

    def refusals(params: dict[str, Any]) -> list[Problem]:
        try:
            submission.check(context, with_params(job, params), _VALIDATION)
        except InvalidInput as error:
            return list(error.problems)
        return []

    if request.space:
        space = checked_space(request.space, request.job, refusals)
    else:
        space = default_space(context, job, outline, refusals)
    count = request.trials or (None if request.seconds else _DEFAULT_TRIALS)
    settings = {
        "space": space,
        "trials": count,
        "seconds": request.seconds,
        "parallel": request.parallel,
        "splitting": splitting_of(job, outline),
    }
    job_count = count and count + _closing_jobs(outline, count)
    return StudyPlan(outline, settings, [first], job_count, seen_rows_warnings(job))


def step(context: Context, study: Study, children: Sequence[Job]) -> StudyUpdate:
    search = _Search(context, study, children)
    so_far = StudyUpdate(search.result())
    if search.refits:
        [refit] = search.refits
        if refit.status in UNFINISHED:
            return so_far
        if refit.status != "succeeded":
            return replace(so_far, failure=f"The winner's refit, {refit.id}, made no model. `warnings` has the cause.")
        return replace(so_far, score=score_of(refit), done=True)
    if not search.checks and ((new := search.next_trials()) or unfinished(search.trials)):
        return replace(so_far, jobs=new, job_count=search.expected_jobs(len(new)))
    if unfinished(search.checks):
        return so_far
    if not search.ranked:
        failure = f"None of {len(search.trials)} trials gave a {study.metric}: they failed, or it is undefined there."
        return replace(so_far, failure=failure)
    if not search.checks and (new := search.next_checks()):
        return replace(so_far, jobs=new, job_count=len(children) + len(new) + 1)
    refit = _prepare_refit(context, JobCreate.model_validate(study.job), search.standings()[0])
    return replace(so_far, jobs=[refit], job_count=len(children) + 1)


def _closing_jobs(outline: DryRun, trial_count: int) -> int:
    """The most jobs that can follow the trials: the finalists' checks, and the refit."""
    is_checked = trial_count > 1 and outline.learn_rows / _VALIDATION.of < _TRUSTED_ROWS
    return is_checked * min(trial_count, _CHALLENGERS + 1) * len(_CHECKED_ON) + 1


class _Search:
    """The state of a tuning study, read from its jobs."""

    def __init__(self, context: Context, study: Study, children: Sequence[Job]) -> None:
        self._context, self._study, self._settings = context, study, study.settings
        self._outline = DryRun.model_validate(study.outline)
        self._job = _trial_request(JobCreate.model_validate(study.job), self._outline, self._settings["space"])

        def having(role: StudyRole) -> list[Job]:
            return sorted((job for job in children if spec_of(job).role == role), key=lambda job: spec_of(job).number)

        self.trials, self.checks, self.refits = having("trial"), having("check"), having("refit")
        complete = [job for job in self.trials if score_of(job) is not None and job.stop_reason != "pruned"]
        self.ranked = sorted(complete, key=lambda job: study.loss_of(_mean_score([job])))
        with context.database.read() as session:
            workers = count_live(session, "cpu") + count_live(session, "gpu")
            self._elapsed = (now(session) - study.started_at).total_seconds() if study.started_at else 0.0
        self._parallel: int = self._settings["parallel"] or max(workers, 1)

    def standings(self) -> list[list[Job]]:
        """The trials, best first: each with its checks, or alone if no trial has passed them all."""
        checked = []
        if self.checks and not unfinished(self.checks):
            for job in self.ranked:
                own = [check for check in self.checks if spec_of(check).number == spec_of(job).number]
                checked += [[job, *own]] if own and None not in map(score_of, own) else []
        checked.sort(key=lambda runs: self._study.loss_of(_mean_score(runs)))
        return checked or [[job] for job in self.ranked]

    def result(self) -> TuningResult:
        standings = self.standings()
        best = spec_of(standings[0][0]) if standings else None
        return TuningResult(
            best_trial=best.number if best else None,
            best_params=best.params if best else {},
            validation_score=_mean_score(standings[0]) if standings else None,
            default_validation_score=next((_mean_score(runs) for runs in standings if runs[0] is self.trials[0]), None),
            test_score=score_of(self.refits[0]) if self.refits else None,
        )

    def next_trials(self) -> list[Job]:
        new: list[Job] = []
        for _ in range(min(self._parallel - len(unfinished(self.trials)), self._trials_left())):
            new.append(self._next_trial([*self.trials, *new]))
        return new

    def next_checks(self) -> list[Job]:
        defaults = [job for job in self.ranked if job is self.trials[0]]
        finalists = [*defaults, *[job for job in self.ranked if job not in defaults][:_CHALLENGERS]]
        if _closing_jobs(self._outline, len(finalists)) == 1:
            return []
        return [check for job in finalists for check in _prepare_checks(self._context, self._job, job)]

    def expected_jobs(self, new: int) -> int:
        left = self._trials_left()
        if seconds := self._settings["seconds"]:
            typical = typical_seconds(self.trials)
            left = int(min(left, max(seconds - self._elapsed, 0) * self._parallel / typical)) if typical else 0
        count = len(self.trials) + max(left, new)
        return count + _closing_jobs(self._outline, count)

    def _trials_left(self) -> int:
        is_late = self._settings["seconds"] is not None and self._elapsed >= self._settings["seconds"]
        is_hopeless = not self.ranked and len(self.trials) - len(unfinished(self.trials)) >= _HOPELESS_TRIALS
        return 0 if is_late or is_hopeless else (self._settings["trials"] or MOST_TRIALS) - len(self.trials)

    def _next_trial(self, earlier: Sequence[Job]) -> Job:
        from app.studies.sampling import PastTrial, propose  # Optuna takes time and memory to load.

        history = []
        for job in earlier:
            params = job.resolved_params | spec_of(job).params  # Resolving may spell a choice in another way.
            if (score := score_of(job)) is not None:
                pruned_at = job.finished_trees if job.stop_reason == "pruned" else None
                history.append(PastTrial(params, self._study.loss_of(score), pruned_at))
            elif job.status in (None, *UNFINISHED):  # One that is not stored yet has no status.
                history.append(PastTrial(params))
        chosen = propose(self._settings["space"], history, self._outline.resolved_params["random_seed"] + len(earlier))
        job = _prepare_trial(self._context, self._job, len(earlier), _own_rate(self._outline) | chosen, earlier[0])
        bars = _pruning_thresholds(self._context, self._study, job, self.ranked[:_LEADERS])
        job.part = spec_of(job).model_copy(update={"bars": bars}).model_dump(mode="json")
        return job


def _mean_score(jobs: Sequence[Job]) -> float:
    return fmean(score for job in jobs if (score := score_of(job)) is not None)


def _trial_request(job: JobCreate, outline: DryRun, searched: Sequence[str]) -> JobCreate:
    """The job as its trials share it. It makes no model, has no way to the eval dataset, and stops early."""
    changes = {"eval_dataset": None, "eval_fraction": 0.0} if job.eval_dataset else {}
    resolved = outline.resolved_params
    stops_early = resolved["use_best_model"] and not {*given_options(job), *searched} & {*_DETECTOR_OPTIONS}
    patience = {"early_stopping_rounds": max(_LEAST_PATIENCE, resolved["iterations"] // 10)} if stops_early else {}
    return with_params(job.model_copy(update=changes), patience)


def _own_rate(outline: DryRun) -> dict[str, Any]:
    """The job's learning rate, which every trial states, since the default would follow the fold and other options."""
    return {"learning_rate": outline.resolved_params["learning_rate"]}


def _prepare_trial(context: Context, job: JobCreate, number: int, params: Mapping[str, Any], first: Job) -> Job:
    return _prepare_or_fail(
        context, job, StudyJobSpec(role="trial", number=number, params=dict(params), fold=_VALIDATION), first
    )


def _prepare_checks(context: Context, job: JobCreate, finalist: Job) -> list[Job]:
    """Jobs that score a finalist's options again, on other folds."""
    part = spec_of(finalist)
    return [
        _prepare_or_fail(
            context, job, StudyJobSpec(role="check", number=part.number, params=part.params, fold=fold), finalist
        )
        for fold in _CHECKED_ON
    ]


def _prepare_refit(context: Context, job: JobCreate, runs: Sequence[Job]) -> Job:
    """The winner's refit, from its trial and checks. The tree count is fixed, so the eval rows choose nothing."""
    part = spec_of(runs[0])
    trees = round(_MORE_ROWS * fmean(run.findings["tree_count"] for run in runs if run.findings))
    unstopped = dict.fromkeys((*_DETECTOR_OPTIONS, "best_model_min_trees"))
    params = {name: value for name, value in part.params.items() if name not in unstopped}
    params |= {"iterations": min(trees, runs[0].resolved_params["iterations"]), "use_best_model": False}
    winner = StudyJobSpec(role="refit", number=part.number, params=params)
    return _prepare_or_fail(context, with_params(job, unstopped), winner, runs[0])


def _prepare_or_fail(context: Context, job: JobCreate, part: StudyJobSpec, sibling: Job) -> Job:
    """Prepare a job without the chosen options that others make idle. Any other refusal gives a failed job."""
    try:
        return prepare_child(context, job, part)
    except InvalidInput as error:
        idle = {problem.field for problem in error.problems if isinstance(problem, IdleOption)}
        active = {name: value for name, value in part.params.items() if f"params.{name}" not in idle}
        if len(active) < len(part.params):
            return _prepare_or_fail(context, job, part.model_copy(update={"params": active}), sibling)
        return Job(
            id=new_id("job"),
            request=with_params(job, part.params).model_dump(exclude_unset=True),
            resolved_params=sibling.resolved_params | part.params,
            warnings=[],
            part=part.model_dump(mode="json"),
            status="failed",
            error={"code": "invalid_input", "message": str(error)},
            **{name: getattr(sibling, name) for name in (*JobInputs._fields, "model_name")},
        )


def _pruning_thresholds(context: Context, study: Study, trial: Job, leaders: Sequence[Job]) -> dict[int, float]:
    """The scores that a trial must reach, by tree count: the median of what the best had somewhat earlier.

    The lag allowed shrinks to none, since shallow trees start slowly and may end best. A trial with a lower learning
    rate is compared at the same product of rate and trees, and one with a higher rate must be ahead by its root.
    """
    if len(leaders) < _LEADERS:  # One alone may have been lucky, and would have every other trial pruned.
        return {}
    iterations, rate = trial.resolved_params["iterations"], trial.resolved_params["learning_rate"]
    counts = np.unique(iterations * np.arange(1, _PRUNING_CHECKS) // _PRUNING_CHECKS)
    counts = counts[counts >= _FEWEST_TREES_TO_PRUNE]
    reached = []
    for leader in leaders:
        best = np.fmin.accumulate(study.loss_of(1) * read_curves(context, leader, "eval")[study.metric])
        ratio = rate / leader.resolved_params["learning_rate"]
        pace = (1 - _FIRST_PRUNING_LAG * (1 - counts / iterations)) * min(ratio, ratio**0.5)
        reached.append(best[np.clip((counts * pace).astype(int), 1, len(best)) - 1])
    bars = zip(counts.tolist(), np.median(reached, axis=0).tolist(), strict=True)
    return {trees: study.loss_of(loss) for trees, loss in bars if np.isfinite(loss)}
