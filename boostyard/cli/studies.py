"""`boostyard studies`."""

import inspect
import json
import re
import shlex
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from boostyard.cli import options
from boostyard.cli.files import check_output
from boostyard.cli.job_flags import JobFields, data_fields, set_parameters, with_job_flags
from boostyard.cli.jobs import Status
from boostyard.cli.options import (
    AsJson,
    Limit,
    Url,
    csv_items,
    given,
    json_or_text,
    parse_column_types,
    parse_reading,
)
from boostyard.cli.remote import connect
from boostyard.cli.terminal import (
    CommandError,
    Interrupted,
    listed,
    number,
    print_json,
    print_list,
    print_table,
    relative,
    report,
    say,
    time_left,
    warn,
)

if TYPE_CHECKING:
    from boostyard.client import Client, Study
    from boostyard.client.replies import StudyJob

commands = typer.Typer(help="Cross-validate, tune options and evaluate features in a service.")

StudyId = Annotated[str, typer.Argument(metavar="STUDY", help="The study's id.")]

_TOP_TRIALS = 5


@dataclass(frozen=True)
class StudyCall:
    """The client's method that starts a study, and the keywords that a command's own flags come to."""

    method: str
    keywords: dict[str, Any]


def _study_command(own_flags: Callable[..., StudyCall]) -> Callable[..., None]:
    """Make a command with the flags and the help of `own_flags`, and the flags that every study has."""
    own = inspect.signature(own_flags).parameters
    _, data, target, *shared = inspect.signature(_start_study).parameters.values()

    @wraps(own_flags)
    def command(**flags: Any) -> None:
        _start_study(call=own_flags(**{name: flags.pop(name) for name in own}), **flags)

    set_parameters(command, [data, target, *own.values(), *shared])
    return command


@with_job_flags(
    *("iterations", "loss", "seed", "ignore", "param", "weight", "time_column", "id_column", "group_id"),
    *("group_weight", "pairs", "baseline", "positive_label", "init_model", "shards", "device"),
)
def _start_study(
    call: StudyCall,
    data: options.Data,
    target: options.Target,
    job: JobFields,
    column_type: options.ColumnTypes = None,
    read: options.Reading = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Start the study, and return at once.")] = False,
    url: options.Url = None,
    as_json: options.AsJson = False,
) -> None:
    from boostyard.cli.remote_training import uploaded_job

    fields = given(**call.keywords) | data_fields(data, target) | job
    column_types, reading = parse_column_types(column_type), parse_reading(read)
    with connect(url) as client:
        with uploaded_job(client, fields, column_types, reading) as (keywords, warnings):
            study = getattr(client, call.method)(**keywords, wait=not no_wait)
        warn([*warnings, *study.warnings])
        if no_wait or as_json:
            report(study, f"Started {study.id}. `boostyard studies watch {study.id}` follows it.", as_json=as_json)
        else:
            _show_result(client, study)


@commands.command()
@_study_command
@with_job_flags("time_limit")
def cross_validate(
    folds: Annotated[int | None, typer.Option(metavar="N", help="5 by default.")] = None, *, job: JobFields
) -> StudyCall:
    """Score a job on several splits of the rows.

    \b
    Example:
      boostyard studies cross-validate customers.csv -t churned --folds 10
    """
    return StudyCall("cross_validate", {"folds": folds, **job})


@commands.command()
@_study_command
@with_job_flags("eval_data", "eval_fraction", "time_limit", "refit", "model_name", "tag", "description")
def tune(
    search: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=RANGE", help="LOW..HIGH, LOW..HIGH:log or A,B,C. Repeatable. By default, several."),
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="30, unless --seconds is given.")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="Start no trial after this long.")] = None,
    parallel: Annotated[int | None, typer.Option(metavar="N", help="Trials at once. By default, one a worker.")] = None,
    *,
    job: JobFields,
) -> StudyCall:
    """Search for better options, and register a model that has them, or else the job's own.

    \b
    Examples:
      boostyard studies tune customers.csv -t churned --seconds 600
      boostyard studies tune customers.csv -t churned --search depth=4..8 --search learning_rate=0.01..0.3:log
    """
    space = {name: _range(text) for name, text in _named(search or (), "--search", "depth=4..8").items()}
    budget = {"trials": trials, "seconds": seconds, "parallel": parallel}
    return StudyCall("tune", {"space": space or None, **budget, **job})


