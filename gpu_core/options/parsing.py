"""From what a user would pass to CatBoost's constructor to `Options`."""

from collections.abc import Mapping

import numpy as np
from pydantic import ValidationError

from gpu_core.errors import InvalidInput, Problem
from gpu_core.options.schema import SYNONYMS, Options
from gpu_core.options.unsupported import FIXED_OPTIONS, LOGGING_OPTIONS, REFUSED_BECAUSE, UNBUILT_VALUES
from gpu_core.spelling import suggest

# pydantic reports each arm of a union apart, which reads badly; these say the whole type at once.
_FEATURES = "give a list of column names, or of indices from 0."
_PER_FEATURE = "give a mapping from features to numbers, a list with a number for each, or text such as `area:1,3:1`."
_UNIONS = {
    "monotone_constraints": _PER_FEATURE,
    "feature_weights": _PER_FEATURE,
    "cat_features": _FEATURES,
    "text_features": _FEATURES,
    "embedding_features": _FEATURES,
    "ignored_features": _FEATURES,
    "used_ram_limit": "give a number of bytes, or a size such as 512mb or 2gb.",
    "class_weights": "give a list of positive numbers up to 1e12, or a mapping from each label to one.",
}


def parse_options(params: Mapping[str, object]) -> tuple[Options, tuple[str, ...]]:
    """Check each option by itself, and return the options with any warnings. As in CatBoost, None means unset."""
    values: dict[str, object] = {}
    spellings: dict[str, str] = {}
    problems = []
    dropped = []
    for spelling, given in params.items():
        name = SYNONYMS.get(spelling, spelling)
        # Grid searches hand over NumPy's numbers.
        value = given.tolist() if isinstance(given, np.generic | np.ndarray) else given
        if name in LOGGING_OPTIONS:
            dropped.append(name)
        elif name not in Options.model_fields:
            if message := _refusal(name, value):
                problems.append(option_problem(spelling, message))
        elif value is not None and name not in values:
            values[name], spellings[name] = value, spelling
        # NaN differs even from itself, and is refused for what it is.
        elif value is not None and value != values[name] and repr(value) != repr(values[name]):
            message = f"{spelling} and {spellings[name]} are one option, but have different values. Keep one of them."
            problems.append(option_problem(spelling, message))
    try:
        options = Options.model_validate(values)
    except ValidationError as error:
        raise InvalidInput(*problems, *_explain(error, values, spellings)) from None
    if problems:
        raise InvalidInput(*problems)
    return options, tuple(f"{name} is a logging or file option, and has no effect here." for name in dropped)


def option_problem(name: str, message: str) -> Problem:
    return Problem(message, field=f"params.{name}")


def _refusal(name: str, value: object) -> str | None:
    """Why a name from outside the schema cannot be accepted with this value, if it cannot."""
    if name in REFUSED_BECAUSE:
        if value is None or value == FIXED_OPTIONS.get(name):
            return None
        exception = f", except as {FIXED_OPTIONS[name]!r}" if name in FIXED_OPTIONS else ""
        return f"{name} is not supported{exception}. {REFUSED_BECAUSE[name]}"
    return f"There is no option {name!r}.{suggest(str(name), [*Options.model_fields, *SYNONYMS])}"


def _explain(error: ValidationError, values: Mapping[str, object], spellings: Mapping[str, str]) -> list[Problem]:
    problems = []
    for detail in error.errors():
        name = str(detail["loc"][0])
        value = values[name]
        if detail["type"] == "value_error":
            reason = str(detail["ctx"]["error"])
        else:
            reason = _UNIONS.get(name, detail["msg"].replace("Input", "it", 1) + ".")
        verdict = "not supported yet" if value in UNBUILT_VALUES.get(name, ()) else "refused"
        problems.append(option_problem(spellings[name], f"{spellings[name]}={value!r:.80} is {verdict}: {reason}"))
    return list(dict.fromkeys(problems))
