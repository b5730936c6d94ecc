"""`boostyard train`."""

from pathlib import Path
from typing import Annotated

import typer

from boostyard.cli import options
from boostyard.cli.files import check_output, existing
from boostyard.cli.options import given, parse_column_types, parse_params, parse_reading
from boostyard.cli.remote import connect

_DEFAULT_OUTPUT = Path("model.boostyard")


def train(
    data: options.Data,
    target: options.Target,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=f"Where to save it. With no service, {_DEFAULT_OUTPUT}."),
    ] = None,
    preset: options.Preset = None,
    iterations: options.Iterations = None,
    depth: Annotated[int | None, typer.Option(metavar="N", help="The depth of each tree.")] = None,
    learning_rate: Annotated[float | None, typer.Option(metavar="RATE", help="By default, set from the data.")] = None,
    loss: options.Loss = None,
    seed: options.Seed = None,
    ignore: options.Ignore = None,
    param: options.Params = None,
    column_type: options.ColumnTypes = None,
    read: options.Reading = None,
    eval_data: options.EvalData = None,
    eval_fraction: options.EvalFraction = None,
    refit: options.Refit = None,
    time_limit: options.TimeLimit = None,
    weight: options.Weight = None,
    time_column: options.TimeColumn = None,
    id_column: options.IdColumn = None,
    group_id: options.GroupId = None,
    group_weight: options.GroupWeight = None,
    pairs: options.Pairs = None,
    baseline: options.Baseline = None,
    positive_label: options.PositiveLabel = None,
    init_model: options.InitModel = None,
    device: options.Device = None,
    shards: options.Shards = None,
    model_name: options.ModelName = None,
    url: options.Url = None,
    as_json: options.AsJson = False,
) -> None:
    """Train a model, here or in a service.

    No server is needed. With --url or BOOSTYARD_URL the file is uploaded, and the service trains the same model.

    \b
    Examples:
      boostyard train customers.csv --target churned
      boostyard train customers.csv -t churned --depth 8 -p l2_leaf_reg=5
    """
    flags = given(
        iterations=iterations,
        depth=depth,
        learning_rate=learning_rate,
        loss_function=loss,
        random_seed=seed,
        ignored_features=ignore,
        task_type=device and device.upper(),
    )
    fields = given(
        dataset=data,
        target=options.one_or_several(target),
        params=parse_params(param, flags),
        eval_dataset=eval_data,
        eval_fraction=eval_fraction,
        refit=refit,
        time_limit_seconds=time_limit,
        shards=shards,
        preset=preset,
        weight=weight,
        time_column=time_column,
        id_column=id_column,
        group_id=group_id,
        group_weight=group_weight,
        pairs_dataset=pairs,
        baseline=baseline,
        positive_label=positive_label,
        init_model=init_model,
        model_name=model_name,
    )
    column_types, reading = parse_column_types(column_type), parse_reading(read)
    inputs = (data, eval_data, init_model, pairs)
    if url:
        from boostyard.cli.remote_training import train_there

        if output:
            check_output(output, *inputs)
        with connect(url) as client:
            summary = train_there(client, fields, column_types, reading, output)
    else:
        if model_name is not None:
            raise typer.BadParameter("it needs --url. Name a file with --output.", param_hint="--model-name")
        output = output or _DEFAULT_OUTPUT
        check_output(output, *(existing(name) for name in inputs if name is not None))
        from boostyard.cli.local import read_here
        from boostyard.cli.local_training import train_here  # After the checks, since the engine is slow to load.

        summary = train_here(fields, column_types, output, read_here(reading))
    summary.show(as_json=as_json)
