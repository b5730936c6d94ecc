"""Parses CatBoost's syntax for target statistics (CTRs): `Type[:Parameter=value]...`, as in `Borders:Prior=0.5`."""

from dataclasses import dataclass
from typing import Any, Literal, cast, get_args

from gpu_core.suggestions import suggest

CtrType = Literal["Borders", "Buckets", "FloatTargetMeanValue", "FeatureFreq", "Counter"]

BorderType = Literal["GreedyLogSum", "Median", "Uniform", "MinEntropy", "MaxLogSum"]

DEFAULT_CTRS = ("Borders", "Counter")
# These count the rows of target classes.
BY_CLASS = ("Borders", "Buckets")
# These lie between 0 and 1 and are binned on a fixed grid. The others' borders are chosen from their values.
ON_GRID = (*BY_CLASS, "Counter")

_PARAMETERS = ("Prior", "CtrBorderCount", "CtrBorderType", "TargetBorderCount", "TargetBorderType")
_LARGEST_PRIOR = 1e30


@dataclass(frozen=True)
class CtrDescription:
    """One type of target statistic with its parameters. A parameter that is None was not given."""

    type: CtrType
    priors: tuple[tuple[float, float], ...]
    border_count: int = 15
    border_type: BorderType | None = None
    target_border_count: int | None = None
    target_border_type: BorderType | None = None

    @property
    def chosen_border_type(self) -> BorderType:
        return self.border_type or ("MinEntropy" if self.type == "FeatureFreq" else "Uniform")

    @property
    def cutting(self) -> tuple[int, str] | None:
        """The count and type of the borders that bin a numeric target, if this statistic counts classes."""
        return (
            (self.target_border_count or 1, self.target_border_type or "MinEntropy") if self.type in BY_CLASS else None
        )


def read_ctrs(text: str) -> list[CtrDescription]:
    """Parse descriptions that are separated by commas. Raises ValueError, with the reason."""
    return [_read(description.strip()) for description in text.split(",")]


def read_feature_ctrs(text: str) -> tuple[str, str]:
    """Split `feature:descriptions`. The feature's name may hold colons."""
    starts = [text.find(f":{name}") for name in get_args(CtrType) if f":{name}" in text]
    if not starts:
        raise ValueError(
            f"write feature:Type, as in 0:Borders:Prior=0.5. The types are {', '.join(get_args(CtrType))}."
        )
    feature, descriptions = text[: min(starts)], text[min(starts) + 1 :]
    read_ctrs(descriptions)
    return feature, descriptions


def _read(description: str) -> CtrDescription:
    name, *parameters = description.split(":")
    if name not in (types := get_args(CtrType)):
        raise ValueError(f"there is no CTR type {name!r} here.{suggest(name, types)} Choose from {', '.join(types)}.")
    priors, given = [], dict[str, Any]()
    for parameter in parameters:
        key, _, value = parameter.partition("=")
        if key not in _PARAMETERS:
            raise ValueError(f"a CTR has no parameter {key!r}. Choose from {', '.join(_PARAMETERS)}.")
        if key.startswith("Target") and name not in BY_CLASS:
            raise ValueError(f"{key} would have no effect: {name} does not divide the target into classes.")
        if key == "Prior":
            priors.append(_prior(value))
        elif key in given:
            raise ValueError(f"{key} is given twice for {name}.")
        else:
            given[key] = _count(key, value) if key.endswith("Count") else _border_type(key, value)
    if name in ON_GRID and given.get("CtrBorderType", "Uniform") != "Uniform":
        raise ValueError(f"{name} is binned on a fixed grid, so its CtrBorderType can only be Uniform.")
    default_priors = [(0.0, 1.0), (0.5, 1.0), (1.0, 1.0)] if name in BY_CLASS else [(0.0, 1.0)]
    return CtrDescription(
        cast(CtrType, name),
        tuple(priors or default_priors),
        given.get("CtrBorderCount", 15),
        given.get("CtrBorderType"),
        given.get("TargetBorderCount"),
        given.get("TargetBorderType"),
    )


def _prior(text: str) -> tuple[float, float]:
    numerator, slash, denominator = text.partition("/")
    try:
        prior = float(numerator), float(denominator) if slash else 1.0
    except ValueError:
        raise ValueError(f"Prior={text} is neither a number nor a fraction such as 1/2.") from None
    if not (1e-6 <= prior[1] <= 1e6 and abs(prior[0]) <= _LARGEST_PRIOR):
        raise ValueError(
            f"Prior={text} needs a numerator within {_LARGEST_PRIOR:g} and a denominator from 1e-6 to 1e6."
        )
    return prior


def _count(key: str, text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= 255):
        raise ValueError(f"{key} must be a whole number from 1 to 255, not {text!r}.")
    return int(text)


def _border_type(key: str, text: str) -> str:
    if text not in get_args(BorderType):
        raise ValueError(f"{key} must be one of {', '.join(get_args(BorderType))}, not {text!r}.")
    return text
