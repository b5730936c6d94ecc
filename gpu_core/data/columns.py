"""Which columns are features, and whether the others suit their roles. Only the schema is read."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from gpu_core.data.feature_options import name_feature_options
from gpu_core.data.roles import Roles
from gpu_core.data.table import ColumnKind, InputColumn, kind_of
from gpu_core.errors import InvalidInput, Problem
from gpu_core.options.ctr_descriptions import read_feature_ctrs
from gpu_core.options.parsing import option_problem
from gpu_core.options.schema import Options
from gpu_core.spelling import suggest

_ROLE_KINDS = {
    "target": ("numeric", "categorical"),
    "weight": ("numeric",),
    "baseline": ("numeric",),
    "time_column": ("datetime", "numeric"),
    "id_column": ("numeric", "categorical", "datetime"),
    "group_id": ("numeric", "categorical", "datetime"),
    "group_weight": ("numeric",),
}

# The roles that one column can fill together.
_SHARED = {("time_column", "id_column"), ("time_column", "group_id")}


@dataclass(frozen=True)
class FeatureChoice:
    """The features, and the columns that `cat_features` and `ignored_features` came to. All are sorted by name."""

    columns: tuple[InputColumn, ...]
    categorical: tuple[str, ...]
    ignored: tuple[str, ...]
    own_ctrs: tuple[str, ...]  # `per_feature_ctr`, with each feature by its name
    named_options: dict[str, Any]  # the other per-feature options, likewise


def choose_features(schema: pa.Schema, roles: Roles, options: Options) -> FeatureChoice:
    """Every column is a feature unless it is ignored or has a role. The time column is both."""
    if problems := _duplicate_problems(schema.names):
        raise InvalidInput(*problems)
    types = dict(zip(schema.names, schema.types, strict=True))
    problems = list(_role_problems(types, roles))
    taken = {name for role, name in roles.columns() if role != "time_column"}
    features = [name for name in types if name not in taken]
    ignored = _named("ignored_features", options.ignored_features, features, set(types), problems) - taken
    categorical = _named("cat_features", options.cat_features, features, set(features), problems) - ignored
    text = _named("text_features", options.text_features, features, set(features), problems) - ignored
    vectors = _named("embedding_features", options.embedding_features, features, set(features), problems) - ignored
    problems += _kind_problems(types, categorical, text, vectors)
    named_kinds: dict[str, ColumnKind] = {
        **dict.fromkeys(categorical, "categorical"),
        **dict.fromkeys(text, "text"),
        **dict.fromkeys(vectors, "embedding"),
    }
    columns = []
    for name in sorted(set(features) - ignored):
        kind = kind_of(types[name])
        if kind is None:
            message = f"Column {name!r} holds {types[name]}, which cannot be a feature. Add it to ignored_features."
            problems.append(Problem(message, column=name))
        else:
            columns.append(InputColumn(name, named_kinds.get(name, kind)))
    own_ctrs = []
    for reference, descriptions in map(read_feature_ctrs, options.per_feature_ctr):
        # A column whose name is a number is found by that name, so that resolved options can be given back.
        named = int(reference) if reference.isdecimal() and reference not in features else reference
        for name in _named("per_feature_ctr", [named], features, set(features), problems):
            own_ctrs.append(f"{name}:{descriptions}")
            if InputColumn(name, "categorical") not in columns:
                message = f"per_feature_ctr names {name!r}, which is not a categorical feature."
                problems.append(option_problem("per_feature_ctr", message))
    named_options = name_feature_options(options, features, columns, problems)
    if not columns and not problems:
        problems.append(Problem("No column is left to learn from, besides those that are ignored or have a role."))
    if problems:
        raise InvalidInput(*problems)
    return FeatureChoice(
        tuple(columns), tuple(sorted(categorical)), tuple(sorted(ignored)), tuple(own_ctrs), named_options
    )


def check_eval_columns(schema: pa.Schema, roles: Roles, features: Sequence[InputColumn]) -> None:
    """An eval set needs the features, the target, and any weights, baseline and groups."""
    types = dict(zip(schema.names, schema.types, strict=True))
    needed = {name: _ROLE_KINDS[role] for role, name in roles.columns() if role not in ("time_column", "id_column")}
    for feature in features:
        # Codes may arrive as numbers, as they do through cat_features.
        any_scalar = feature.kind in ("categorical", "text")
        needed[feature.name] = _ROLE_KINDS["id_column"] if any_scalar else (feature.kind,)
        # pandas fills an empty column with NaN. Any other number is refused on reading.
        if feature.kind == "embedding" and pa.types.is_floating(types.get(feature.name, pa.null())):
            needed[feature.name] = ("numeric",)
    problems = _duplicate_problems([name for name in schema.names if name in needed], " in the eval set")
    for name, kinds in needed.items():
        if name not in types:
            problems.append(Problem(f"The eval set has no column {name!r}.", column=name))
        elif kind_of(types[name]) not in kinds and not pa.types.is_null(types[name]):
            message = f"Column {name!r} of the eval set holds {types[name]}, but must be {' or '.join(kinds)}."
            problems.append(Problem(message, column=name))
    if problems:
        raise InvalidInput(*problems)


def _kind_problems(
    types: dict[str, pa.DataType], categorical: set[str], text: set[str], vectors: set[str]
) -> Iterator[Problem]:
    for name in sorted(categorical & text | categorical & vectors | text & vectors):
        message = f"Column {name!r} may be in only one of cat_features, text_features and embedding_features."
        yield option_problem("text_features" if name in text else "embedding_features", message)
    for option, names, kinds, needed in (
        ("cat_features", categorical, (*_ROLE_KINDS["id_column"], None), "single values"),
        ("text_features", text, ("categorical",), "text"),
        ("embedding_features", vectors, ("embedding",), "lists of numbers"),
    ):
        for name in sorted(names):
            if kind_of(types[name]) not in kinds and not pa.types.is_null(types[name]):
                yield option_problem(option, f"{option} names {name!r}, which holds {types[name]}, not {needed}.")


def _duplicate_problems(names: Sequence[str], where: str = "") -> list[Problem]:
    return [
        Problem(f"{count} columns{where} are named {name!r}. Give each its own name.", column=name)
        for name, count in Counter(names).items()
        if count > 1
    ]


def _role_problems(types: dict[str, pa.DataType], roles: Roles) -> Iterator[Problem]:
    first_roles: dict[str, str] = {}
    for role, name in roles.columns():
        if name not in types:
            yield Problem(f"There is no column {name!r} to be the {role}.{suggest(name, types)}", field=role)
        elif kind_of(types[name]) not in _ROLE_KINDS[role]:
            kinds = " or ".join(_ROLE_KINDS[role])
            yield Problem(f"The {role} must be {kinds}, but {name!r} holds {types[name]}.", field=role, column=name)
        elif role == "target" and name in first_roles:
            yield Problem(f"Column {name!r} is listed twice among the targets.", field=role, column=name)
        elif first_roles.setdefault(name, role) != role and (first_roles[name], role) not in _SHARED:
            message = f"Column {name!r} cannot be both the {first_roles[name]} and the {role}."
            yield Problem(message, field=role, column=name)


def _named(
    option: str, references: Sequence[str | int], features: Sequence[str], allowed: set[str], problems: list[Problem]
) -> set[str]:
    """The columns that an option names. A reference that names none is added to `problems`."""
    names = set()
    for reference in references:
        if isinstance(reference, str) and reference in allowed:
            names.add(reference)
        elif isinstance(reference, str):
            message = f"{option} names {reference!r}, which is not a feature.{suggest(reference, features)}"
            problems.append(option_problem(option, message))
        elif reference < len(features):
            names.add(features[reference])
        else:
            message = f"{option} has the index {reference}, but there are {len(features)} features, counted from 0."
            problems.append(option_problem(option, message))
    return names
