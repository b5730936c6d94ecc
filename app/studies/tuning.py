"""Tuning: trials on a fold of the job's learn rows, checks of the best on other folds, and the job with the winner.

The best of many trials is often only the luckiest. So the job's own options win unless the checks show a clear gain.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from statistics import fmean, median, variance
from typing import Any, NamedTuple

import numpy as np

from app.core.context import Context
from app.core.database import now
from app.jobs import submission
from app.jobs.schemas import DryRun
from app.jobs.tables import UNFINISHED, Job, count_live
from app.studies.base import (
    RATE_OPTIONS,
    StudyPlan,
    StudyUpdate,
    given_options,
    job_of,
    options_to_state,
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
from boostyard.pipeline.jobs.request import JobCreate, JobInputs, StudyJobSpec, StudyRole
from boostyard.pipeline.names import new_id
from gpu_core.api.options import IdleOption
from gpu_core.api.planning import Fold
from gpu_core.api.training import jackknife_variance
from gpu_core.errors import InvalidInput, Problem

_DEFAULT_TRIALS = 30
_HOPELESS_TRIALS = 5  # So many without a score end the search.
_CHALLENGERS = 2
_NOTHING_TO_SCORE_ON = Problem(
    "Tuning scores its winner on rows that the search never used, and the job has none. Give it an `eval_fraction` "
    "above 0 (the refit still learns every row), or an `eval_dataset` other than its dataset.",
    "eval_fraction",
)

_VALIDATION = Fold(4, 5)  # By time, the last fold has the latest rows.
_ENOUGH_CHECK_ROWS = 20_000  # Finalists are checked on as many of the other folds as hold so many rows.
_STANDARD_ERRORS = 2

_DETECTOR_OPTIONS = ("early_stopping_rounds", "od_type", "od_wait", "od_pval")
_LEAST_PATIENCE = 20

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
        submission.check(context, job, _VALIDATION)  # lest the space be blamed for the job's problems

    def refusals(params: dict[str, Any]) -> list[Problem]:
        try:
            submission.check(context, with_params(job, _own_rate(outline) | params), _VALIDATION)
        except InvalidInput as error:
            return list(error.problems)
        return []

    if request.space:
        space = checked_space(request.space, request.job, refusals)
    else:
        space = default_space(context, job, outline, refusals)
    with problems_within_job():
        own = options_to_state(context, job, outline, _VALIDATION, () if request.space else space)
        first = prepare_child(context, job, StudyJobSpec(role="trial", number=0, params=own, fold=_VALIDATION))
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
        return replace(so_far, score=score_of(refit), done=True, warnings=refit.warnings)
    if not search.checks and ((new := search.next_trials()) or unfinished(search.trials)):
        return replace(so_far, jobs=new, job_count=search.expected_jobs(len(new)))
    if unfinished(search.checks):
        return so_far
    if not search.ranked:
        failure = f"None of {len(search.trials)} trials gave a {study.metric}: they failed, or it is undefined there."
        return replace(so_far, failure=failure)
    if not search.checks and (new := search.next_checks()):
        return replace(so_far, jobs=new, job_count=len(children) + len(new) + 1)
    refit = _prepare_refit(context, job_of(study), search.winner())
    return StudyUpdate(search.result(refit), jobs=[refit], job_count=len(children) + 1)


def _check_folds(outline: DryRun) -> list[Fold]:
    """The folds that finalists are checked on, latest first. None of their eval rows chose a finalist."""
    count = math.ceil(_ENOUGH_CHECK_ROWS * _VALIDATION.of / outline.learn_rows)
    return [Fold(number, _VALIDATION.of) for number in reversed(range(_VALIDATION.number))][:count]


def _closing_jobs(outline: DryRun, trial_count: int) -> int:
    """The most jobs that can follow the trials: the finalists' checks, and the refit."""
    return (trial_count > 1) * min(trial_count, _CHALLENGERS + 1) * len(_check_folds(outline)) + 1


class _Gain(NamedTuple):
    """By how much a trial's checks beat those of trial 0, and by how much luck might."""

    trial: int
    mean: float
    needed: float

    @property
    def is_clear(self) -> bool:
        return self.mean > self.needed


