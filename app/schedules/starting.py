"""A run's first step: get the data, see whether there is anything to do, and queue the job."""

import hashlib
import json

from sqlalchemy.orm import Session

from app.context import Context
from app.datasets.tables import Dataset
from app.jobs import submission
from app.jobs.request import JobCreate
from app.models import aliases
from app.schedules import runs
from app.schedules.checks import check_run
from app.schedules.request import Promotion
from app.schedules.tables import Run
from app.sources.service import pull
from app.versions import resolve
from gpu_core.errors import InvalidInput, Problem


def start(context: Context, run: Run) -> None:
    request, rules = JobCreate.model_validate(run.job), Promotion.model_validate(run.promotion)
    if run.source:
        pulled = pull(context, run.source, request.dataset)
        with context.database.write() as session:
            runs.fenced_update(session, run, dataset_id=pulled.id, pulled=pulled.created_at >= run.created_at)
        request = request.model_copy(update={"dataset": pulled.id})

    with context.database.write() as session:
        dataset = resolve(session, Dataset, request.dataset)
        eval_dataset = resolve(session, Dataset, request.eval_dataset) if request.eval_dataset else None
        trusted = resolve(session, Dataset, rules.dataset) if rules.dataset else None
        pairs = resolve(session, Dataset, request.pairs_dataset) if request.pairs_dataset else None
        digest = _inputs_digest(run, dataset, eval_dataset, trusted, pairs)
        judged_on = trusted or eval_dataset or dataset
        runs.fenced_update(session, run, dataset_id=dataset.id, judged_dataset_id=judged_on.id, inputs_digest=digest)
        last = runs.last_judged(session, run.schedule_id)
        if last and last.inputs_digest == digest:
            reason = f"The data and options are unchanged since run {last.id}, whose model was {last.outcome}."
            runs.finish(session, run, "skipped", reason)
            return
        vanished = _vanished_columns(session, run, dataset, last)
    if vanished:
        raise InvalidInput(*vanished)

    # By id, so that an upload in the meantime changes nothing.
    inputs = {"dataset": dataset, "eval_dataset": eval_dataset, "pairs_dataset": pairs}
    request = request.model_copy(update={field: found.id for field, found in inputs.items() if found})
    check_run(context, request, rules)
    job = submission.prepare(context, request)
    job.run_id = run.id
    with context.database.write() as session:
        runs.fenced_update(session, run, job_id=job.id, lease_expires_at=None)
        queues = submission.add(session, job)
    context.queue.wake(queues)


def _inputs_digest(run: Run, *datasets: Dataset | None) -> str:
    inputs = [run.job, run.promotion, [dataset and dataset.digest for dataset in datasets]]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def _vanished_columns(session: Session, run: Run, dataset: Dataset, last: Run | None) -> list[Problem]:
    """A job takes whatever columns there are, so by itself it would train without one and say nothing."""
    name, alias = run.job.get("model_name") or dataset.name, run.promotion["alias"]
    champion = aliases.current(session, name, alias)
    users: dict[str, str] = {}
    if last and last.job == run.job:
        # Editing the job or moving the alias is how a person says that the columns are meant to change.
        left_in_place = last.model_id if last.outcome == "promoted" else last.champion_id
        if left_in_place == (champion.id if champion else None):
            users |= dict.fromkeys(last.features or (), f"run {last.id}")
    if champion:
        users |= dict.fromkeys((*champion.details["features"], *champion.details["baseline"]), "the champion")
    present = {column["name"] for column in dataset.columns}
    problems = [
        Problem(f"Column {column!r}, which {user} used, is missing from {dataset.name}@{dataset.version}.")
        for column, user in users.items()
        if column not in present
    ]
    advice = f"Restore the data or, if this is meant, train a model on it and point {name}@{alias} at that model."
    return [*problems, Problem(advice)] if problems else []
