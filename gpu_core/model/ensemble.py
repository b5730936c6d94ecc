"""`Ensemble`, a trained model as data, and `InputReader`, which reads new rows the way that its training table was."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.exact import exact_log
from gpu_core.features.categories import CategoryColumn, LevelMatcher
from gpu_core.features.estimator import read_estimator_input
from gpu_core.features.profiles import ColumnProfile
from gpu_core.features.raw_values import read_categories, read_numbers, read_seconds
from gpu_core.features.space import FeatureSpace
from gpu_core.model.calibration import NO_CALIBRATION, Calibration
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.links import PROBABILITY_LINKS, predicted_values
from gpu_core.model.plain_rows import PlainRowReader
from gpu_core.model.scorer import Inputs, Scorer
from gpu_core.model.trees import Tensor, Tree
from gpu_core.objectives.descriptions import parameters_in
from gpu_core.objectives.labels import Label, Labels, label_text
from gpu_core.objectives.loss import Output
from gpu_core.tables.columns.dates import first_year_for
from gpu_core.tables.columns.words import marker_value, without_words
from gpu_core.tables.conversion import Conversion
from gpu_core.tables.formats.frames import is_records
from gpu_core.tables.matching import match_names
from gpu_core.tables.reading import open_data
from gpu_core.tables.rows import ESTIMATED_KINDS, InputColumn, Rows
from gpu_core.tables.spellings import Spellings
from gpu_core.tables.table import OpenTable, renumbering_rows

# `score_rows` reads blocks of about this many cells, but of no fewer rows than this.
_CELLS_AT_ONCE = 1 << 23
_FEWEST_ROWS = 4096

UNNAMED_TARGET = ""  # A CatBoost file does not name its target, and its import need not.

_SECONDS_PER_YEAR = 365.2425 * 86_400


@dataclass(frozen=True, eq=False)
class Stage:
    """The trees of one training run, with the features and CTR tables that they were grown on.

    An ensemble has one stage, or several if training was continued or runs were averaged.
    """

    space: FeatureSpace
    trees: Sequence[Tree]
    ctr_tables: Mapping[Tensor, CtrTable]
    bias: NDArray[np.float64]  # [dimensions]
    bias_is_last: bool = False  # CatBoost adds it after the leaves, which rounds otherwise.

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.space, self.trees, self.ctr_tables)


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """A trained model as data: stages of trees, and all that the model file stores beside them.

    It computes raw scores from `Inputs`. The public `gpu_core.Model` adds predict, explain and save. To store a new
    field, declare it here and under the same name in `file.Header`.
    """

    stages: Sequence[Stage]
    columns: tuple[InputColumn, ...]
    loss: str
    output: Output  # what the raw scores stand for; with it, a model predicts without its loss's plug-in
    labels: Labels | None
    target: str | tuple[str, ...]
    baseline: tuple[str, ...]  # the columns that scores start from, one for each dimension, or none
    params: dict[str, Any]
    history: dict[str, Any]
    metrics: dict[str, Any]
    profile: Mapping[str, ColumnProfile] = field(default_factory=dict)  # by feature, for drift warnings
    spellings: Spellings = field(default_factory=Spellings)
    group_id: str | None = None  # the column that grouped its rows, which only metrics need
    group_weight: str | None = None  # likewise, the column that weighed those groups
    column_order: tuple[str, ...] = ()  # the training table's columns but for those with a role, as an array has them
    calibration: Calibration = NO_CALIBRATION

    def __repr__(self) -> str:
        return f"<Model of {self.target!r}: {self.loss}, {self.tree_count} trees, {len(self.columns)} features>"

    @property
    def tree_count(self) -> int:
        return sum(len(stage.trees) for stage in self.stages)

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def targets(self) -> tuple[str, ...]:
        return (self.target,) if isinstance(self.target, str) else self.target

    @property
    def dimensions(self) -> int:
        """The number of raw scores that a row has."""
        return len(self.stages[0].bias)

    @cached_property
    def quantiles(self) -> tuple[float, ...]:
        """The share of targets that should lie below each output, if the outputs are quantiles."""
        return tuple(map(float, parameters_in(self.loss)["alpha"].split(","))) if self.output == "quantiles" else ()

    @property
    def output_names(self) -> tuple[str, ...] | None:
        """The name of each entry of a row's prediction, or None unless it has several."""
        match self.output:
            case "values" | "multilabel":
                return self.targets
            case "quantiles":
                return tuple(map(label_text, self.quantiles))
            case "normal":
                return "mean", "std"
        return None

    @property
    def classes(self) -> tuple[Label, ...] | None:
        return None if self.labels is None else self.labels.classes

    @property
    def positive_label(self) -> Label | None:
        """The class that a high score stands for, if there are two."""
        return self.classes[1] if self.classes and len(self.classes) == 2 else None

    @property
    def threshold(self) -> float | None:
        """The probability above which a row gets the positive label, if the model has one of its own."""
        return self.calibration.threshold

    @cached_property
    def raw_threshold(self) -> float:
        """The raw score above which a row gets the positive label."""
        return 0.0 if self.threshold is None else exact_log(self.threshold / (1 - self.threshold))

    @cached_property
    def reader(self) -> "InputReader":
        return InputReader(self)

    def score(self, inputs: Inputs) -> NDArray[np.float64]:
        """The raw scores of rows that `reader` has read. Terms are added in the order in which training added them."""
        scores = np.zeros((inputs.row_count, self.dimensions))
        for dimension, name in enumerate(self.baseline):
            scores[:, dimension] = inputs.numbers[name]
        for stage in self.stages:
            if not stage.bias_is_last:
                scores += stage.bias
            stage.scorer.add_scores(inputs, scores)
            if stage.bias_is_last:
                scores += stage.bias
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def outputs(self, raw: NDArray[np.float64]) -> tuple[NDArray[Any], NDArray[np.float64] | None]:
        """The predictions that raw scores stand for, and the probabilities of the classes if there are any."""
        link = PROBABILITY_LINKS.get(self.output)
        if link is None:
            return predicted_values(self.output, raw, self.quantiles), None
        probabilities = link(raw)
        if self.output == "multilabel":
            return (raw > 0).astype(np.int64), probabilities
        if self.classes is None:
            return probabilities[:, 1], None
        return self._label_array[self.predicted_classes(raw)], probabilities

    def predicted_classes(self, raw: NDArray[np.float64]) -> NDArray[np.intp]:
        """Each row's class by number: the first of the likeliest, or with one score 1 above the threshold."""
        return np.asarray(raw.argmax(axis=1) if raw.ndim == 2 else raw > self.raw_threshold, np.intp)

    @cached_property
    def _label_array(self) -> NDArray[Any]:
        # NumPy would cut text at a NUL, and turn integers that share no integer type into floats.
        labels = np.array(self.classes)
        is_kept = labels.dtype.kind != "U" and tuple(labels.tolist()) == self.classes
        return labels if is_kept else np.array(self.classes, object)