class _Search:
    """The state of a tuning study, read from its jobs."""

    def __init__(self, context: Context, study: Study, children: Sequence[Job]) -> None:
        self._context, self._study, self._settings = context, study, study.settings
        self._outline = DryRun.model_validate(study.outline)
        self._job = _trial_request(job_of(study), self._outline, self._settings["space"])

        def having(role: StudyRole) -> list[Job]:
            return sorted((job for job in children if spec_of(job).role == role), key=lambda job: spec_of(job).number)

        self.trials, self.checks, self.refits = having("trial"), having("check"), having("refit")
        complete = [job for job in self.trials if score_of(job) is not None and job.stop_reason != "pruned"]
        self.ranked = sorted(complete, key=lambda job: study.loss_of(score_of(job) or 0.0))
        with context.database.read() as session:
            workers = count_live(session, "cpu") + count_live(session, "gpu")
            self._elapsed = (now(session) - study.started_at).total_seconds() if study.started_at else 0.0
        self._parallel: int = self._settings["parallel"] or max(workers, 1)

    def winner(self) -> Job:
        """The trial whose options make the model: trial 0, unless another is clearly better or it has no score."""
        if (gain := self._best_gain()) and gain.is_clear:
            return self.trials[gain.trial]
        own = [job for job in (*self.trials, *self.checks) if spec_of(job).number == 0]
        return self.trials[0] if any(score_of(job) is not None for job in own) else self.ranked[0]

    def result(self, refit: Job | None = None) -> TuningResult:
        """The result so far. `refit` is one that has just been made."""
        refit = refit or next(iter(self.refits), None)
        best = self.trials[spec_of(refit).number] if refit else next(iter(self.ranked), None)
        gain = None if unfinished(self.checks) else self._best_gain()
        return TuningResult(
            best_trial=spec_of(best).number if best else None,
            best_params=spec_of(best).params if best else {},
            improved=best is not self.trials[0] if refit else None,
            gain=gain.mean if gain else None,
            gain_needed=gain.needed if gain else None,
            validation_score=score_of(best) if best else None,
            default_validation_score=score_of(self.trials[0]),
            test_score=score_of(refit) if refit else None,
        )

    def next_trials(self) -> list[Job]:
        new: list[Job] = []
        for _ in range(min(self._parallel - len(unfinished(self.trials)), self._trials_left())):
            new.append(self._next_trial([*self.trials, *new]))
        return new

    def next_checks(self) -> list[Job]:
        """The checks of trial 0 and of the best trials that beat it, if any did."""
        challengers = list(takewhile(lambda job: job is not self.trials[0], self.ranked))[:_CHALLENGERS]
        finalists = [self.trials[0], *challengers] if challengers else []
        return [
            _prepare_or_fail(self._context, self._job, _check_of(job, fold), job)
            for job in finalists
            for fold in _check_folds(self._outline)
        ]

    def expected_jobs(self, new: int) -> int:
        left = self._trials_left()
        if seconds := self._settings["seconds"]:
            typical = typical_seconds(self.trials)
            left = int(min(left, max(seconds - self._elapsed, 0) * self._parallel / typical)) if typical else 0
        count = len(self.trials) + max(left, new)
        return count + _closing_jobs(self._outline, count)

    def _best_gain(self) -> _Gain | None:
        """The largest gain over trial 0 among those that are clear, or else among all."""
        findings: dict[int, dict[Fold | None, Mapping[str, Any]]] = {}
        for job in self.checks:
            if job.findings and "without_block" in job.findings and score_of(job) is not None:
                findings.setdefault(spec_of(job).number, {})[spec_of(job).fold] = job.findings
        own, gains = findings.pop(0, {}), []
        for number, other in findings.items():
            if pairs := [(own[fold], other[fold]) for fold in own if fold in other]:
                mean, error = _paired_difference(pairs)
                gains.append(_Gain(number, self._study.loss_of(mean), _STANDARD_ERRORS * error))
        return max(gains, key=lambda gain: (gain.is_clear, gain.mean), default=None)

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
        # In the user's own space an option means what it would in the job, so the defaults that follow it stay free.
        own = _own_rate(self._outline) if self._study.request.get("space") else spec_of(earlier[0]).params
        job = _prepare_trial(self._context, self._job, len(earlier), own | chosen, earlier[0])
        bars = _pruning_thresholds(self._context, self._study, job, self.ranked[:_LEADERS])
        job.part = spec_of(job).model_copy(update={"bars": bars}).model_dump(mode="json")
        return job