@commands.command()
@_study_command
@with_job_flags("eval_data", "eval_fraction")
def evaluate_features(
    feature: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Judge one column. Repeatable.")] = None,
    sets: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=A,B", help="Judge columns together. Repeatable.")
    ] = None,
    offset: Annotated[
        int | None, typer.Option(metavar="N", help="How many trees before the baseline's end continuations begin.")
    ] = None,
    experiment_count: Annotated[int | None, typer.Option(metavar="N", help="Continuations for each set.")] = None,
    experiment_size: Annotated[int | None, typer.Option(metavar="N", help="Trees in each continuation.")] = None,
    *,
    job: JobFields,
) -> StudyCall:
    """Judge what columns add to a model.

    \b
    Example:
      boostyard studies evaluate-features trips.csv -t delay --feature airline --set weather=rain,wind
    """
    together = {name: csv_items(text) for name, text in _named(sets or (), "--set", "weather=rain,wind").items()}
    alone = {column: [column] for column in feature or ()}
    if clash := sorted(alone.keys() & together.keys()):
        raise typer.BadParameter(f"{clash[0]!r} also names a --feature; give the set another name.", param_hint="--set")
    if not (alone or together):
        raise typer.BadParameter("name the columns to judge, with it or with --set.", param_hint="--feature")
    lengths = {"offset": offset, "experiment_count": experiment_count, "experiment_size": experiment_size}
    return StudyCall("evaluate_features", {"feature_sets": alone | together, **lengths, **job})


