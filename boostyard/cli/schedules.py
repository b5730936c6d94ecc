"""`boostyard schedules`."""

import time
from typing import Annotated

import typer

from boostyard.cli import options
from boostyard.cli.job_flags import JobFields, data_fields, with_job_flags
from boostyard.cli.options import AsJson, Limit, Url, given
from boostyard.cli.remote import connect
from boostyard.cli.terminal import CommandError, note, number, print_json, print_list, relative, report, say, warn

commands = typer.Typer(help="Retrain on a schedule, and see what each run decided.")

Reference = Annotated[str, typer.Argument(metavar="SCHEDULE", help="The schedule's name or id.")]

_POLL_SECONDS = 0.5


@commands.command("list")
def list_schedules(limit: Limit = 30, url: Url = None, as_json: AsJson = False) -> None:
    """List schedules, newest first."""
    with connect(url) as client:
        print_list(
            client.schedules(),
            limit,
            {
                "NAME": lambda schedule: schedule.name,
                "STATUS": lambda schedule: "paused" if schedule.paused else "active",
                "NEXT RUN": lambda schedule: relative(schedule.next_run_at),
                "LAST RUN": lambda schedule: schedule.last_run and schedule.last_run.outcome,
                "WHEN": lambda schedule: schedule.description + (", and on drift" if schedule.on_drift else ""),
            },
            "No schedules. Make one with `boostyard schedules create`.",
            as_json=as_json,
        )


@commands.command()
@with_job_flags(
    "preset",
    "param",
    "weight",
    "time_column",
    "id_column",
    "group_id",
    "group_weight",
    "pairs",
    "shards",
    "model_name",
    "tag",
    "description",
)
def create(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The schedule's name.")],
    cron: Annotated[str, typer.Option(metavar="FIELDS", help='When to run, as in "0 3 * * 1".')],
    dataset: Annotated[str, typer.Option(metavar="NAME", help="Each run trains on its latest version.")],
    target: options.Target,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="As in Europe/Berlin. By default, UTC.")] = None,
    *,
    job: JobFields,
    source: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A source to pull the rows from first, or traffic:MODEL for labelled traffic."
        ),
    ] = None,
    on_drift: Annotated[bool, typer.Option("--on-drift", help="Also run when the model's traffic drifts.")] = False,
    pause_hours: Annotated[
        float | None,
        typer.Option(metavar="HOURS", help="With --on-drift, the least time between runs. By default, 24."),
    ] = None,
    alias: Annotated[
        str | None, typer.Option(metavar="NAME", help="What a winner takes. By default, champion.")
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="What to judge by. By default, the loss.")] = None,
    min_gain: Annotated[
        float | None, typer.Option(metavar="GAIN", help="Promote only a model that is so much better.")
    ] = None,
    trusted: Annotated[
        str | None, typer.Option(metavar="DATASET", help="Judge on these rows, not the holdout.")
    ] = None,
    keep_versions: Annotated[int | None, typer.Option(metavar="N", help="How many stay. By default, all.")] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Retrain at every tick of a cron expression.

    New rows whose labels look spoiled are set aside. A new model takes the alias unless it is clearly worse than the
    one that holds it.

    \b
    Example:
      boostyard schedules create weekly --cron "0 3 * * 1" --dataset churn -t churned
    """
    if pause_hours is not None and not on_drift:
        raise typer.BadParameter("it needs --on-drift.", param_hint="--pause-hours")
    promotion = given(alias=alias, metric=metric, min_gain=min_gain, dataset=trusted)
    fields = given(timezone=timezone, source=source, keep_versions=keep_versions, promotion=promotion)
    if on_drift:
        fields["on_drift"] = given(pause_hours=pause_hours)
    with connect(url) as client:
        schedule = client.create_schedule(name, cron, data_fields(dataset, target) | job, **fields)
    warn(schedule.warnings)
    sentence = f"Created {schedule.name}: {schedule.description}. It first runs {relative(schedule.next_run_at)}."
    report(schedule, sentence, as_json=as_json)


@commands.command("run")
def run_now(
    reference: Reference,
    wait: Annotated[bool, typer.Option("--wait", help="Wait for the decision. A failed run exits with 1.")] = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Start a run now, even if the schedule is paused."""
    with connect(url) as client:
        run = client.run_schedule(reference)
        if not wait:
            report(run, f"Started {run.id}. `boostyard schedules runs {reference}` shows its outcome.", as_json=as_json)
            return
        note(f"Waiting for {run.id}. Ctrl-C leaves it running.")
        while run.outcome == "pending":
            time.sleep(_POLL_SECONDS)
            run = next(latest for latest in client.runs(run.schedule_id) if latest.id == run.id)
    warn(run.warnings)
    if as_json:
        print_json(run)
    if run.outcome == "failed":
        raise CommandError(f"Run {run.id} failed: {run.reason}")
    if not as_json:
        say(f"{run.outcome.capitalize()}: {run.reason}")


@commands.command()
def pause(reference: Reference, url: Url = None, as_json: AsJson = False) -> None:
    """Start no runs until it is resumed."""
    with connect(url) as client:
        schedule = client.change_schedule(reference, paused=True)
    report(schedule, f"Paused {schedule.name}.", as_json=as_json)


@commands.command()
def resume(reference: Reference, url: Url = None, as_json: AsJson = False) -> None:
    """Run again from the next tick."""
    with connect(url) as client:
        schedule = client.change_schedule(reference, paused=False)
    report(schedule, f"Resumed {schedule.name}. It next runs {relative(schedule.next_run_at)}.", as_json=as_json)


@commands.command()
def runs(reference: Reference, limit: Limit = 30, url: Url = None, as_json: AsJson = False) -> None:
    """List a schedule's runs and their decisions, newest first."""
    with connect(url) as client:
        print_list(
            client.runs(reference),
            limit,
            {
                "STARTED": lambda run: relative(run.created_at),
                "BY": lambda run: "drift" if run.drifting_since else "cron" if run.scheduled_for else "request",
                "STATUS": lambda run: run.outcome,
                "CHALLENGER": lambda run: number(run.challenger_score),
                "CHAMPION": lambda run: number(run.champion_score),
                "REASON": lambda run: run.reason,
            },
            f"No runs. Start one with `boostyard schedules run {reference}`.",
            as_json=as_json,
        )


@commands.command("set-aside")
def set_aside(reference: Reference, limit: Limit = 30, url: Url = None, as_json: AsJson = False) -> None:
    """List the batches of rows whose labels the runs found suspect, newest first."""
    with connect(url) as client:
        print_list(
            client.set_aside(reference),
            limit,
            {
                "ID": lambda batch: batch.id,
                "FOUND": lambda batch: relative(batch.created_at),
                "STATUS": lambda batch: batch.status.replace("_", " "),
                "REASON": lambda batch: batch.reason,
            },
            "No rows have been set aside.",
            as_json=as_json,
        )


@commands.command()
def accept(
    reference: Reference,
    batch_id: Annotated[str, typer.Argument(metavar="BATCH", help="An id from `boostyard schedules set-aside`.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Say that a batch's labels are right, so that runs train on it."""
    with connect(url) as client:
        batch = client.accept_batch(reference, batch_id)
    report(batch, f"Accepted {batch.rows} rows of {batch.dataset}. The next run trains on them.", as_json=as_json)


@commands.command()
def delete(reference: Reference, url: Url = None, as_json: AsJson = False) -> None:
    """Delete a schedule and its runs. Models, aliases and datasets stay."""
    with connect(url) as client:
        client.delete_schedule(reference)
    report({"deleted": reference}, f"Deleted {reference}.", as_json=as_json)
