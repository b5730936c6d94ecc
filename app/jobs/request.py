"""What a job is asked to train. The training process reads these too, so they know nothing of SQL."""

import json
from collections.abc import Mapping
from operator import not_
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field, field_validator

from app.core.names import MOST_TAGS, Description, Name, TagKey, TagValue
from app.core.validation import RequestBody, expecting
from gpu_core.api.options import Options, parse_options
from gpu_core.api.planning import Fold, Preset
from gpu_core.api.tables import with_composed_names
from gpu_core.errors import InvalidInput, Problem

StudyRole = Literal["fold", "trial", "check", "refit", "baseline", "continuation"]


def _is_storable(name: str, value: object) -> bool:
    try:
        json.dumps({name: value}, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return False
    return True


def _storable(params: object) -> object:
    if isinstance(params, dict) and (names := [name for name in params if not _is_storable(name, params[name])]):
        raise ValueError(f"in {', '.join(map(repr, names))}, numbers must be finite, and text valid Unicode")
    return params


class JobCreate(RequestBody):
    dataset: str = Field(description="An id, a name for its latest version, or name@3.")
    target: Annotated[str | list[str], expecting("a column's name, or a list of names")] = Field(
        description="The column to predict, or for MultiRMSE and MultiLogloss a list of them."
    )
    eval_dataset: str | None = Field(None, description="Rows to evaluate on, in place of a holdout.")
    eval_fraction: float | None = Field(
        None,
        allow_inf_nan=False,
        description="The share of rows to hold out: 0.2 unless there is an `eval_dataset`. 0 trains on every row.",
    )
    weight: str | None = Field(None, description="A column of row weights.")
    baseline: Annotated[str | list[str] | None, expecting("a column's name, or a list of names")] = Field(
        None, description="A column of starting raw scores for each output."
    )
    time_column: str | None = Field(None, description="Orders the rows. The latest ones are held out.")
    id_column: str | None = Field(None, description="Identifies a row across versions. It is not a feature.")
    group_id: str | None = Field(None, description="Groups the rows, as a query does its results. None is divided.")
    group_weight: str | None = Field(None, description="A column of group weights, the same in all rows of a group.")
    pairs_dataset: str | None = Field(
        None, description="For PairLogit: a dataset of `winner`, `loser` and perhaps `weight`, by id or row from 0."
    )
    positive_label: Annotated[str | bool | int | float | None, expecting("one of the target's labels")] = Field(
        None, description="Of two classes, the one that a high score stands for."
    )
    # Kept as typed, synonyms included. The engine checks them against `Options`, together with the data.
    params: Annotated[dict[str, Any], BeforeValidator(_storable, json_schema_input_type=Options)] = Field({})
    model_name: Name | None = Field(None, description="By default, the dataset's name.")
    init_model: str | None = Field(None, description="A model to add the new trees to: an id, name@3 or name@alias.")
    refit: bool | None = Field(
        None,
        description="Once the holdout has chosen the tree count, train again on every row. By default, whenever there "
        "is a holdout. An `eval_dataset` is never trained on.",
    )
    time_limit_seconds: float | None = Field(
        None,
        gt=0,
        allow_inf_nan=False,
        description="Stop growing trees after this long, and keep the best model so far. It allows for a refit.",
    )
    shards: int = Field(1, ge=1, le=1024, description="Train in this many Dask workers. The model is the same.")
    preset: Preset = Field(
        "default", description="`best` averages several varied models into one, for a lower error in more time."
    )
    # Left out of a dump when empty, so that an Idempotency-Key from before they existed still matches.
    tags: dict[TagKey, TagValue] = Field(
        {},
        max_length=MOST_TAGS,
        exclude_if=not_,
        description='To find the job and its model by: {"commit": "4f2a9c1"}.',
    )
    description: Description = Field("", exclude_if=not_, description="Free text, which the model inherits too.")

    @field_validator(
        "target", "weight", "baseline", "time_column", "id_column", "group_id", "group_weight", "positive_label"
    )
    @classmethod
    def _as_files_are_read(cls, value: object) -> object:
        return with_composed_names(value)

    @classmethod
    def further_problems(cls, fields: Mapping[str, Any]) -> list[Problem]:
        params = fields.get("params")
        options = params.items() if isinstance(params, dict) else ()
        unreported = {name: value for name, value in options if _is_storable(name, value)}
        return option_problems(unreported)


class JobInputs(NamedTuple):
    """The ids that a request's references meant at submission. An alias that moves later does not change the job."""

    dataset_id: str
    eval_dataset_id: str | None
    init_model_id: str | None
    pairs_dataset_id: str | None = None


def option_problems(params: Mapping[str, Any]) -> list[Problem]:
    """What is wrong with the options whatever the data."""
    try:
        parse_options(params)
    except InvalidInput as error:
        return list(error.problems)
    return []


class StudyJobSpec(BaseModel, frozen=True):
    """A job's place in its study. It is stored in the job's `part` column, and is no field of a request."""

    version: Literal[1] = 1
    role: StudyRole
    number: int
    params: dict[str, Any] = {}  # The options that the study chose. The job's request has them too.
    fold: Fold | None = None  # Of the job's learn rows. It takes the place of the eval rows, which stay unread.
    bars: dict[int, float] = {}  # The score that a trial must have reached with so many trees, or be pruned.
    details: dict[str, Any] = {}  # Whatever else its kind of study needs.
