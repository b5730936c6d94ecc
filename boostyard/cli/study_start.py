"""What the commands that start a study share: the flags of its job, and waiting for its result."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Annotated, Any

import typer

from boostyard.cli import options
from boostyard.cli.options import given, parse_column_types, parse_params, parse_reading
from boostyard.cli.remote import connect
from boostyard.cli.study_results import show
from boostyard.cli.terminal import report, warn


@dataclass(frozen=True)
class Start:
    """The client's method that starts a study, and the keywords that a command's own flags come to."""

    method: str
    keywords: dict[str, Any]


def study_command(own_flags: Callable[..., Start]) -> Callable[..., None]:
    """A command with the flags and the help of `own_flags`, and the flags that every study has."""
    own = inspect.signature(own_flags).parameters
    _, data, target, *shared = inspect.signature(_run).parameters.values()

    @wraps(own_flags)
    def command(**flags: Any) -> None:
        _run(own_flags(**{name: flags.pop(name) for name in own}), **flags)

    parameters = [data, target, *own.values(), *shared]
    command.__annotations__ = {each.name: each.annotation for each in parameters}
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return command


def _run(
    start: Start,
    data: options.Data,
    target: options.Target,
    iterations: options.Iterations = None,
    loss: options.Loss = None,
    seed: options.Seed = None,
    ignore: options.Ignore = None,
    param: options.Params = None,
    column_type: options.ColumnTypes = None,
    read: options.Reading = None,
    weight: options.Weight = None,
    time_column: options.TimeColumn = None,
    id_column: options.IdColumn = None,
    group_id: options.GroupId = None,
    group_weight: options.GroupWeight = None,
    pairs: options.Pairs = None,
    baseline: options.Baseline = None,
    positive_label: options.PositiveLabel = None,
    init_model: options.InitModel = None,
    shards: options.Shards = None,
    device: options.Device = None,
    no_wait: Annotated[bool, typer.Option("--no-wait", help="Start the study, and return at once.")] = False,
    url: options.Url = None,
    as_json: options.AsJson = False,
) -> None:
    from boostyard.cli.remote_training import uploaded_job

    flags = given(
        iterations=iterations,
        loss_function=loss,
        random_seed=seed,
        ignored_features=ignore,
        task_type=device and device.upper(),
    )
    fields = given(
        dataset=data,
        target=options.one_or_several(target),
        params=parse_params(param, flags),
        weight=weight,
        time_column=time_column,
        id_column=id_column,
        group_id=group_id,
        group_weight=group_weight,
        pairs_dataset=pairs,
        baseline=baseline,
        positive_label=positive_label,
        init_model=init_model,
        shards=shards,
        **start.keywords,
    )
    column_types, reading = parse_column_types(column_type), parse_reading(read)
    with connect(url) as client:
        with uploaded_job(client, fields, column_types, reading) as (keywords, warnings):
            study = getattr(client, start.method)(**keywords, wait=not no_wait)
        warn([*warnings, *study.warnings])
        if no_wait or as_json:
            report(study, f"Started {study.id}. `boostyard studies watch {study.id}` follows it.", as_json=as_json)
        else:
            show(client, study)
