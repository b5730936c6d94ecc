"""`boostyard models`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from boostyard.cli.files import check_output, model_format
from boostyard.cli.options import (
    AsJson,
    Description,
    Limit,
    NameFilter,
    RemovedTags,
    Search,
    Tags,
    Url,
    json_or_text,
    parse_tags,
)
from boostyard.cli.remote import connect
from boostyard.cli.terminal import CommandError, listed, number, print_list, relative, report, tags_text
from boostyard.model_formats import SUFFIXES

if TYPE_CHECKING:
    from boostyard.client import ModelDetails

commands = typer.Typer(help="List, download, promote, roll back and delete a service's models.")

Reference = Annotated[str, typer.Argument(metavar="MODEL", help="A name, name@3, name@alias or an id.")]
Alias = Annotated[str, typer.Option("--alias", metavar="NAME", help="The alias to move.")]
Expected = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Refuse unless the alias holds this version now. 0 for none.")
]
Force = Annotated[bool, typer.Option("--force", help="Even if the model needs further columns or has another target.")]


@commands.command("list")
def list_models(
    name: NameFilter = None,
    search: Search = None,
    limit: Limit = 30,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List models, newest first."""
    with connect(url) as client:
        print_list(
            (model.details for model in client.models(name, search=search)),
            limit,
            {
                "MODEL": _title,
                "ALIASES": lambda model: ", ".join(model.aliases) or None,
                "TARGET": lambda model: listed(model.target),
                "TREES": lambda model: f"{model.tree_count:,}",
                "EVAL": _eval_loss,
                "CREATED": lambda model: relative(model.created_at),
                "TAGS": lambda model: tags_text(model.tags),
            },
            "No model matches." if search else "No models. Make one with `boostyard train DATA -t COLUMN --url URL`.",
            as_json=as_json,
        )


@commands.command()
def download(
    reference: Reference,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, named as in churn-3.boostyard.")
    ] = None,
    format: Annotated[
        Literal["native", "catboost", "onnx"] | None,
        typer.Option(help="By default that of the file's extension, else native."),
    ] = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Save a model as a file."""
    with connect(url) as client:
        model = client.model(reference)
        if output is None:
            # The name is the service's, so it gets no say in the folder, and replaces nothing.
            output = Path(Path(f"{model.details.name}-{model.details.version}{SUFFIXES[format or 'native']}").name)
            if output.exists():
                raise CommandError(f"{output} exists. To replace it, name it with --output.")
        check_output(output)
        chosen = model_format(output, format)
        model.download(output, format)
    result = {"path": str(output), "model_id": model.details.id, "format": chosen}
    report(result, f"Saved {_title(model.details)} as {output}", as_json=as_json)


@commands.command()
def promote(
    reference: Reference,
    alias: Alias = "champion",
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Kept in the alias's history.")] = None,
    expected_version: Expected = None,
    force: Force = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Point an alias at a version. Its traffic follows at once."""
    with connect(url) as client:
        model = client.model(reference)
        model.promote(alias, reason=reason, expected_version=expected_version, force=force)
    report(model.details, f"{model.details.name}@{alias} is now {_title(model.details)}.", as_json=as_json)


@commands.command()
def tag(
    reference: Reference,
    tags: Tags = None,
    remove: RemovedTags = None,
    description: Description = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Change a version's tags or description."""
    with connect(url) as client:
        details = client.tag_model(reference, parse_tags(tags, remove), description).details
    report(details, f"Tags of {_title(details)}: {tags_text(details.tags) or 'none'}", as_json=as_json)


@commands.command()
def threshold(
    reference: Reference,
    rule: Annotated[
        str, typer.Argument(metavar="THRESHOLD", help="A probability, a metric, or the costs of both mistakes as JSON.")
    ],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Make the next version: a binary model, with a threshold for its positive label.

    A metric or costs choose it on the eval rows of the model's job.

    \b
    Examples:
      boostyard models threshold churn@3 0.3
      boostyard models threshold churn@3 F1
      boostyard models threshold churn@3 '{"false_positive": 1, "false_negative": 5}'
    """
    with connect(url) as client:
        source = client.model(reference)
        details = source.with_threshold(json_or_text(rule)).details
    sentence = f"{_title(details)} is {_title(source.details)} with the threshold {details.threshold:.4g}."
    report(details, sentence, as_json=as_json)


@commands.command()
def rollback(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The model's name, with no version.")],
    alias: Alias = "champion",
    expected_version: Expected = None,
    force: Force = False,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Undo an alias's last move."""
    with connect(url) as client:
        details = client.rollback(name, alias, expected_version=expected_version, force=force).details
    report(details, f"{name}@{alias} is back at {_title(details)}.", as_json=as_json)


@commands.command()
def delete(
    reference: Annotated[str, typer.Argument(metavar="MODEL", help="A name@3 or an id.")],
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """Delete one version, unless an alias, a job or a schedule needs it."""
    with connect(url) as client:
        client.delete_model(reference)
    report({"deleted": reference}, f"Deleted {reference}.", as_json=as_json)


def _title(model: "ModelDetails") -> str:
    return f"{model.name}@{model.version}"


def _eval_loss(model: "ModelDetails") -> str | None:
    metrics = model.metrics.get("eval", {})
    # A loss such as YetiRank has no value of its own.
    name = model.loss_function if model.loss_function in metrics else next(iter(metrics), "")
    value = number(metrics.get(name))
    return value and f"{name} {value}"
