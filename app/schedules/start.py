"""A run's first step: get the data, see whether there is anything to do, check the new rows, and queue the job."""

import hashlib
import json

import numpy as np

from app.core.context import Context
from app.core.versions import resolve
from app.datasets.tables import Dataset
from app.jobs import submission
from app.jobs.tables import Job
from app.models import aliases
from app.models.tables import ModelVersion
from app.monitoring import training_data
from app.schedules import runs, set_aside
from app.schedules.checks import check_run
from app.schedules.imported import learned_rows
from app.schedules.request import Promotion
from app.schedules.screening import Screening, ScreeningInput, screen
from app.schedules.seen_rows import store_seen_rows
from app.schedules.tables import Run
from app.sources.service import pull
from boostyard.pipeline.datasets.stored import open_dataset
from boostyard.pipeline.jobs.planning import job_roles
from boostyard.pipeline.jobs.request import JobCreate
from boostyard.pipeline.jobs.stored import RowSelection, store_selection
from boostyard.pipeline.models.training_rows import UnknownTrainingRows
from gpu_core.api.planning import Copies, SplitRules, hold_out, labelled_rows
from gpu_core.api.tables import Mask, Rows
from gpu_core.errors import InvalidInput, Problem

_COMPARED_SHARE_OF_NEW = 0.5
_COMPARED_SHARE_OF_ALL = 0.2


def start_run(context: Context, run: Run) -> None:
    request, rules = JobCreate.model_validate(run.job), Promotion.model_validate(run.promotion)
    if run.source:
        if served := training_data.model_name(run.source):
            pulled = training_data.append_labelled(context, served, request.dataset, job_roles(request))
        else:
            pulled = pull(context, run.source, request.dataset)
        with context.database.write() as session:
            runs.fenced_update(session, run, dataset_id=pulled.id, pulled=pulled.created_at >= run.created_at)
        request = request.model_copy(update={"dataset": pulled.id})

    with context.database.write() as session:
        dataset = resolve(session, Dataset, request.dataset)
        eval_dataset = resolve(session, Dataset, request.eval_dataset) if request.eval_dataset else None
        trusted = resolve(session, Dataset, rules.dataset) if rules.dataset else None
        pairs = resolve(session, Dataset, request.pairs_dataset) if request.pairs_dataset else None
        accepted = set_aside.accepted_ids(session, run.schedule_id)
        digest = _inputs_digest(run, accepted, dataset, eval_dataset, trusted, pairs)
        judged_on = trusted or eval_dataset or dataset
        runs.fenced_update(session, run, dataset_id=dataset.id, judged_dataset_id=judged_on.id, inputs_digest=digest)
        name = request.model_name or dataset.name
        champion, last = aliases.current(session, name, rules.alias), runs.last_judged(session, run.schedule_id)
        if champion and last and last.inputs_digest == digest:
            reason = f"The data and options are unchanged since the last judged run, which was {last.outcome}."
            runs.finish(session, run, "skipped", reason)
            return
        vanished = _vanished_columns(run, dataset, champion, last)
        # Emptying the alias does not open the gate to spoiled rows.
        checker = champion or runs.last_promoted_model(session, run.schedule_id)
    if vanished:
        advice = (
            f"Restore the data or, if this is meant, train a model on it and point {name}@{rules.alias} at that model."
        )
        raise InvalidInput(*vanished, Problem(advice))

    folder = set_aside.run_folder(run)
    with open_dataset(context.storage, dataset.id) as table:
        subject = ScreeningInput(dataset, table, job_roles(request), None if judged_on is dataset else judged_on.id)
        screening = screen(context, subject, checker, set_aside.last_seen(context, run.schedule_id), accepted)
        if screening.seen:
            store_seen_rows(context.storage, folder, screening.seen)
        if screening.batches and not screening.has_sound_changes:
            _reject(context, run, screening, champion)
            return

        # By id, so that an upload in the meantime changes nothing.
        inputs = {"dataset": dataset, "eval_dataset": eval_dataset, "pairs_dataset": pairs}
        request = request.model_copy(update={field: found.id for field, found in inputs.items() if found})
        check_run(context, request, rules, screening.left_out)
        job = submission.prepare(context, request, left_out=screening.left_out)
        compared = np.zeros(table.num_rows, np.bool_)
        if champion and judged_on is dataset and request.refit is not False:
            compared = rows_to_compare(context, subject, screening.left_out, champion.id, job, rules.min_rows)
    job.run_id, job.row_selection = run.id, f"{folder}/selection.npz"
    store_selection(context.storage, job.row_selection, RowSelection(screening.left_out, compared))
    with submission.submitting(context) as (session, add_job):
        set_aside.record(session, run, screening)
        runs.fenced_update(session, run, job_id=job.id, lease_expires_at=None)
        add_job(job)
    set_aside.remove_earlier_files(context, run)


def _reject(context: Context, run: Run, screening: Screening, champion: ModelVersion | None) -> None:
    reason = set_aside.describe_batches(screening.batches)
    with context.database.write() as session:
        set_aside.record(session, run, screening)
        runs.finish(session, run, "rejected", f"{reason} No other rows are new.", champion_id=champion and champion.id)
    set_aside.remove_earlier_files(context, run)


def _inputs_digest(run: Run, accepted: list[str], *datasets: Dataset | None) -> str:
    inputs = [run.job, run.promotion, [dataset and dataset.digest for dataset in datasets], *accepted]
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


def _vanished_columns(run: Run, dataset: Dataset, champion: ModelVersion | None, last: Run | None) -> list[Problem]:
    """A problem for each column that the last model used, and the dataset now lacks.

    A job takes whatever columns there are, so by itself it would train without one and say nothing.
    """
    users: dict[str, str] = {}
    if champion:
        users = dict.fromkeys((*champion.details["features"], *champion.details["baseline"]), "the champion")
    elif last and last.job == run.job and last.outcome == "rejected" and last.champion_id is None:
        # Editing the job or moving the alias is how a person says that the columns are meant to change.
        users = dict.fromkeys(last.features or (), "the last challenger")
    present = {column["name"] for column in dataset.columns}
    return [
        Problem(f"Column {column!r}, which {user} used, is missing from {dataset.name}@{dataset.version}.")
        for column, user in users.items()
        if column not in present
    ]


def rows_to_compare(
    context: Context, subject: ScreeningInput, left_out: Mask, champion_id: str, job: Job, least: int
) -> Mask:
    """Choose the rows on which the challenger is compared with a champion that has learned all the older ones.

    Neither model that would serve can be judged on the history, and the challenger has learned the new rows too. So the
    job trains a comparison model: the challenger without these rows. They are half of those that are new to the
    champion, and at most a fifth of all, chosen as a holdout is. None is chosen if they would be fewer than `least`.
    """
    table, roles = subject.table, subject.roles
    compared = np.zeros(table.num_rows, np.bool_)
    new = rows = labelled_rows(Rows(table).without(left_out), roles.targets)[0]
    try:
        for model_id in {champion_id, job.init_model_id or champion_id}:
            new = new.without(learned_rows(context, model_id, subject.dataset.id, table))
    except UnknownTrainingRows:
        return compared  # The gate says so once there is a challenger.
    if len(new) >= least:
        copies = Copies(rows, SplitRules(table.identity_columns()).hashed_columns(table.schema, roles), roles)
        fraction = min(_COMPARED_SHARE_OF_NEW, _COMPARED_SHARE_OF_ALL * len(rows) / len(new))
        held = hold_out(new, fraction, roles, None, copies, None).eval
        if held is not None and len(held) >= least:
            compared[held.numbers()] = True
    return compared
