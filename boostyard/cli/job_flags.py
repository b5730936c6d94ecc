"""The flags that describe a job, declared once for `train`, the studies and `schedules create`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Annotated, Any, Literal, NamedTuple, TypeVar

import typer

from boostyard.cli.options import given, json_or_text, parse_tags

JobFields = dict[str, Any]  # Fields of `POST /v1/jobs`. A flag that was left out has none.
Result = TypeVar("Result")


class _Flag(NamedTuple):
    field: str  # of the job, or as in `params.depth` a training option
    kind: Any
    metavar: str | None
    help: str
    spellings: tuple[str, ...] = ()  # By default, its name with dashes.


_FLAGS = {
    "preset": _Flag(
        "preset",
        Literal["default", "best"],
        None,
        "best averages several varied models into one, for a lower error in more time.",
    ),
    "iterations": _Flag("params.iterations", int, "N", "The most trees to grow."),
    "depth": _Flag("params.depth", int, "N", "The depth of each tree."),
    "learning_rate": _Flag("params.learning_rate", float, "RATE", "By default, set from the data."),
    "loss": _Flag(
        "params.loss_function", str, "NAME", "As in MAE or Quantile:alpha=0.9. By default, the target decides."
    ),
    "seed": _Flag("params.random_seed", int, "N", "The random seed."),
    "ignore": _Flag("params.ignored_features", list[str], "COLUMN", "Leave a column out. Repeatable."),
    "param": _Flag(
        "params", list[str], "NAME=VALUE", "Any training option, by CatBoost's name. Repeatable.", ("--param", "-p")
    ),
    "eval_data": _Flag("eval_dataset", str, "DATA", "Rows to evaluate on."),
    "eval_fraction": _Flag(
        "eval_fraction", float, "SHARE", "The share of rows to hold out: 0.2 by default, 0 for none."
    ),
    "refit": _Flag(
        "refit",
        bool,
        None,
        "Once it is scored, train again on the held-out rows too. On by default.",
        ("--refit/--no-refit",),
    ),
    "time_limit": _Flag(
        "time_limit_seconds", float, "SECONDS", "Stop a job after this long, and keep the best model so far."
    ),
    "weight": _Flag("weight", str, "COLUMN", "A column of row weights."),
    "time_column": _Flag("time_column", str, "COLUMN", "Orders the rows. The latest are held out."),
    "id_column": _Flag("id_column", str, "COLUMN", "Identifies a row. It is not a feature."),
    "group_id": _Flag("group_id", str, "COLUMN", "Groups the rows, as a query does its results."),
    "group_weight": _Flag("group_weight", str, "COLUMN", "A column of group weights."),
    "pairs": _Flag("pairs_dataset", str, "DATA", "For PairLogit: a table of winners and losers."),
    "baseline": _Flag("baseline", list[str], "COLUMN", "Raw scores to start from, one column for each output."),
    "positive_label": _Flag("positive_label", str, "LABEL", "Of two classes, the one that a high score stands for."),
    "init_model": _Flag("init_model", str, "MODEL", "A model to add the new trees to."),
    "device": _Flag("params.task_type", Literal["cpu", "gpu"], None, "By default, a GPU if there is one."),
    "shards": _Flag("shards", int, "N", "Train the same model in this many Dask workers."),
    "model_name": _Flag("model_name", str, "NAME", "The model's name in the service. By default, the dataset's."),
    "tag": _Flag("tags", list[str], "KEY=VALUE", "A tag to find the job and its model by. Repeatable."),
    "description": _Flag("description", str, "TEXT", "Free text about the job and its model."),
}


def with_job_flags(*names: str) -> Callable[[Callable[..., Result]], Callable[..., Result]]:
    """Replace a command's parameter `job` with these flags, or with no names all. `job` receives their fields."""
    chosen = names or tuple(_FLAGS)

    def decorate(function: Callable[..., Result]) -> Callable[..., Result]:
        @wraps(function)
        def command(**values: Any) -> Result:
            job = _job_fields(given(**{name: values.pop(name) for name in chosen}))
            return function(job=job, **values)

        parameters: list[inspect.Parameter] = []
        for own in inspect.signature(function).parameters.values():
            parameters += map(_parameter, chosen) if own.name == "job" else [own]
        set_parameters(command, parameters)
        return command

    return decorate


def set_parameters(command: Callable[..., object], parameters: Sequence[inspect.Parameter]) -> None:
    """Set the signature from which Typer reads a command's flags."""
    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in parameters]
    command.__annotations__ = {each.name: each.annotation for each in keywords}
    command.__signature__ = inspect.Signature(keywords)  # type: ignore[attr-defined]


def data_fields(dataset: str, target: list[str]) -> JobFields:
    """The two fields that every job has."""
    return {"dataset": dataset, "target": target[0] if len(target) == 1 else target}


def _parameter(name: str) -> inspect.Parameter:
    flag = _FLAGS[name]
    option = typer.Option(*flag.spellings, metavar=flag.metavar, help=flag.help)
    annotation = Annotated[flag.kind | None, option]  # type: ignore[name-defined]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def _job_fields(values: Mapping[str, Any]) -> JobFields:
    fields: JobFields = {}
    params: dict[str, Any] = {}
    for name, value in values.items():
        field, _, option = _FLAGS[name].field.partition(".")
        if option:
            params[option] = value.upper() if name == "device" else value
        else:
            fields[field] = parse_tags(value) if name == "tag" else value
    return fields | {"params": _parse_params(fields.get("params"), params)}


def _parse_params(pairs: Sequence[str] | None, flags: Mapping[str, object]) -> dict[str, Any]:
    """Add the `-p NAME=VALUE` pairs to the options that were set by flags of their own."""
    params = dict(flags)
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise typer.BadParameter(f"write NAME=VALUE, as in l2_leaf_reg=5, not {pair!r}.", param_hint="-p")
        if name in params:
            raise typer.BadParameter(f"{name} is set twice; give it one value.", param_hint="-p")
        params[name] = json_or_text(value)
    return params
