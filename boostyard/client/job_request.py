"""A call's keywords, as the job that the API takes."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from boostyard.client import uploads
from boostyard.client.connection import Connection, Request, route
from boostyard.client.model import RemoteModel
from boostyard.client.uploads import Data

_OTHER_TABLES = ("eval_dataset", "pairs_dataset")
_FIELDS = (
    *_OTHER_TABLES,
    *("model_name", "eval_fraction", "weight", "baseline", "time_column", "id_column", "group_id", "group_weight"),
    *("positive_label", "init_model", "refit", "time_limit_seconds", "shards", "preset"),
)


@contextmanager
def job_request(
    connection: Connection, data: Data, target: str | Sequence[str], keywords: Mapping[str, Any]
) -> Iterator[dict[str, Any]]:
    """A keyword that is no field of a job is a training option. What is uploaded is deleted if the block is refused."""
    options = dict(keywords)
    params = options.pop("params", None) or {}
    body = {name: value for name in _FIELDS if (value := options.pop(name, None)) is not None}
    if repeated := sorted(options.keys() & params.keys()):
        raise TypeError(f"Given both as a keyword and in `params`: {', '.join(repeated)}.")
    body |= {"dataset": data, "target": target if isinstance(target, str) else list(target)}
    body["params"] = {**params, **options}
    if isinstance(body.get("init_model"), RemoteModel):
        body["init_model"] = body["init_model"].details.id

    def delete(dataset_id: str) -> None:
        connection.send(Request("DELETE", route("datasets", dataset_id), repeatable=False))

    with uploads.deleted_if_refused(delete) as uploaded:
        for field in ("dataset", *_OTHER_TABLES):
            if (table := body.get(field)) is not None:
                dataset = (uploads.stored if field == "dataset" else uploads.stored_apart)(connection, table)
                body[field] = dataset.id
                if dataset is not table:
                    uploaded.append(dataset)
        yield body
