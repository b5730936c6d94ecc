"""`boostyard studies`."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from boostyard.cli import options
from boostyard.cli.errors import CommandError, Interrupted
from boostyard.cli.files import check_output
from boostyard.cli.jobs import Status
from boostyard.cli.options import AsJson, Limit, Url, csv_items, json_or_text
from boostyard.cli.remote import connect
from boostyard.cli.study_results import show
from boostyard.cli.study_start import Start, study_command
from boostyard.cli.terminal import listed, number, print_json, print_list, relative, report, time_left, warn

commands = typer.Typer(help="Cross-validate, tune options and evaluate features in a service.")

StudyId = Annotated[str, typer.Argument(metavar="STUDY", help="The study's id.")]


@commands.command()
@study_command
def cross_validate(
    folds: Annotated[int | None, typer.Option(metavar="N", help="5 by default.")] = None,
    time_limit: options.TimeLimit = None,
) -> Start:
    """Score a job on several splits of the rows.

    \b
    Example:
      boostyard studies cross-validate customers.csv -t churned --folds 10
    """
    return Start("cross_validate", {"folds": folds, "time_limit_seconds": time_limit})


@commands.command()
@study_command
def tune(
    search: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=RANGE", help="LOW..HIGH, LOW..HIGH:log or A,B,C. Repeatable. By default, several."),
    ] = None,
    trials: Annotated[int | None, typer.Option(metavar="N", help="30, unless --seconds is given.")] = None,
    seconds: Annotated[float | None, typer.Option(metavar="N", help="Start no trial after this long.")] = None,
    parallel: Annotated[int | None, typer.Option(metavar="N", help="Trials at once. By default, one a worker.")] = None,
    eval_data: options.EvalData = None,
    eval_fraction: options.EvalFraction = None,
    time_limit: options.TimeLimit = None,
    refit: options.Refit = None,
    model_name: options.ModelName = None,
) -> Start:
    """Search for the best options, and register a model that has them.

    \b
    Examples:
      boostyard studies tune customers.csv -t churned --seconds 600
      boostyard studies tune customers.csv -t churned --search depth=4..8 --search learning_rate=0.01..0.3:log
    """
    space = {name: _range(text) for name, text in _named(search or (), "--search", "depth=4..8").items()}
    budget = {"trials": trials, "seconds": seconds, "parallel": parallel, "time_limit_seconds": time_limit}
    job = {"eval_dataset": eval_data, "eval_fraction": eval_fraction, "refit": refit, "model_name": model_name}
    return Start("tune", {"space": space or None, **budget, **job})


@commands.command()
@study_command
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
    eval_data: options.EvalData = None,
    eval_fraction: options.EvalFraction = None,
) -> Start:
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
    job = {"eval_dataset": eval_data, "eval_fraction": eval_fraction}
    return Start("evaluate_features", {"feature_sets": alone | together, **lengths, **job})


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
            show(client, study)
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
