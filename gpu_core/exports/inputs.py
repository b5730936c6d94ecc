"""The input that an exported model expects, and how to make it from the columns that the model was trained on."""

from collections.abc import Collection, Iterable, Sequence
from operator import not_
from typing import Any, Literal

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import BaseModel, ConfigDict, Field

from gpu_core.errors import InvalidInput, Problem
from gpu_core.features.crosses import Cross, Operand
from gpu_core.features.dates import DatePart
from gpu_core.features.space import LARGEST_VALUE, NumericFeature
from gpu_core.model.ensemble import Ensemble
from gpu_core.model.file_writer import fingerprint_of
from gpu_core.model.trees import kept_numeric, used_splits
from gpu_core.objectives.labels import Label
from gpu_core.tables.rows import ESTIMATED_KINDS

_ONNX_OUTPUTS = ("raw", "prediction", "probabilities")

_CATEGORY_DESCRIPTION = (
    "as text without surrounding white space. A missing value is the empty string, a whole number has no decimal "
    "point, and a boolean is true or false."
)
_HASH_DESCRIPTION = "as CatBoost's hash: the low 32 bits, signed, of CityHash64 (version 1.0) of its exact UTF-8 text."
_SECONDS = "the seconds since 1970-01-01T00:00:00Z"
_PART_DESCRIPTIONS: dict[DatePart, str] = {
    "day": "the day of the month (from 1)",
    "day_of_year": "the day of the year (from 1)",
    "elapsed": _SECONDS,
    "hour": "the hour with its fraction (13:30 is 13.5)",
    "month": "the month (from 1)",
    "weekday": "the day of the week (Monday is 0)",
    "year": "the year",
}
_CATBOOST_OUTPUT_NOTES = {
    "log_value": "Raw scores are logarithms. Use CatBoostRegressor, or prediction_type Exponent, to predict values.",
    "normal": "CatBoostRegressor gives the mean and the variance. The standard deviation is its square root.",
    "quantiles": "CatBoost leaves quantiles that cross as they are. Sort each row's to get this model's predictions.",
}

_LABEL_DTYPES: dict[type, DTypeLike] = {str: np.object_, int: np.int64, float: np.float64, bool: np.bool_}


