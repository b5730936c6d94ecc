"""The public `Model`, which adds predict, explain and save to an `Ensemble`, and `load_model`."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.errors import DataWarning, InvalidInput, Problem
from gpu_core.explain.importance import prediction_change
from gpu_core.explain.shap import Explainer, Explanation
from gpu_core.explain.single_trees import staged_scores, with_leaf_weights
from gpu_core.exports.cbm_file import write_cbm
from gpu_core.exports.formats import EXPORTS, encode_catboost, format_for
from gpu_core.imports.catboost_json import is_catboost_file
from gpu_core.imports.catboost_model import import_catboost
from gpu_core.model.calibration import REGRESSIONS, centres_and_guides, reweighted
from gpu_core.model.drift import DriftCheck
from gpu_core.model.ensemble import Ensemble
from gpu_core.model.file_reader import decode_model, read_model
from gpu_core.model.file_writer import encode_model, fingerprint_of, write_model
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.model.scorer import Inputs
from gpu_core.model.value_counts import ValueCounter
from gpu_core.objectives.labels import weighs_classes
from gpu_core.tables.formats.frames import is_single_value

T = TypeVar("T")
ReadFields = Mapping[str, object] | None  # read options, by name

CLASS_WEIGHT_WARNING = (
    "Class weights raise the probabilities of the heavier classes above their true rates. "
    "Predict with `corrected` for probabilities that undo the weights."
)

_BATCH_ROWS = 1 << 20
_COVERAGE_TOLERANCE = 0.02


class Model(Ensemble):
    """A trained model, which predicts, explains and saves itself.

    It scores a file, a frame, an Arrow table, an array, a dict of columns, a list of dicts or one dict of single
    values, as the service would. Columns match by name, and others are ignored. Any number of threads may predict with
    one model at once.
    """

    @cached_property
    def fingerprint(self) -> str:
        """A SHA-256 of what the model computes, whenever, wherever and with whatever options it was trained."""
        return fingerprint_of(self)

    @cached_property
    def explainer(self) -> Explainer:
        return Explainer(self)

    @cached_property
    def value_counter(self) -> ValueCounter:
        return ValueCounter(self)

    def __getstate__(self) -> dict[str, bytes]:
        """A pickle holds the model's file, so that it outlasts changes to our classes, and skops can store it."""
        return {"file": encode_model(self)}

    def __setstate__(self, state: dict[str, bytes]) -> None:
        vars(self).update(vars(decode_model(state["file"])))

    def save(
        self,
        path: str | PathLike[str],
        format: Literal["native", "catboost", "cbm", "onnx"] | None = None,
        *,
        in_table_order: bool = False,
    ) -> None:
        """Write the native file, or an export for CatBoost or an ONNX runtime.

        The extensions `.json`, `.cbm` and `.onnx` choose an export, and a `format` that contradicts them is refused.
        CatBoost takes columns by position: sorted by name, or with `in_table_order` as the training table had them.
        """
        order = self.column_order if in_table_order else ()
        match format_for(path, format):
            case "native":
                vars(self)["fingerprint"] = write_model(self, path)  # where `cached_property` keeps it
            case "catboost":
                Path(path).write_bytes(encode_catboost(self, order))
            case "cbm":
                write_cbm(encode_catboost(self, order), path)
            case other:
                EXPORTS[other].write(self, path)

    def predict(self, table: object, *, read_options: ReadFields = None) -> NDArray[Any]:
        """Each row's label, or its value on the target's scale: [rows], or [rows, `output_names`]."""
        return self.outputs(np.concatenate(self._map_batches(self.score, table, read_options)))[0]

    def predict_proba(
        self, table: object, *, corrected: bool = False, read_options: ReadFields = None
    ) -> NDArray[np.float64]:
        """Probabilities, [rows, classes]. CrossEntropy's are those of 0 and 1, MultiLogloss's each target's of 1.

        `corrected` undoes any class weights.
        """
        return self.probabilities(np.concatenate(self._map_batches(self.score, table, read_options)), corrected)

    def probabilities(self, raw: NDArray[np.float64], corrected: bool = False) -> NDArray[np.float64]:
        """What `predict_proba` gives for rows with these raw scores."""
        link = PROBABILITY_LINKS.get(self.output)
        if link is None:
            raise InvalidInput(Problem(f"A model trained with {self.loss} has no probabilities; use predict."))
        for message in self.check_probabilities(corrected):
            warnings.warn(message, DataWarning, stacklevel=3)
        return self.corrected(link(raw)) if corrected else link(raw)

    def predict_interval(
        self, table: object, level: float = 0.9, *, read_options: ReadFields = None
    ) -> NDArray[np.float64]:
        """Low and high ends that hold the share `level` of new rows' targets: [rows, 2], or [rows, targets, 2]."""
        raw = np.concatenate(self._map_batches(self.score, table, read_options, self.check_interval(level)))
        return self.intervals(self.outputs(raw)[0], level)

    def predict_raw(self, table: object, *, read_options: ReadFields = None) -> NDArray[np.float64]:
        """Scores before the link, [rows] or with several outputs [rows, outputs]."""
        return np.concatenate(self._map_batches(self.score, table, read_options))

    def staged_predict_raw(self, table: object, ends: Sequence[int], start: int = 0) -> Iterator[NDArray[np.float64]]:
        """The raw scores of the trees from `start` up to each of the ascending `ends`. The table is read once."""
        if not all(0 <= first < end <= self.tree_count for first, end in pairwise([start, *ends])):
            raise InvalidInput(Problem(f"start and ends must ascend from 0 to at most {self.tree_count}, the trees."))
        return staged_scores(self, self._map_batches(lambda inputs: inputs, table, None), start, ends)

    def explain(self, table: object, *, read_options: ReadFields = None) -> Explanation:
        """What each input column adds to each row's raw score: exact SHAP values."""
        first, *others = self._map_batches(self.explainer.explain, table, read_options)
        if not others:
            return first
        return replace(first, contributions=np.concatenate([each.contributions for each in (first, *others)]))

    def importance(self, table: object = None, weight: NDArray[np.float64] | None = None) -> dict[str, float]:
        """How much each feature moves the scores, in percent, largest first. All are 0 if the model is a constant.

        The scores are those of the learn rows, or of a `table`, whose rows may have a `weight`.
        """
        if table is None and weight is None:
            return prediction_change(self)
        batches = self._map_batches(lambda inputs: inputs, table, None)
        return prediction_change(
            replace(self, stages=[with_leaf_weights(each, batches, weight) for each in self.stages])
        )

    def with_threshold(self, threshold: float) -> "Model":
        """A copy that gives the positive label to rows whose probability is above `threshold`."""
        self.require_two_classes()
        if not 0 < threshold < 1:
            raise InvalidInput(Problem(f"A threshold is a probability between 0 and 1, not {threshold}.", "threshold"))
        calibration = self.calibration.model_copy(update={"threshold": float(threshold)})
        return replace(self, calibration=calibration, params=self.params | {"threshold": float(threshold)})

    def require_two_classes(self) -> None:
        """Raise `InvalidInput` unless the model can have a threshold."""
        if self.output != "binary":
            message = f"A threshold needs a loss of two classes, such as Logloss, not {self.loss}."
            raise InvalidInput(Problem(message, "threshold"))

    def check_probabilities(self, corrected: bool) -> list[str]:
        """The warnings that go with its probabilities. Raises `InvalidInput` if it has no `corrected` ones."""
        is_weighted = weighs_classes(self.params)
        if corrected and self.output not in PROBABILITY_LINKS:
            message = f"A model trained with {self.loss} has no probabilities to correct."
            raise InvalidInput(Problem(message, "corrected"))
        if corrected and is_weighted and not self.calibration.class_factors:
            message = "This model is from a version that stored no correction for class weights. Train it again."
            raise InvalidInput(Problem(message, "corrected"))
        return [CLASS_WEIGHT_WARNING] if is_weighted and not corrected else []

    def corrected(self, probabilities: NDArray[np.float64]) -> NDArray[np.float64]:
        """The probabilities of `outputs` with any class weights undone, once `check_probabilities` has passed."""
        factors = self.calibration.class_factors
        return reweighted(probabilities, factors) if factors else probabilities

    def check_interval(self, level: float) -> list[str]:
        """The warnings that go with its intervals at this level. Raises `InvalidInput` if it has none."""
        if refusal := self._why_no_interval(level):
            raise InvalidInput(Problem(refusal, "interval"))
        residuals = self.calibration.residuals[0]
        if (error := residuals.standard_error(level)) <= _COVERAGE_TOLERANCE:
            return []
        return [
            f"The intervals rest on only {residuals.rows:,.0f} validation rows, so the share of new rows that they "
            f"cover may be {200 * error:.0f} points more or less than {100 * level:g}%."
        ]

    def intervals(self, predictions: NDArray[np.float64], level: float) -> NDArray[np.float64]:
        """The intervals around the predictions of `outputs`, once `check_interval` has passed."""
        parts = zip(self.calibration.residuals, centres_and_guides(self.output, predictions), strict=True)
        by_target = [residuals.interval(*part, self.output, level) for residuals, part in parts]
        return np.stack(by_target, axis=1) if len(by_target) > 1 else by_target[0]

    def _why_no_interval(self, level: float) -> str | None:
        if not 0 < level < 1:
            return f"An interval's level is a share between 0 and 1, such as 0.9, not {level}."
        if self.output not in REGRESSIONS:
            return f"Intervals are for regression, and this model was trained with {self.loss}."
        if not self.calibration.residuals:
            return (
                "Intervals come from a model's errors on validation rows, and this one stores none. "
                "Train it again with an eval set or an eval_fraction, or leave iterations and learning_rate unset."
            )
        if not (residuals := self.calibration.residuals[0]).reaches(level):
            highest = math.floor(round(residuals.max_level * 1e6, 3)) / 1e6
            return (
                f"The model's {residuals.rows:,.0f} validation rows are too few for an interval of {level}. "
                f"Ask for at most {highest:g}, or train it with more."
            )
        return None

    def _map_batches(
        self, compute: Callable[[Inputs], T], data: object, read_options: ReadFields, doubts: Sequence[str] = ()
    ) -> list[T]:
        """Read the data and call `compute` on each batch. Issue the `doubts`, the reader's warnings and drift's."""
        results, drift, messages = [], DriftCheck(self), list(doubts)
        for inputs in self._read(data, read_options, messages):
            results.append(compute(inputs))
            drift.add(inputs)
        for message in messages + drift.warnings():
            warnings.warn(message, DataWarning, stacklevel=3)
        return results

    def _read(self, data: object, read_options: ReadFields, messages: list[str]) -> Iterator[Inputs]:
        if isinstance(data, dict) and data and all(map(is_single_value, data.values())):
            data = [data]
        is_short = type(data) is list and len(data) <= _BATCH_ROWS
        if is_short and not read_options and (inputs := self.reader.plain.read(data)):
            yield inputs
            return
        with self.reader.open(data, read_options) as table:
            for _, inputs in self.reader.batches(table, _BATCH_ROWS, messages):
                yield inputs


def load_model(
    path: str | PathLike[str], *, target: str | Sequence[str] | None = None, group_id: str | None = None
) -> Model:
    """Read a file that `Model.save` wrote, or a CatBoost model as JSON or `.cbm`. Its content tells which.

    A CatBoost file does not name its `target` column or a ranker's `group_id`, which metrics need. Any other file, a
    damaged one, or a model that cannot be carried over raises `InvalidInput`.
    """
    if is_catboost_file(Path(path)):
        return Model(**vars(import_catboost(Path(path), target, group_id)))
    model = Model(**vars(read_model(path)))
    names = (target,) if isinstance(target, str) else tuple(target or model.targets)
    if names != model.targets or group_id not in (None, model.group_id):
        message = f"A Boostyard file has its own target, {model.target!r}, and group_id. Give them only for CatBoost's."
        raise InvalidInput(Problem(message, "target"))
    return model
