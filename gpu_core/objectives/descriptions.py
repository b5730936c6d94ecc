"""Descriptions: CatBoost's syntax for a loss or a metric, `Name` or `Name:parameter=value;parameter=value`."""

from collections.abc import Collection, Mapping
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from gpu_core.suggestions import suggest


class Parameterized(BaseModel):
    """The base of losses and metrics. Users write the class's name, and its fields are the parameters."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @property
    def name(self) -> str:
        return type(self).__name__

    @classmethod
    def example(cls) -> str:
        """Its name, with a value for each parameter that has an example."""
        shown = (f"{key}={field.examples[0]}" for key, field in cls.model_fields.items() if field.examples)
        return f"{cls.__name__}:{';'.join(shown)}".removesuffix(":")


D = TypeVar("D", bound=Parameterized)


def read_description(description: str, catalogue: Mapping[str, type[D]], noun: str) -> D:
    """Build what a description names. Raises ValueError with a clause that says what is wrong."""
    name = name_in(description)
    if name not in catalogue:
        raise unsupported_error(name, noun, catalogue)
    return with_parameters(catalogue[name], name, parameters_in(description))


def with_parameters(kind: type[D], name: str, parameters: Mapping[str, object]) -> D:
    """Build `kind` from its parameters, turning Pydantic's errors into a ValueError that calls it `name`."""
    known = [field.alias or key for key, field in kind.model_fields.items()]
    if unknown := [key for key in parameters if key not in known]:
        raise ValueError(f"{name} has no parameter {unknown[0]!r}. It takes {', '.join(known) or 'none'}.")
    try:
        return kind.model_validate(parameters)
    except ValidationError as error:
        first = error.errors()[0]
        if not first["loc"]:
            raise ValueError(f"{name} refuses its parameters: {first['msg'].removeprefix('Value error, ')}") from None
        key = first["loc"][0]
        if first["type"] == "missing":
            raise ValueError(f"{name} needs the parameter {key}, as in {kind.example()}.") from None
        reason = first["msg"].removeprefix("Value error, ").replace("Input", "it", 1)
        value = repr(str(parameters[str(key)]))[1:-1]  # escapes what a message could not hold
        raise ValueError(f"{key}={value} does not suit {name}: {reason}.") from None


def name_in(description: str) -> str:
    return description.partition(":")[0]


def parameters_in(description: str) -> dict[str, str]:
    name, _, text = description.partition(":")
    parameters: dict[str, str] = {}
    for parameter in filter(str.strip, text.split(";")):
        key, equals, value = (part.strip() for part in parameter.partition("="))
        if not equals:
            raise ValueError(f"parameters are written {name}:parameter=value;parameter=value.")
        if key in parameters:
            raise ValueError(f"the parameter {key!r} is given twice.")
        parameters[key] = value
    return parameters


def write_description(name: str, parameters: Mapping[str, object]) -> str:
    return f"{name}:{';'.join(f'{key}={value}' for key, value in parameters.items())}".removesuffix(":")


def unsupported_error(name: str, noun: str, known: Collection[str]) -> ValueError:
    return ValueError(f"{name!r} is not a supported {noun}.{suggest(name, known)} Choose from {', '.join(known)}.")