class ExpectedColumn(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = Field(description="Its name in the exported file.")
    type: Literal["float32", "float64", "int64", "string"]
    source: str = Field(description="The model's column that it is made from.")
    part: DatePart | None = Field(default=None, description="The number to take from a date, in UTC.")
    cross: Cross | None = Field(
        default=None, exclude_if=not_, description="If present, the number to compute from `source` and another column."
    )
    offset: float = Field(default=0.0, description="To be subtracted in float64, before rounding to `type`.")
    description: str


class ExpectedInput(BaseModel):
    model_config = ConfigDict(frozen=True)

    columns: list[ExpectedColumn] = Field(description="In the order in which the exported model takes them.")
    baseline: list[str] = Field(description="The model's columns that raw scores start from, one for each output.")
    notes: list[str]


def catboost_features(model: Ensemble, order: Sequence[str] = ()) -> list[NumericFeature | str]:
    """What each CatBoost column holds: a numeric feature, which stages may share, or a categorical column.

    They follow any `order` of the model's columns, and the crosses come last.
    """
    _refuse_estimators(model, "CatBoost's format")
    by_column: dict[str, dict[NumericFeature | str, None]] = {name: {} for name in (*order, *model.features)}
    crosses: dict[NumericFeature | str, None] = {}
    for numeric in _numeric_features(model):
        (crosses if numeric.cross else by_column[numeric.column])[numeric] = None
    for stage in model.stages:
        for categorical in stage.space.categorical:
            by_column[categorical.column][categorical.column] = None
    return [feature for features in (*by_column.values(), crosses) for feature in features]


def catboost_input(model: Ensemble, order: Sequence[str] = ()) -> ExpectedInput:
    """The columns that a CatBoost export expects.

    CatBoost derives no features, so each date part, cross, offset and side for missing values takes a column.
    """
    columns: dict[str, ExpectedColumn] = {}
    for feature in catboost_features(model, order):
        column = _category_column(feature) if isinstance(feature, str) else _derived_column(feature)
        # A derived column may not take the name of another of the model's columns.
        name = _free_name(column.name, {*columns, *model.features} - ({column.source} - columns.keys()))
        columns[name] = column.model_copy(update={"name": name})
    notes = [
        "Pass the columns in this order.",
        f"Clip numbers to between {-LARGEST_VALUE!r} and {LARGEST_VALUE!r}: CatBoost takes an infinity for missing.",
    ]
    if hashed := _hashed_columns(model):
        notes.append(f"In {', '.join(map(repr, hashed))}, pass each category exactly as the imported model took it.")
    if model.baseline:
        notes.append("Add the baseline columns to the raw scores, or pass them as the Pool's float32 baseline.")
    if model.output in _CATBOOST_OUTPUT_NOTES:
        notes.append(_CATBOOST_OUTPUT_NOTES[model.output])
    if model.classes and model.classes[0] is True:
        notes.append("The classes true and false are written as 1 and 0, since false is the positive one.")
    notes += _reading_notes(model)
    return ExpectedInput(columns=list(columns.values()), baseline=list(model.baseline), notes=notes)


def onnx_input(model: Ensemble) -> ExpectedInput:
    """The columns that an ONNX export expects.

    The graph derives its own features, from float64 where float32 would lose what the model sees.
    """
    _refuse_estimators(model, "ONNX")
    precise = {name for each in _numeric_features(model) if each.offset or each.cross for name in each.columns}
    precise.update(model.baseline)
    kinds = dict.fromkeys(model.baseline, "numeric") | {column.name: column.kind for column in model.columns}
    columns: dict[str, ExpectedColumn] = {}
    only_hashed = set(_hashed_columns(model)) - model.reader.matchers.keys()
    for source in dict.fromkeys((*model.features, *model.baseline)):
        if source in only_hashed:
            continue
        if kinds[source] == "categorical":
            column = _category_column(source)
        elif kinds[source] == "datetime":
            description = f"Column {source!r} as {_SECONDS}. A missing value is NaN."
            column = ExpectedColumn(name=source, type="float64", source=source, part="elapsed", description=description)
        else:
            rule = "It is a baseline, and may not be missing" if source in model.baseline else "A missing value is NaN"
            column = ExpectedColumn(
                name=source,
                type="float64" if source in precise else "float32",
                source=source,
                description=f"Column {source!r}. {rule}.",
            )
        # A graph's inputs and outputs share their names, and none may be empty.
        name = _free_name(source, {"", *_ONNX_OUTPUTS, *columns, *(kinds.keys() - {source})})
        columns[name] = column.model_copy(update={"name": name})
    # ONNX cannot hash text, and an imported model has only hashes.
    for source in _hashed_columns(model):
        name = _free_name(f"{source}.hash", {*columns, *kinds})
        description = f"Column {source!r} {_HASH_DESCRIPTION}"
        columns[name] = ExpectedColumn(name=name, type="int64", source=source, description=description)
    notes = ["Feed every input, each as a tensor of shape [rows, 1].", *_reading_notes(model)]
    return ExpectedInput(columns=list(columns.values()), baseline=list(model.baseline), notes=notes)


def file_metadata(model: Ensemble, expected: ExpectedInput) -> dict[str, str]:
    """What every export records about itself: its expected input, and the model's fingerprint."""
    return {"boostyard_input": expected.model_dump_json(), "boostyard_fingerprint": fingerprint_of(model)}


def label_array(classes: tuple[Label, ...]) -> NDArray[Any]:
    """The class labels as an array of one type. Refuses labels that have no such type."""
    for label in classes:
        if type(label) is not type(classes[0]) or (isinstance(label, int) and not -(2**63) <= label < 2**63):
            message = f"An export needs classes of one type, and integers within int64, so it cannot hold {label!r}."
            raise InvalidInput(Problem(f"{message} Train on the labels as text."))
    return np.array(classes, _LABEL_DTYPES[type(classes[0])])


def _hashed_columns(model: Ensemble) -> list[str]:
    return list(dict.fromkeys(name for stage in model.stages for name in stage.scorer.hashed))


def _numeric_features(model: Ensemble) -> list[NumericFeature]:
    return [each for stage in model.stages for each in kept_numeric(stage.space, used_splits(stage.trees)).values()]


def _reading_notes(model: Ensemble) -> list[str]:
    """The steps that Boostyard's reader takes for this model, and that an export leaves to its caller."""
    spellings, kinds, notes = model.spellings, model.reader.types, []

    def note(columns: Iterable[str], step: str) -> None:
        if names := [name for name in columns if name in kinds]:
            notes.append(f"In {', '.join(map(repr, names))}, {step}")

    if spellings.missing_values:
        words = ", ".join(map(repr, spellings.missing_values))
        notes.append(f"In every column, first make these values missing, a number however it is written: {words}.")
    for name, markers in model.reader.learned_markers.items():
        note([name], f"though, keep {', '.join(map(repr, markers))}, which the model learned as a value.")
    commas = [name for name, mark in spellings.decimal_marks.items() if mark == ","]
    note(commas, "the training file had a decimal comma: 1.234,5 is 1234.5.")
    for order, words in (("DMY", "day"), ("MDY", "month"), ("YMD", "year")):
        ordered = [name for name, own in spellings.date_orders.items() if own == order]
        note(ordered, f"the training file's dates had the {words} first.")
    for name, year in spellings.first_years.items():
        note([name], f"a year of two digits is from {year} to {year + 99}.")
    note([name for name in spellings.yes_no_columns if kinds.get(name) == "numeric"], "pass 1 for yes and 0 for no.")
    if "categorical" in kinds.values():
        notes.append(
            "In a category, compose accents (Unicode NFC), make no-break spaces plain, and spell each value as in "
            "training. An export takes another letter case for an unseen value."
        )
    return notes


def _refuse_estimators(model: Ensemble, format: str) -> None:
    problems = [
        Problem(
            f"{format} cannot carry the estimators that compute features from the {column.kind} column "
            f"{column.name!r}. Use the native format, or train with that column in ignored_features.",
            field="format",
            column=column.name,
        )
        for column in model.columns
        if column.kind in ESTIMATED_KINDS
    ]
    if problems:
        raise InvalidInput(*problems)


def _category_column(source: str) -> ExpectedColumn:
    return ExpectedColumn(
        name=source, type="string", source=source, description=f"Column {source!r} {_CATEGORY_DESCRIPTION}"
    )


def _derived_column(feature: NumericFeature) -> ExpectedColumn:
    name, value = feature.column, f"Column {feature.column!r}"
    if feature.part:
        name, value = f"{name}.{feature.part}", f"From column {name!r} in UTC, {_PART_DESCRIPTIONS[feature.part]}"
    if cross := feature.cross:
        name = cross.operation.join(_operand_text(each, each.column) for each in cross.operands)
        formula = f" {cross.operation} ".join(_operand_text(each, repr(each.column)) for each in cross.operands)
        value = f"From two columns, {formula} in float64"
        if cross.operation == "/":
            value += ", where a zero divisor counts as +0.0"
    if feature.offset:
        # With the offset in its name, code written for another model's offset fails and does not score wrongly.
        name, value = f"{name}{-feature.offset:+}", f"{value}, minus {feature.offset!r} in float64"
    return ExpectedColumn(
        name=name,
        type="float32",
        source=feature.column,
        part=feature.part,
        cross=feature.cross,
        offset=feature.offset,
        description=f"{value}. A missing value is NaN.",
    )


def _operand_text(operand: Operand, column: str) -> str:
    return column if operand.is_plain else f"({column}{-operand.mean:+})/{operand.deviation!r}"


def _free_name(name: str, taken: Collection[str]) -> str:
    while name in taken:
        name += "_"
    return name
