"""CatBoost's syntax for a loss or a metric: `Name`, or `Name:parameter=value;parameter=value`."""

from typing import Literal, get_args

from gpu_core.options.unsupported import UNBUILT_METRICS
from gpu_core.spelling import suggest

MetricName = Literal["RMSE", "Logloss", "CrossEntropy", "MultiClass", "AUC", "Accuracy", "MAE", "R2"]

# No parameter can be changed yet, so a description may only spell out what is computed anyway.
_SHARED_PARAMETERS = {"use_weights": "true"}
_OWN_PARAMETERS = {"AUC": {"type": "Classic"}, "Accuracy": {"type": "Classic", "proba_border": "0.5"}}


def read_metric(description: object) -> object:
    return _read(description, "metric", get_args(MetricName))


def _read(description: object, noun: str, built: tuple[str, ...]) -> str:
    if not isinstance(description, str):
        raise ValueError(f"a {noun} is given by its name, one of {', '.join(built)}.")
    name, _, parameters = description.partition(":")
    if name not in built:
        choices = f"Choose from {', '.join(built)}."
        if name in UNBUILT_METRICS or name in get_args(MetricName):
            raise ValueError(f"{name} is not supported as a {noun}. {choices}")
        raise ValueError(f"there is no {noun} {name!r}.{suggest(name, built)} {choices}")
    fixed = _SHARED_PARAMETERS | _OWN_PARAMETERS.get(name, {})
    for parameter in filter(None, parameters.split(";")):
        key, equals, value = (part.strip() for part in parameter.partition("="))
        if not equals:
            raise ValueError(f"parameters are written {name}:parameter=value;parameter=value.")
        if key not in fixed:
            raise ValueError(f"the parameter {key!r} of {name} is not supported.")
        if value.casefold() != fixed[key].casefold():
            raise ValueError(f"{name} is supported only with {key}={fixed[key]}.")
    return name