def _paired_difference(pairs: Sequence[tuple[Mapping[str, Any], Mapping[str, Any]]]) -> tuple[float, float]:
    """The mean of the first score less the second, and its standard error, from two checks' findings on each fold.

    The jackknife sees the luck of the eval rows. The spread over folds also sees that of training, but roughly, so the
    larger counts.
    """
    differences = [first["score"] - second["score"] for first, second in pairs]
    blocks = [np.subtract(first["without_block"], second["without_block"]) for first, second in pairs]
    spread = max(fmean(map(jackknife_variance, blocks)), variance(differences) if len(pairs) > 1 else 0.0)
    return fmean(differences), math.sqrt(spread / len(pairs))


def _trial_request(job: JobCreate, outline: DryRun, searched: Sequence[str]) -> JobCreate:
    """The job as its trials share it. It makes no model, has no way to the eval dataset, and stops early."""
    changes = {"eval_dataset": None, "eval_fraction": 0.0} if job.eval_dataset else {}
    resolved = outline.resolved_params
    has_detector = "od_type" in resolved or not {*given_options(job), *searched}.isdisjoint(_DETECTOR_OPTIONS)
    stops_early = resolved["use_best_model"] and not has_detector
    patience = {"early_stopping_rounds": max(_LEAST_PATIENCE, resolved["iterations"] // 10)} if stops_early else {}
    return with_params(job.model_copy(update=changes), patience)


def _own_rate(outline: DryRun) -> dict[str, Any]:
    """The job's learning rate, which every trial states, since the default would follow the fold and other options."""
    return {name: value for name, value in outline.resolved_params.items() if name in RATE_OPTIONS}


def _prepare_trial(context: Context, job: JobCreate, number: int, params: Mapping[str, Any], first: Job) -> Job:
    return _prepare_or_fail(
        context, job, StudyJobSpec(role="trial", number=number, params=dict(params), fold=_VALIDATION), first
    )


def _check_of(finalist: Job, fold: Fold) -> StudyJobSpec:
    part = spec_of(finalist)
    return StudyJobSpec(role="check", number=part.number, params=part.params, fold=fold)


def _prepare_refit(context: Context, job: JobCreate, winner: Job) -> Job:
    """The job with the winner's options, or for trial 0 just as it is. It finds its tree count as any job does."""
    part = spec_of(winner)
    refit = StudyJobSpec(role="refit", number=part.number, params=part.params if part.number else {})
    return _prepare_or_fail(context, job, refit, winner)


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
    rate = trial.resolved_params["learning_rate"]
    # `iterations` may be a distant cap. The trial is expected to go as far as the leaders did, at its own rate.
    distance = median(leader.finished_trees * leader.resolved_params["learning_rate"] for leader in leaders)
    length = min(trial.resolved_params["iterations"], max(round(distance / rate), 1))
    counts = np.unique(length * np.arange(1, _PRUNING_CHECKS) // _PRUNING_CHECKS)
    counts = counts[counts >= _FEWEST_TREES_TO_PRUNE]
    reached = []
    for leader in leaders:
        best = np.fmin.accumulate(study.loss_of(1) * read_curves(context, leader, "eval")[study.metric])
        ratio = rate / leader.resolved_params["learning_rate"]
        pace = (1 - _FIRST_PRUNING_LAG * (1 - counts / length)) * min(ratio, ratio**0.5)
        reached.append(best[np.clip((counts * pace).astype(int), 1, len(best)) - 1])
    bars = zip(counts.tolist(), np.median(reached, axis=0).tolist(), strict=True)
    return {trees: study.loss_of(loss) for trees, loss in bars if np.isfinite(loss)}
