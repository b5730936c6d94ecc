"""Which columns are features, of which kind, and whether the options that name columns can take effect."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from gpu_core.dataset.roles import Roles
from gpu_core.errors import InvalidInput, Problem
from gpu_core.features.raw_values import read_numbers
from gpu_core.options.ctr_descriptions import read_feature_ctrs
from gpu_core.options.parsing import option_problem, parse_options
from gpu_core.options.per_feature import FeatureReference, read_directions, read_feature_weights, read_quantization
from gpu_core.options.schema import Options
from gpu_core.suggestions import suggest
from gpu_core.tables.rows import ESTIMATED_KINDS, ColumnKind, InputColumn, LazyTable, Rows, Table, kind_of
from gpu_core.trained_model import Model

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
_COMPATIBLE_ROLES = {("time_column", "id_column"), ("time_column", "group_id")}

# Crosses grow with the square of the columns: these make 600 features.
_MOST_CROSSED = 16

V = TypeVar("V")

_KIND_OPTIONS = ("cat_features", "text_features", "embedding_features", "ignored_features")


@dataclass(frozen=True)
class FeatureColumns:
    """The features, and the columns that `cat_features` and `ignored_features` came to. All are sorted by name."""

    columns: tuple[InputColumn, ...]
    categorical: tuple[str, ...]
    ignored: tuple[str, ...]
    own_ctrs: tuple[str, ...]  # `per_feature_ctr`, with each feature by its name
    named_options: dict[str, Any]  # the other per-feature options, likewise


def choose_features(schema: pa.Schema, roles: Roles, options: Options) -> FeatureColumns:
    """Find the features and their kinds. Raises `InvalidInput` if a role or an option names an unsuitable column.

    Every column is a feature unless it is ignored or has a role. The time column is both.
    """
    if problems := _duplicate_problems(schema.names):
        raise InvalidInput(*problems)
    types = dict(zip(schema.names, schema.types, strict=True))
    problems = list(role_column_problems(types, roles))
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
    if options.crossed_columns:  # Otherwise it stays as it was given, unset or empty.
        constrained = named_options["monotone_constraints"] or ()
        named_options["crossed_columns"] = _crossed(options.crossed_columns, features, columns, constrained, problems)
    if not columns and not problems:
        problems.append(Problem("No column is left to learn from, besides those that are ignored or have a role."))
    if problems:
        raise InvalidInput(*problems)
    return FeatureColumns(
        tuple(columns), tuple(sorted(categorical)), tuple(sorted(ignored)), tuple(own_ctrs), named_options
    )


def check_eval_columns(schema: pa.Schema, roles: Roles, features: Sequence[InputColumn]) -> None:
    """Check that an eval set has the features, the target, and any weights, baseline and groups."""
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


def role_column_problems(types: dict[str, pa.DataType], roles: Roles) -> Iterator[Problem]:
    """The roles whose column is absent, of an unsuitable kind, or in another role too."""
    first_roles: dict[str, str] = {}
    for role, name in roles.columns():
        if name not in types:
            yield Problem(f"There is no column {name!r} to be the {role}.{suggest(name, types)}", field=role)
        elif kind_of(types[name]) not in _ROLE_KINDS[role]:
            kinds = " or ".join(_ROLE_KINDS[role])
            yield Problem(f"The {role} must be {kinds}, but {name!r} holds {types[name]}.", field=role, column=name)
        elif role == "target" and name in first_roles:
            yield Problem(f"Column {name!r} is listed twice among the targets.", field=role, column=name)
        elif first_roles.setdefault(name, role) != role and (first_roles[name], role) not in _COMPATIBLE_ROLES:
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


def _crossed(
    references: Sequence[str | int],
    features: Sequence[str],
    columns: Sequence[InputColumn],
    constrained: Collection[str],
    problems: list[Problem],
) -> tuple[str, ...]:
    """The columns that `crossed_columns` names, sorted. Faults are added to `problems`."""
    kinds, faults, before = {column.name: column.kind for column in columns}, [], len(problems)
    names = sorted(_named("crossed_columns", references, features, set(features), problems))
    if len(names) > _MOST_CROSSED:
        faults.append(f"names {len(names)} columns, but at most {_MOST_CROSSED} can be crossed.")
    elif len(names) == 1 and len(problems) == before:
        faults.append(f"names only {names[0]!r}, but a cross needs two columns. Name another, or none.")
    for name in names:
        if kinds.get(name) != "numeric":
            faults.append(f"is for numeric features, but {name!r} is {kinds.get(name, 'ignored')}.")
        elif name in constrained:
            faults.append(f"names {name!r}, whose monotone constraint a cross could break. Leave it out of one option.")
    problems += (option_problem("crossed_columns", f"crossed_columns {fault}") for fault in faults)
    return tuple(names)


def name_feature_options(
    options: Options, positions: Sequence[str], columns: Sequence[InputColumn], problems: list[Problem]
) -> dict[str, Any]:
    """The per-feature options with each feature by its name, less the values that change nothing.

    `positions` lists what an index counts over, which includes ignored columns. Faults are added to `problems`.
    """
    kinds = {column.name: column.kind for column in columns}

    def named(
        option: str, pairs: Sequence[tuple[FeatureReference, V]], neutral: V, allowed: Sequence[str]
    ) -> dict[str, V]:
        found: dict[str, V] = {}
        for reference, value in pairs:
            name = _find(reference, positions)
            if name is None:
                fault = _unknown(reference, positions)
            elif name in found:
                fault = f"names {name!r} twice."
            elif value != neutral and kinds.get(name) not in allowed:
                fault = f"is for {' or '.join(allowed)} features, but {name!r} is {kinds.get(name, 'ignored')}."
            else:
                found[name] = value
                continue
            problems.append(option_problem(option, f"{option} {fault}"))
        return {name: found[name] for name in sorted(found) if found[name] != neutral}

    directions = named("monotone_constraints", read_directions(options.monotone_constraints or ()), 0, ["numeric"])
    any_kind = ["numeric", "categorical", "datetime", *ESTIMATED_KINDS]
    weights = named("feature_weights", read_feature_weights(options.feature_weights or ()), 1.0, any_kind)
    if kinds and all(weights.get(name) == 0 for name in kinds):
        problems.append(option_problem("feature_weights", "feature_weights are all 0, which leaves nothing to split."))
    texts = [(_feature_in(text), text[len(_feature_in(text)) :]) for text in options.per_float_feature_quantization]
    own = named("per_float_feature_quantization", texts, "", ["numeric", "datetime"])
    return {
        "monotone_constraints": directions or None,
        "feature_weights": weights or None,
        "per_float_feature_quantization": tuple(name + parameters for name, parameters in own.items()),
    }


def monotone_problems(
    options: Options, loss: str, dimensions: int, earlier: Mapping[str, Any] | None
) -> Iterator[Problem]:
    """What would keep the monotone constraints from holding.

    `options` have their features by name. `earlier` are the params of a model that training continues from.
    """
    directions = dict(read_directions(options.monotone_constraints or ()))
    if directions and dimensions > 1:
        message = f"monotone_constraints needs one score for each row, but {loss} has {dimensions}."
        yield option_problem("monotone_constraints", message)
    if directions and loss.startswith("PairLogitPairwise"):
        message = f"monotone_constraints cannot hold with {loss}, which solves for all leaves at once. Use PairLogit."
        yield option_problem("monotone_constraints", message)
    for name, direction in directions.items():
        if earlier is not None and earlier.get("monotone_constraints", {}).get(name) != direction:
            message = f"monotone_constraints could not hold for {name!r}: init_model was trained without it."
            yield option_problem("monotone_constraints", message)


def forbidding_nan(options: Options, columns: Sequence[InputColumn]) -> list[InputColumn]:
    """The columns whose `nan_mode` is Forbidden."""
    own = dict(map(read_quantization, options.per_float_feature_quantization))
    columns = [each for each in columns if each.kind not in ESTIMATED_KINDS]
    return [each for each in columns if own.get(each.name, {}).get("nan_mode", options.nan_mode) == "Forbidden"]


def _feature_in(quantization: str) -> str:
    return read_quantization(quantization)[0]


def _find(reference: FeatureReference, positions: Sequence[str]) -> str | None:
    if isinstance(reference, str) and reference in positions:
        return reference
    is_index = str(reference).isdecimal() and len(str(reference)) < 10 and int(reference) < len(positions)
    return positions[int(reference)] if is_index else None


def _unknown(reference: FeatureReference, positions: Sequence[str]) -> str:
    if isinstance(reference, int):
        return f"lists more values than there are features, which is {len(positions)}."
    if reference.isdecimal():
        return f"has the index {reference:.20}, but there are {len(positions)} features, counted from 0."
    return f"names {reference!r}, which is not a feature.{suggest(reference, positions)}"


class ReadTable(NamedTuple):
    """A table, and what the reader found in its columns of strings."""

    table: Table
    texts: Collection[str]
    yes_no: Collection[str]


def with_feature_kinds(
    learn: ReadTable, eval_set: ReadTable | None, roles: Roles, params: Mapping[str, Any], init_model: Model | None
) -> tuple[Table, Table | None, Mapping[str, Any]]:
    """Apply what the reader found: columns of sentences are text features, and yes and no are booleans.

    A column that has a role, that an option names, or that `init_model` reads is left as that makes it. Returns the
    tables as training reads them, and the options with any further `text_features`.
    """
    eval_table = eval_set.table if eval_set else None
    if not (learn.texts or learn.yes_no or (eval_set and eval_set.yes_no)):
        return learn.table, eval_table, params
    try:
        # Only these: other options may suit a column only once it has its kind.
        options = parse_options(params)[0]
        kind_options = Options(**{name: getattr(options, name) for name in _KIND_OPTIONS})
        features = choose_features(learn.table.schema, roles, kind_options)
    except InvalidInput:
        return learn.table, eval_table, params  # Planning refuses them, and names these problems among the others.
    continued = {column.name: column.kind for column in (init_model.columns if init_model else ())}
    free = _unnamed_categories(features) - continued.keys()
    if texts := sorted(free.intersection(learn.texts)):
        params = {**params, "text_features": [*kind_options.text_features, *texts]}
    numeric = {column.name for column in features.columns if column.kind == "numeric"}
    numeric |= {name for name, kind in continued.items() if kind == "numeric"} | free.intersection(learn.yes_no)
    table = _as_numbers(learn, numeric)
    numeric = {
        name for name in numeric & set(table.schema.names) if kind_of(table.schema.field(name).type) == "numeric"
    }
    return table, eval_set and _as_numbers(eval_set, numeric, learn.yes_no), params


def _unnamed_categories(features: FeatureColumns) -> set[str]:
    return {column.name for column in features.columns if column.kind == "categorical"} - set(features.categorical)


def _as_numbers(read: ReadTable, numeric: set[str], also: Collection[str] = ()) -> Table:
    names = numeric & {*read.yes_no, *also}
    return _AsNumbers(read.table, names) if names else read.table


class _AsNumbers(LazyTable):
    """A table with some columns of yes and no read as 1 and 0."""

    def __init__(self, table: Table, names: Collection[str]) -> None:
        self._table, self._names = table, names
        self.num_rows = table.num_rows
        self.schema = pa.schema(
            field.with_type(pa.float64()) if field.name in names else field for field in table.schema
        )

    def column_run(self, name: str, start: int, stop: int) -> pa.ChunkedArray:
        table = self._table
        column = table.column_run(name, start, stop) if isinstance(table, LazyTable) else table.column(name)[start:stop]
        if name not in self._names:
            return column
        return pa.chunked_array([pa.array(read_numbers(Rows(pa.table({name: column})), name), from_pandas=True)])