def score_rows(model: Ensemble, rows: Rows) -> NDArray[np.float64]:
    """The raw scores of `rows`, read a block at a time. Blocks follow the table's order, so each reads little of it."""
    names = (*model.features, *model.baseline)
    cells = len(names) + sum(column.length for column in model.columns)
    order, size = np.argsort(rows.numbers(), kind="stable"), max(_FEWEST_ROWS, _CELLS_AT_ONCE // max(1, cells))
    scores = np.empty((len(rows), model.dimensions) if model.dimensions > 1 else len(rows))
    for start in range(0, len(order), size):
        block = rows.take(positions := order[start : start + size])
        scores[positions] = model.score(model.reader.read(block))
    return scores


class InputReader:
    """Turns rows into an ensemble's `Inputs`, with the types and spellings of its training table.

    Every column is checked, used by a tree or not, so that what a model accepts does not change on retraining.
    """

    def __init__(self, model: Ensemble) -> None:
        self._model = model
        self._columns = (*model.columns, *(InputColumn(name, "numeric") for name in model.baseline))
        self.types = {column.name: column.kind for column in self._columns}
        spellings = model.spellings
        self._spellings = spellings.model_copy(update={"first_years": _first_years(model) | spellings.first_years})
        self.learned_markers = _learned_markers(model)
        # A file has no levels of a column that no tree reads, and such a column cannot move a score.
        self.matchers = {
            name: LevelMatcher(known, spellings.of(name))
            for name in model.features
            if (known := [stage.scorer.levels[name] for stage in model.stages if name in stage.scorer.levels])
        }
        self.hashed = {name: levels for stage in model.stages for name, levels in stage.scorer.hashed.items()}

    @cached_property
    def plain(self) -> PlainRowReader:
        """A far quicker reader, for a few dicts of plain values and no read options."""
        markers = self._spellings.missing_values
        return PlainRowReader(self._columns, self._model.baseline, self.matchers, markers, self.hashed)

    @contextmanager
    def open(self, data: object, read_options: Mapping[str, object] | None = None) -> Iterator[OpenTable]:
        """Open a file, or a table in memory, for `batches`."""
        data = self._with_column_names(data)
        with open_data(data, read_options, self.types, to_score=True, untrimmed=self.hashed) as table:
            yield table

    def batches(self, table: OpenTable, size: int, warnings: list[str]) -> Iterator[tuple[pa.Table, Inputs]]:
        """Yield up to `size` rows at a time, as they came and as inputs. At the end, add the reader's `warnings`."""
        conversion, start = Conversion(table, self.types, self._spellings, self.learned_markers), 0
        for rows, typed in conversion.batches(size):
            with renumbering_rows(start.__add__):
                inputs = self._inputs(Rows(typed), table.used.decimal_mark or table.used.date_order)
            yield rows, inputs
            start += len(rows)
        warnings += conversion.warnings()

    def read(self, rows: Rows) -> Inputs:
        """The inputs of some rows of a table, all at once."""
        names = match_names(self.types, rows.table.schema.names).values()
        table = OpenTable.of(pa.table({name: rows.column(name) for name in names}))
        with renumbering_rows(lambda place: rows.numbers()[place]):
            [(_, inputs)] = self.batches(table, max(len(rows), 1), [])
        return inputs

    def _with_column_names(self, data: object) -> object:
        """Name the columns of an array: they are the training table's, in order, without targets and other roles."""
        if not isinstance(data, np.ndarray | list | tuple) or is_records(data):
            return data
        array, order = (
            np.asarray(data) if isinstance(data, np.ndarray) else np.array(data, object),
            self._model.column_order,
        )
        if array.ndim != 2 or (array.shape[1] != len(order) and all(map(str.isdecimal, self.types))):
            return data  # Its columns are named by their index.
        if array.shape[1] != len(order):
            wanted = f"has {len(order)}" if order else "does not know their order"
            raise InvalidInput(Problem(f"The array has {array.shape[1]} columns, but the model {wanted}. Name them."))
        return dict(zip(order, array.T, strict=True))

    def _inputs(self, rows: Rows, spelling: str | None) -> Inputs:
        inputs, problems = Inputs(len(rows), {}, {}), list[Problem]()
        for column in self._columns:
            name = column.name
            try:
                if column.kind == "categorical":
                    inputs.categories[name] = self._categories(rows, name, spelling)
                    if name in self.hashed:
                        inputs.hashes[name] = self.hashed[name].encode(read_categories(rows, name))
                elif column.kind in ESTIMATED_KINDS:
                    inputs.estimator_inputs[name] = read_estimator_input(rows, column)
                else:
                    inputs.numbers[name] = (read_seconds if column.kind == "datetime" else read_numbers)(rows, name)
                if name in self._model.baseline:
                    _require_finite(inputs.numbers[name], name)
            except InvalidInput as error:
                problems += error.problems
        if problems:
            raise InvalidInput(*problems)
        return inputs

    def _categories(self, rows: Rows, name: str, spelling: str | None) -> CategoryColumn:
        values = read_categories(rows, name)
        column, matcher = CategoryColumn.of(values), self.matchers.get(name)
        return matcher.matched(column, "." if pa.types.is_floating(values.type) else spelling) if matcher else column


def _first_years(model: Ensemble) -> dict[str, int]:
    """For each date, the century of two-digit years that holds its training rows."""
    return {
        column.name: first_year_for(*(int(1970 + bound // _SECONDS_PER_YEAR) for bound in profile.bounds))
        for column in model.columns
        if column.kind == "datetime" and (profile := model.profile.get(column.name)) and profile.bounds
    }


def _learned_markers(model: Ensemble) -> dict[str, list[str]]:
    """By column, the missing-value markers that the model learned as ordinary values."""
    if not model.spellings.may_hold_markers:
        return {}
    return {
        column.name: learned
        for column in model.columns
        if (learned := [word for word in model.spellings.missing_values if _learned_as_value(model, column, word)])
    }


def _learned_as_value(model: Ensemble, column: InputColumn, word: str) -> bool:
    """Whether the marker is a level of the column, a bound of it, or inside a range that had no missing value."""
    if (levels := model.stages[-1].scorer.levels.get(column.name)) is not None:
        return bool(without_words(levels.texts.cast(pa.string()), [word]).null_count)
    profile, value = model.profile.get(column.name), marker_value(word.strip(), pa.float64())
    if column.kind != "numeric" or value is None or not (profile and profile.bounds):
        return False
    (low, high), number = profile.bounds, value[0].as_py()
    return number in (low, high) or (not profile.missing and low < number < high)


def _require_finite(numbers: NDArray[np.float64], name: str) -> None:
    finite = np.isfinite(numbers)
    if not finite.all():
        row = int(finite.argmin()) + 1
        raise InvalidInput(Problem(f"Baseline {name!r} needs a finite number in row {row}.", column=name, row=row))
