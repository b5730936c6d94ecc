"""What a user asks of a study."""

from typing import Annotated, Self

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from app.studies.schemas import Kind
from boostyard.pipeline.jobs.request import JobCreate
from boostyard.pipeline.validation import RequestBody, describe, expecting, nested, within
from gpu_core.errors import InvalidInput, Problem

MOST_TRIALS = 1000
_MOST_TREES = 1_000_000
OWN_FIELDS: dict[Kind, tuple[str, ...]] = {
    "cross_validation": ("folds",),
    "tuning": ("space", "trials", "seconds", "parallel"),
    "feature_evaluation": ("feature_sets", "offset", "experiment_count", "experiment_size"),
}
_WITHOUT_PRESET: dict[Kind, str] = {
    "cross_validation": "folds are compared tree by tree, and each fold's members would end at other trees",
    "tuning": "trials search the options of one model, and the preset varies those itself",
    "feature_evaluation": "continuations branch from one run of trees, and the preset has several",
}

Finite = Annotated[float, Field(allow_inf_nan=False)]
Bound = Annotated[int | Finite | None, expecting("a finite number")]
Choice = Annotated[bool | int | Finite | str, expecting("a finite number, text, true or false")]


class Range(RequestBody):
    """Where to look for one option: from `low` to `high`, or among `choices`."""

    low: Bound = None
    high: Bound = None
    log: bool = Field(False, description="Search on a logarithmic scale.")
    choices: list[Choice] | None = Field(None, min_length=1, max_length=100)


def _ranges(space: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Validate each range by itself, so that a problem names its option."""
    problems: list[Problem] = []
    for name, values in space.items() if isinstance(space, dict) else ():
        if not isinstance(values, dict):
            problems.append(Problem(f"Give {name} an object with `low` and `high`, or `choices`.", f"space.{name}"))
            continue
        try:
            Range.model_validate(values)
        except ValidationError as error:
            problems += (within(f"space.{name}", problem) for problem in describe(error.errors()))
    if problems:
        raise InvalidInput(*problems)
    return validate(space)


class StudyCreate(RequestBody):
    kind: Kind
    job: Annotated[JobCreate, WrapValidator(nested)]
    folds: int | None = Field(None, ge=2, le=100, description="Cross-validation: 5 by default.")
    space: Annotated[dict[str, Range] | None, WrapValidator(_ranges)] = Field(
        None, min_length=1, description="Tuning: the options to search. By default, a space that suits the job."
    )
    trials: int | None = Field(None, ge=1, le=MOST_TRIALS, description="Tuning: 30, unless `seconds` is given.")
    seconds: Finite | None = Field(None, gt=0, description="Tuning: no trial starts after this long.")
    parallel: int | None = Field(
        None, ge=1, le=100, description="Tuning: trials at once. By default, one for each worker."
    )
    feature_sets: dict[str, list[str]] | None = Field(
        None, max_length=200, description="Feature evaluation: the columns of each set, by a name for it."
    )
    offset: int | None = Field(
        None,
        ge=1,
        le=_MOST_TREES,
        description="Feature evaluation: how many trees before the baseline's best continuations begin.",
    )
    experiment_count: int | None = Field(
        None, ge=2, le=_MOST_TREES, description="Feature evaluation: continuations for each set."
    )
    experiment_size: int | None = Field(
        None, ge=1, le=_MOST_TREES, description="Feature evaluation: trees in each continuation."
    )

    @model_validator(mode="after")
    def _has_only_own_fields(self) -> Self:
        problems = [
            Problem(f"`{name}` belongs to a study of the kind {kind}, and would have no effect in this one.", name)
            for kind, names in OWN_FIELDS.items()
            for name in names
            if kind != self.kind and getattr(self, name) is not None
        ]
        if self.job.preset != "default":
            message = f"A study cannot use the preset {self.job.preset}: {_WITHOUT_PRESET[self.kind]}. Leave it out."
            problems.append(Problem(message, "job.preset"))
        if problems:
            raise InvalidInput(*problems)
        return self