@commands.command("list")
def list_studies(
    status: Annotated[Status | None, typer.Option(help="Only studies in this state.")] = None,
    limit: Limit = 30,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List studies, newest first."""
    with connect(url) as client:
        print_list(
            client.studies(status),
            limit,
            {
                "ID": lambda study: study.id,
                "KIND": lambda study: study.kind,
                "STATUS": lambda study: study.status,
                "TARGET": lambda study: listed(study.target),
                "JOBS": lambda study: f"{study.progress.jobs_done:,}/{study.progress.jobs:,}",
                "SCORE": lambda study: None if study.score is None else f"{study.metric} {number(study.score)}",
                "LEFT": lambda study: (
                    time_left(study.progress.remaining_seconds, study.progress.remaining_is_upper_bound)
                    if study.status == "running"
                    else None
                ),
                "CREATED": lambda study: relative(study.created_at),
            },
            f"No study is {status}." if status else "No studies. `boostyard studies --help` lists the kinds.",
            as_json=as_json,
        )


@commands.command()
def watch(study_id: StudyId, url: Url = None, as_json: AsJson = False) -> None:
    """Follow a study until it ends, and show its result.

    The exit code is 1 unless it succeeds. Ctrl-C leaves the study running.
    """
    with connect(url) as client:
        try:
            study = client.study(study_id, wait=True)
        except KeyboardInterrupt:
            advice = f"`boostyard studies cancel {study_id}` stops it."
            raise Interrupted(f"Interrupted. The study goes on; {advice}") from None
        warn(study.warnings or ())
        if as_json:
            print_json(study)
        else:
            _show_result(client, study)
    if study.error:
        raise CommandError(f"Study {study.id} failed: {study.error.message}")
    if study.status != "succeeded":
        raise CommandError(f"Study {study.id} was {study.status}.")


@commands.command()
def predictions(
    study_id: StudyId,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .csv or .parquet file.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Save a cross-validation's out-of-fold predictions."""
    check_output(output)
    with connect(url) as client:
        client.download_predictions(study_id, output)
    report({"path": str(output)}, f"Saved the predictions as {output}", as_json=as_json)


@commands.command()
def cancel(study_id: StudyId, url: Url = None, as_json: AsJson = False) -> None:
    """Stop a study and its jobs. The results so far stay."""
    with connect(url) as client:
        study = client.cancel_study(study_id)
    report(study, f"Cancelled {study.id}.", as_json=as_json)


@commands.command()
def delete(study_id: StudyId, url: Url = None, as_json: AsJson = False) -> None:
    """Delete a study that has ended, with its jobs. Its model stays."""
    with connect(url) as client:
        client.delete_study(study_id)
    report({"deleted": study_id}, f"Deleted {study_id}.", as_json=as_json)


def _named(pairs: Sequence[str], flag: str, example: str) -> dict[str, str]:
    named = {}
    for pair in pairs:
        name, _, text = pair.partition("=")
        if not (name and text):
            raise typer.BadParameter(f"write it as in {example}, not {pair!r}.", param_hint=flag)
        if name in named:
            raise typer.BadParameter(f"{name!r} is given twice; give it once.", param_hint=flag)
        named[name] = text
    return named


def _range(text: str) -> dict[str, Any]:
    if bounds := re.fullmatch(r"(.*?)\.\.(.*?)(:log)?", text):
        return {"low": json_or_text(bounds[1]), "high": json_or_text(bounds[2]), "log": bool(bounds[3])}
    return {"choices": [json_or_text(item) for item in csv_items(text)]}


def _show_result(client: "Client", study: "Study") -> None:
    """Print the result of a study that has ended, with whatever its jobs gave."""
    title = "Cross-validation" if study.kind == "cross_validation" else study.kind.replace("_", " ").capitalize()
    direction = "higher" if study.larger_is_better else "lower"
    say(f"{title} of {listed(study.target)} ({study.id}), by {study.metric}; {direction} is better", bold=True)
    if study.result and (show_kind := _RESULT_PRINTERS.get(study.kind)):
        say()
        show_kind(study, study.result)
    if study.model_id:
        say(_about_model(client, study.model_id))


def _about_model(client: "Client", model_id: str) -> str:
    from boostyard.client import BoostyardError

    try:
        details = client.model(model_id).details
    except BoostyardError as error:
        if error.status != 404:
            raise
        return "Its model has been deleted."
    return f"The model is {details.name}@{details.version} ({details.id})."


def _cross_validation(study: "Study", result: Mapping[str, Any]) -> None:
    rows = ([job.number, job.status, number(job.score), job.tree_count] for job in study.jobs or ())
    print_table(["FOLD", "STATUS", "BEST SCORE", "TREES"], rows)
    if result["mean"] is not None:
        spread = "" if result["std"] is None else f" ± {result['std']:.2g}"
        say()
        say(f"Mean: {number(result['mean'])}{spread} at {result['best_tree_count']:,} trees, the best count.")
        say(f"Splitting: {result['splitting']}.")
    if study.status == "succeeded":
        say(f"`boostyard studies predictions {study.id} -o FILE` saves the out-of-fold predictions.")


def _tuning(study: "Study", result: Mapping[str, Any]) -> None:
    trials = [job for job in study.jobs or () if job.role == "trial"]
    scored = [job for job in trials if job.score is not None and not job.pruned]
    scored.sort(key=lambda job: job.score or 0.0, reverse=study.larger_is_better)
    shown = [job for rank, job in enumerate(scored) if rank < _TOP_TRIALS or job.number in (0, result["best_trial"])]
    searched = (study.settings or {}).get("space", ())
    rows = ([job.number, number(job.score), job.tree_count, _in_brief(job, searched)] for job in shown)
    print_table(["TRIAL", "VALIDATION", "TREES", "OPTIONS"], rows)
    say()
    say(f"Trials: {len(trials):,}, of which {sum(job.pruned for job in trials):,} pruned.")
    if result.get("improved") is False:
        say("No trial beat the options as given beyond noise, so the model is the job's own.")
    elif result["best_trial"] is not None:
        flags = " ".join(f"-p {shlex.quote(_assignment(*each))}" for each in result["best_params"].items())
        say(f"The best is trial {result['best_trial']}: {flags or 'the options as given'}")
    if result.get("gain") is not None:
        say(f"On other folds the best challenger gained {result['gain']:.2g}, and needed {result['gain_needed']:.2g}.")
    if result["test_score"] is not None:
        say(f"Refitted, it scores {number(result['test_score'])} on rows that the search never used.")


def _assignment(name: str, value: object) -> str:
    """An option as `-p` reads it."""
    return f"{name}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"


def _in_brief(trial: "StudyJob", searched: Collection[str]) -> str:
    params = {name: value for name, value in trial.params.items() if trial.number and name in searched}
    shown = (f"{name}={f'{value:.3g}' if isinstance(value, float) else value}" for name, value in params.items())
    return " ".join(shown) or "as given"


def _feature_evaluation(study: "Study", result: Mapping[str, Any]) -> None:
    rows = (
        [
            each["name"],
            each["verdict"],
            None if each["change"] is None else f"{each['change']:+.3g}",
            None if each["low"] is None else f"{each['low']:+.3g} to {each['high']:+.3g}",
            listed(each["columns"]),
        ]
        for each in result["feature_sets"]
    )
    print_table(["SET", "VERDICT", "CHANGE", "95% INTERVAL", "COLUMNS"], rows)
    if result["baseline_score"] is not None:
        say()
        say(f"The baseline, which has none of these columns, scores {number(result['baseline_score'])}.")


_RESULT_PRINTERS = {"cross_validation": _cross_validation, "tuning": _tuning, "feature_evaluation": _feature_evaluation}
