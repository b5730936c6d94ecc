"""A trained model: its inputs, its stages of trees, and what its scores mean."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.errors import DataWarning, InvalidInput, Problem
from gpu_core.explain.importance import prediction_change
from gpu_core.explain.shap import Explainer, Explanation
from gpu_core.features.profiles import ColumnProfile
from gpu_core.features.space import FeatureSpace
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.drift import DriftCheck
from gpu_core.model.file import fingerprint_of, write_model
from gpu_core.model.inputs import InputReader, Inputs
from gpu_core.model.links import PROBABILITY_LINKS, predicted_values
from gpu_core.model.scorer import Scorer
from gpu_core.model.trees import Tensor, Tree
from gpu_core.objectives.descriptions import parameters_in
from gpu_core.objectives.labels import Label, Labels, label_text
from gpu_core.objectives.loss import Output
from gpu_core.tables.rows import InputColumn, Rows
from gpu_core.tables.spellings import Spellings

T = TypeVar("T")
ReadFields = Mapping[str, object] | None  # read options, by name

_BATCH_ROWS = 1 << 20

_CELLS_AT_ONCE = 1 << 23
_FEWEST_ROWS = 4096


@dataclass(frozen=True, eq=False)
class Stage:
    """The trees of one training run, with the features and statistics that they were grown on."""

    space: FeatureSpace
    trees: Sequence[Tree]
    ctr_tables: Mapping[Tensor, CtrTable]
    bias: NDArray[np.float64]  # [dimensions]

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.space, self.trees, self.ctr_tables)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """Scores a file, a frame, an Arrow table, an array, a dict of columns or a list of dicts, as the service would.

    Columns match by name, and others are ignored. Any number of threads may predict with one model at once.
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
        """What each entry is of, where a row's prediction has several."""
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

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of what the model computes, whenever, wherever and with whatever options it was trained."""
        return fingerprint_of(self)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self)

    @cached_property
    def reader(self) -> InputReader:
        return InputReader(self)

    def save(self, path: str | PathLike[str], format: Literal["native", "catboost", "onnx"] = "native") -> None:
        """Write the native file, which `load_model` reads, or an export for CatBoost or an ONNX runtime."""
        from gpu_core.exports.formats import EXPORTS  # They import this module.

        if format == "native":
            write_model(self, path)
        elif format in EXPORTS:
            EXPORTS[format].write(self, path)
        else:
            message = f"There is no format {format!r}. Choose from native, {', '.join(EXPORTS)}."
            raise InvalidInput(Problem(message, field="format"))

    def predict(self, table: object, *, read_options: ReadFields = None) -> NDArray[Any]:
        """Each row's likeliest label, or its value on the target's scale: [rows], or [rows, `output_names`]."""
        return self.outputs(np.concatenate(self._in_batches(self.score, table, read_options)))[0]

    def predict_proba(self, table: object, *, read_options: ReadFields = None) -> NDArray[np.float64]:
        """Probabilities, [rows, classes]. CrossEntropy's are those of 0 and 1, MultiLogloss's each target's of 1."""
        link = PROBABILITY_LINKS.get(self.output)
        if link is None:
            raise InvalidInput(Problem(f"A model trained with {self.loss} has no probabilities; use predict."))
        return link(np.concatenate(self._in_batches(self.score, table, read_options)))

    def predict_raw(self, table: object, *, read_options: ReadFields = None) -> NDArray[np.float64]:
        """Scores before the link, [rows] or with several outputs [rows, outputs]."""
        return np.concatenate(self._in_batches(self.score, table, read_options))

    def explain(self, table: object, *, read_options: ReadFields = None) -> Explanation:
        """What each input column adds to each row's raw score: exact SHAP values."""
        first, *others = self._in_batches(self.explainer.explain, table, read_options)
        if not others:
            return first
        return replace(first, contributions=np.concatenate([each.contributions for each in (first, *others)]))

    def score(self, inputs: Inputs) -> NDArray[np.float64]:
        """The raw scores of rows that `reader` has read. Terms are added in the order in which training added them."""
        scores = np.zeros((inputs.row_count, self.dimensions))
        for dimension, name in enumerate(self.baseline):
            scores[:, dimension] = inputs.numbers[name]
        for stage in self.stages:
            scores += stage.bias
            stage.scorer.add_scores(inputs, scores)
        return scores[:, 0] if scores.shape[1] == 1 else scores

    def _in_batches(self, answer: Callable[[Inputs], T], data: object, read_options: ReadFields) -> list[T]:
        """Read the data and answer for each batch of it. The reader's warnings and those of drift are issued."""
        answers, drift, messages = [], DriftCheck(self), list[str]()
        with self.reader.open(data, read_options) as table:
            for _, inputs in self.reader.batches(table, _BATCH_ROWS, messages):
                answers.append(answer(inputs))
                drift.add(inputs)
        for message in messages + drift.warnings():
            warnings.warn(message, DataWarning, stacklevel=3)
        return answers

    def importance(self) -> dict[str, float]:
        """How much each feature moves the scores, in percent, largest first. All are 0 if the model is a constant."""
        return prediction_change(self)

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
        # NumPy would cut text at a NUL, and turn integers that share no integer type into floats.
        labels = np.array(self.classes)
        if labels.dtype.kind == "U" or labels.tolist() != list(self.classes):
            labels = np.array(self.classes, object)
        return labels[raw.argmax(axis=1) if raw.ndim == 2 else (raw > 0).astype(np.intp)], probabilities


def score_rows(model: Model, rows: Rows) -> NDArray[np.float64]:
    """Raw scores, a block at a time. Blocks follow the table's order, so that each reads little of it."""
    names = (*model.features, *model.baseline)
    cells = len(names) + sum(column.length for column in model.columns)
    order, size = np.argsort(rows.numbers(), kind="stable"), max(_FEWEST_ROWS, _CELLS_AT_ONCE // max(1, cells))
    scores = np.empty((len(rows), model.dimensions) if model.dimensions > 1 else len(rows))
    for start in range(0, len(order), size):
        block = rows.take(positions := order[start : start + size])
        scores[positions] = model.score(model.reader.read(block))
    return scores
