"""Tuning: trials on a fold of the job's learn rows, then the winner on all of them, scored on the job's eval rows."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from app.core.context import Context
from app.core.database import now
from app.jobs import submission
from app.jobs.parts import Part, Role
from app.jobs.request import JobCreate
from app.jobs.schemas import DryRun
from app.jobs.tables import UNFINISHED, Job, count_live
from app.studies import frame, pruning, trials
from app.studies.frame import Beginning, Step, part_of, score_of, unfinished
from app.studies.progress import typical_seconds
from app.studies.request import MOST_TRIALS, StudyCreate
from app.studies.schemas import TuningResult
from app.studies.space import checked_space, default_space
from app.studies.tables import Study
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


def begin(context: Context, request: StudyCreate) -> Beginning:
    with frame.about_the_job():
        outline = submission.check(context, request.job)
        if not outline.eval_rows or outline.eval_dataset_id == outline.dataset_id:
            raise InvalidInput(_NOTHING_TO_SCORE_ON)
        job = trials.searching_job(frame.pinned(request.job, outline), outline, list(request.space or ()))
        part = Part(role="trial", number=0, params=trials.own_rate(outline), fold=trials.VALIDATION)
        first = frame.child(context, job, part)

    def refusals(params: dict[str, Any]) -> list[Problem]:
        try:
            submission.check(context, frame.with_params(job, params), trials.VALIDATION)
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
        "splitting": frame.splitting_of(job, outline),
    }
    job_count = count and count + _closing_jobs(outline, count)
    return Beginning(outline, settings, [first], job_count, frame.seen_rows_warnings(job))


def step(context: Context, study: Study, children: Sequence[Job]) -> Step:
    search = _Search(context, study, children)
    so_far = Step(search.result())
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
    refit = trials.refit(context, JobCreate.model_validate(study.job), search.standings()[0])
    return replace(so_far, jobs=[refit], job_count=len(children) + 1)


def _closing_jobs(outline: DryRun, trial_count: int) -> int:
    """The most checks that there can be, and the refit."""
    is_checked = trial_count > 1 and outline.learn_rows / trials.VALIDATION.of < _TRUSTED_ROWS
    return is_checked * min(trial_count, _CHALLENGERS + 1) * len(trials.CHECKED_ON) + 1


class _Search:
    """A tuning study as its jobs stand."""

    def __init__(self, context: Context, study: Study, children: Sequence[Job]) -> None:
        self._context, self._study, self._settings = context, study, study.settings
        self._outline = DryRun.model_validate(study.outline)
        self._job = trials.searching_job(JobCreate.model_validate(study.job), self._outline, self._settings["space"])

        def having(role: Role) -> list[Job]:
            return sorted((job for job in children if part_of(job).role == role), key=lambda job: part_of(job).number)

        self.trials, self.checks, self.refits = having("trial"), having("check"), having("refit")
        complete = [job for job in self.trials if score_of(job) is not None and job.stop_reason != "pruned"]
        self.ranked = sorted(complete, key=lambda job: study.loss_of(_mean_score([job])))
        with context.database.read() as session:
            workers = count_live(session, "cpu") + count_live(session, "gpu")
            self._elapsed = (now(session) - study.started_at).total_seconds() if study.started_at else 0.0
        self._parallel: int = self._settings["parallel"] or max(workers, 1)

    def standings(self) -> list[list[Job]]:
        """Best first: each trial with its checks, or alone if no trial has passed them all."""
        checked = []
        if self.checks and not unfinished(self.checks):
            for job in self.ranked:
                own = [check for check in self.checks if part_of(check).number == part_of(job).number]
                checked += [[job, *own]] if own and None not in map(score_of, own) else []
        checked.sort(key=lambda runs: self._study.loss_of(_mean_score(runs)))
        return checked or [[job] for job in self.ranked]

    def result(self) -> TuningResult:
        standings = self.standings()
        best = part_of(standings[0][0]) if standings else None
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
        return [check for job in finalists for check in trials.checks(self._context, self._job, job)]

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
        from app.studies.sampling import Tried, propose  # Optuna takes time and memory to load.

        history = []
        for job in earlier:
            params = job.resolved_params | part_of(job).params  # Resolving may spell a choice in another way.
            if (score := score_of(job)) is not None:
                pruned_at = job.finished_trees if job.stop_reason == "pruned" else None
                history.append(Tried(params, self._study.loss_of(score), pruned_at))
            elif job.status in (None, *UNFINISHED):  # One that is not stored yet has no status.
                history.append(Tried(params))
        chosen = propose(self._settings["space"], history, self._outline.resolved_params["random_seed"] + len(earlier))
        job = trials.trial(self._context, self._job, len(earlier), trials.own_rate(self._outline) | chosen, earlier[0])
        bars = pruning.bars_for(self._context, self._study, job, self.ranked[: pruning.LEADERS])
        job.part = part_of(job).model_copy(update={"bars": bars}).model_dump(mode="json")
        return job


def _mean_score(jobs: Sequence[Job]) -> float:
    return fmean(score for job in jobs if (score := score_of(job)) is not None)
