"""Checking a request's fields, and saying in sentences what is wrong with them."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import Any, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    ModelWrapValidatorHandler,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic_core import from_json

from gpu_core.errors import InvalidInput, Problem
from gpu_core.suggestions import suggest

# Postgres stores neither in text, and fails on every query that looks inside JSON which holds one.
UNSTORABLE = "holds a NUL character or half of a surrogate pair, which no text may"
_UNSTORABLE = re.compile(r"[\0\ud800-\udfff]")
_MOST_PROBLEMS = 100  # A long list may be wrong in every entry, and each suggestion takes a millisecond.


class RequestBody(BaseModel):
    """The base of request schemas. A refusal lists every problem, and suggests a name for each unknown field."""

    model_config = ConfigDict(extra="forbid", strict=True)

    @classmethod
    def further_problems(cls, fields: Mapping[str, Any]) -> list[Problem]:
        """More problems of a body that is already refused, so that one reply lists everything."""
        return []

    @model_validator(mode="wrap")
    @classmethod
    def _explain(cls, fields: object, validate: ModelWrapValidatorHandler[Self]) -> Self:
        if not isinstance(fields, dict):
            raise InvalidInput(Problem("Send a JSON object, with the header `Content-Type: application/json`."))
        try:
            return validate(fields)
        except ValidationError as error:
            problems = describe(error.errors(), cls.model_fields)
            raise InvalidInput(*problems, *cls.further_problems(fields)) from None


Body = TypeVar("Body", bound=RequestBody)


def parse(schema: type[Body], fields: object) -> Body:
    """Validate fields that FastAPI did not: a form's, or those of JSON on a route that also takes a file."""
    try:
        return schema.model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(*describe(error.errors())) from None


def parse_json(schema: type[Body], body: bytes) -> Body:
    try:
        fields = from_json(body)
    except ValueError as error:
        raise InvalidInput(Problem(f"The body is not valid JSON: {error}.")) from None
    return parse(schema, fields)


def expecting(description: str) -> WrapValidator:
    """A validator that reports a field of several types in one sentence, where pydantic would report each type."""

    def check(value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"give {description}") from None

    return WrapValidator(check)


def within(part: str, problem: Problem) -> Problem:
    """The problem of a nested object, with its field named from the top of the body."""
    return replace(problem, field=f"{part}.{problem.field}") if problem.field else problem


def nested(value: object, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> object:
    """A validator for a nested object, which names its problems' fields from the top of the body."""
    if not isinstance(value, dict):
        raise ValueError("give a JSON object")
    try:
        return validate(value)
    except ValidationError as error:
        raise InvalidInput(*(within(str(info.field_name), problem) for problem in describe(error.errors()))) from None


def describe(errors: Iterable[Mapping[str, Any]], known_fields: Collection[str] = ()) -> list[Problem]:
    """Pydantic's errors as sentences. It wraps an InvalidInput that a validator raises, which is unwrapped here."""
    problems: list[Problem] = []
    for error in islice(errors, _MOST_PROBLEMS):
        cause = error.get("ctx", {}).get("error")
        problems += cause.problems if isinstance(cause, InvalidInput) else [_sentence(error, known_fields)]
    return problems


def _sentence(error: Mapping[str, Any], known_fields: Collection[str]) -> Problem:
    field = ".".join(str(part) for part in error["loc"])
    match error["type"]:
        case "json_invalid" if isinstance(error["loc"][0], int):  # A position in the body, not a field.
            return Problem(f"The body is not valid JSON: {error['ctx']['error']}.")
        case "missing":
            return Problem(f"`{field}` is required.", field) if field else Problem("The request needs a JSON body.")
        case "extra_forbidden":
            return unknown_field(field, known_fields)
    reason = error["msg"].removeprefix("Value error, ").removesuffix(".")
    within_list, _, position = field.rpartition(".")
    place = (
        f"Entry {int(position) + 1} of `{within_list}`"
        if within_list and isinstance(error["loc"][-1], int)
        else f"`{field}`"
    )
    return Problem(f"{place}: {reason[0].lower()}{reason[1:]}.", field, value=error["input"])


def unknown_field(name: str, known: Collection[str]) -> Problem:
    advice = suggest(name, known) or f" It takes: {', '.join(known) or 'nothing'}."
    return Problem(f"This request has no field {name!r}.{advice}", name)


def refuse_unstorable(fields: Iterable[tuple[str, str]]) -> None:
    """Refuse NUL and lone surrogates in the names and texts of a query's or a form's fields."""
    for name, text in fields:
        if _UNSTORABLE.search(name + text):
            raise InvalidInput(Problem(f"The field {name!r} {UNSTORABLE}.", name))


def repeated_fields(names: Iterable[str]) -> list[Problem]:
    repeated = [name for name, count in Counter(names).items() if count > 1]
    return [Problem(f"`{name}` is given more than once; give it one value.", name) for name in repeated]
