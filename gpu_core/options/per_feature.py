"""Parses the options that give single features a value: monotone constraints, weights and quantization.

The parsers raise ValueError, with the reason.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, get_args

from gpu_core.options.ctr_descriptions import BorderType

NanMode = Literal["Min", "Max", "Forbidden"]
MOST_BORDERS = 65_535

# A number is a position. Text is a column's name or, if there is no such column and it is all digits, a position.
FeatureReference = str | int
PerFeature = str | Sequence[float] | Mapping[str, float]

_LARGEST_WEIGHT = 1e6
# The parameters of per_float_feature_quantization, with the option that each stands in for.
_QUANTIZATION = {"border_count": "border_count", "border_type": "feature_border_type", "nan_mode": "nan_mode"}


def read_directions(given: PerFeature) -> list[tuple[FeatureReference, int]]:
    """Parse monotone_constraints into each feature's direction: 1, -1 or 0."""
    pairs = _pairs(given)
    for _, value in pairs:
        if value not in (-1, 0, 1):
            raise ValueError(f"a constraint is 1 (rising), -1 (falling) or 0 (none), not {value:g}.")
    return [(feature, int(value)) for feature, value in pairs]


def read_feature_weights(given: PerFeature) -> list[tuple[FeatureReference, float]]:
    pairs = _pairs(given)
    for _, value in pairs:
        if not 0 <= value <= _LARGEST_WEIGHT:
            raise ValueError(f"a weight is from 0 to {_LARGEST_WEIGHT:,.0f}, not {value:g}.")
    return pairs


def _pairs(given: PerFeature) -> list[tuple[FeatureReference, float]]:
    """Each feature with its value, from `[1, 0]`, `"(1,0)"`, `{"age": 1}` or `"age:1,3:-1"`."""
    if isinstance(given, Mapping):
        return [(feature, _number(value)) for feature, value in given.items()]
    if isinstance(given, str) and ":" in given:
        parts = [part.rpartition(":") for part in given.split(",")]
        if not all(colon for _, colon, _ in parts):
            raise ValueError("write feature:value for each, with commas between, or give a mapping.")
        return [(feature.strip(), _number(value)) for feature, _, value in parts]
    values: Any = given.strip().removeprefix("(").removesuffix(")").split(",") if isinstance(given, str) else given
    return [(position, _number(value)) for position, value in enumerate(values)]


def _number(value: str | float) -> float:
    try:
        return float(value)
    except (ValueError, OverflowError):
        raise ValueError(f"{value!r:.40} is not a number. Write feature:value, or a value for each feature.") from None


def read_quantization(text: str) -> tuple[str, dict[str, Any]]:
    """From `feature:border_count=1024,nan_mode=Max`, the feature and its own options. Its name may hold colons."""
    starts = [text.find(f":{name}=") for name in _QUANTIZATION if f":{name}=" in text]
    if not starts:
        raise ValueError(f"write feature:parameter=value, with the parameters {', '.join(_QUANTIZATION)}.")
    own: dict[str, Any] = {}
    for parameter in text[min(starts) + 1 :].replace(":", ",").split(","):
        name, _, value = (part.strip() for part in parameter.partition("="))
        if name not in _QUANTIZATION:
            raise ValueError(f"there is no parameter {name!r}. Choose from {', '.join(_QUANTIZATION)}.")
        if _QUANTIZATION[name] in own:
            raise ValueError(f"{name} is given twice.")
        own[_QUANTIZATION[name]] = _quantization_value(name, value)
    return text[: min(starts)], own


def _quantization_value(name: str, text: str) -> str | int:
    if name == "border_count":
        if not (text.isdecimal() and 1 <= int(text) <= MOST_BORDERS):
            raise ValueError(f"border_count must be a whole number from 1 to {MOST_BORDERS:,}, not {text!r}.")
        return int(text)
    if text not in (choices := get_args(BorderType if name == "border_type" else NanMode)):
        raise ValueError(f"{name} must be one of {', '.join(choices)}, not {text!r}.")
    return text
