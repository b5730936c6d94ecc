"""Training in a service."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from boostyard.cli.remote import file_or_dataset
from boostyard.cli.summary import TrainingSummary
from boostyard.cli.terminal import CommandError
from boostyard.client import Client, Dataset, Job, TableFile
from boostyard.client.uploads import deleted_if_refused


@contextmanager
def uploaded_job(
    client: Client, fields: Mapping[str, Any], column_types: Mapping[str, str], reading: Mapping[str, Any]
) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Upload the files among a job's datasets. Gives the client's keywords, and the uploads' warnings."""
    options = dict(fields)
    data = file_or_dataset(client, options.pop("dataset"), reading)
    eval_data = file_or_dataset(client, options.pop("eval_dataset"), reading) if "eval_dataset" in options else None
    # Options for reading the rows would not suit the pairs.
    pairs = file_or_dataset(client, options.pop("pairs_dataset"), {}) if "pairs_dataset" in options else None
    if isinstance(data, Dataset) and column_types:
        raise CommandError(f"--type is for files, and {data.name} is a stored dataset whose types are settled.")
    warnings = []
    with deleted_if_refused(client.delete_dataset) as uploaded:
        if isinstance(data, TableFile):
            data = client.upload(data, column_types=column_types)
            uploaded.append(data)
            warnings += data.warnings
        if isinstance(eval_data, TableFile):
            # Named here, or a file with the same stem would become the training set's latest version.
            eval_data = client.upload(eval_data, f"{data.name[:95]}-eval", column_types=column_types)
            uploaded.append(eval_data)
            warnings += [f"{fields['eval_dataset']}: {doubt}" for doubt in eval_data.warnings]
        yield {"data": data, "eval_dataset": eval_data, "pairs_dataset": pairs, **options}, warnings


def train_there(
    client: Client,
    fields: Mapping[str, Any],
    column_types: Mapping[str, str],
    reading: Mapping[str, Any],
    output: Path | None,
) -> TrainingSummary:
    with uploaded_job(client, fields, column_types, reading) as (keywords, warnings):
        model = client.train(**keywords)
    if output:
        model.download(output)
    assert model.details.job_id is not None
    return summary_of(client, client.job(model.details.job_id), warnings, output)


def summary_of(client: Client, job: Job, upload_warnings: list[str], output: Path | None) -> TrainingSummary:
    """Summarize a job that has succeeded."""
    assert job.stop_reason is not None and job.device is not None
    if job.model_id is None:
        raise CommandError(f"Job {job.id} succeeded, but its model has been deleted.")
    model = client.model(job.model_id)
    details = model.details
    return TrainingSummary(
        model=f"{details.name}@{details.version}",
        path=None if output is None else str(output),
        model_id=details.id,
        job_id=job.id,
        fingerprint=details.fingerprint,
        target=details.target,
        loss_function=details.loss_function,
        tree_count=details.tree_count,
        best_iteration=job.best_iteration,
        stop_reason=job.stop_reason,
        device=job.device,
        refit=details.refit,
        metrics=details.metrics,
        importance=model.importance(),
        resolved_params=job.resolved_params,
        warnings=[*upload_warnings, *job.warnings],
    )
