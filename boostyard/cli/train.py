"""`boostyard train`."""

from pathlib import Path
from typing import Annotated

import typer

from boostyard.cli import options
from boostyard.cli.files import check_output, existing, model_format
from boostyard.cli.job_flags import JobFields, data_fields, with_job_flags
from boostyard.cli.options import parse_column_types, parse_reading
from boostyard.cli.remote import connect

_DEFAULT_OUTPUT = Path("model.boostyard")


@with_job_flags()
def train(
    data: options.Data,
    target: options.Target,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=f"Where to save it. With no service, {_DEFAULT_OUTPUT}."),
    ] = None,
    *,
    job: JobFields,
    column_type: options.ColumnTypes = None,
    read: options.Reading = None,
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
    fields = data_fields(data, target) | job
    column_types, reading = parse_column_types(column_type), parse_reading(read)
    inputs = (data, *map(job.get, ("eval_dataset", "init_model", "pairs_dataset")))
    if output:
        model_format(output, "native")
    if url:
        from boostyard.cli.remote_training import train_there

        if output:
            check_output(output, *inputs)
        with connect(url) as client:
            summary = train_there(client, fields, column_types, reading, output)
    else:
        if "model_name" in job:
            raise typer.BadParameter("it needs --url. Name a file with --output.", param_hint="--model-name")
        if job.keys() & {"tags", "description"}:
            raise typer.BadParameter("they need --url, since a service keeps them.", param_hint="--tag, --description")
        output = output or _DEFAULT_OUTPUT
        check_output(output, *(existing(name) for name in inputs if name is not None))
        from boostyard.cli.local import read_here
        from boostyard.cli.local_training import train_here  # After the checks, since the engine is slow to load.

        summary = train_here(fields, column_types, output, read_here(reading))
    summary.show(as_json=as_json)
