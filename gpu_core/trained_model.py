"""The public `Model`, which adds predict, explain and save to an `Ensemble`, and `load_model`."""

import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from os import PathLike
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.errors import DataWarning, InvalidInput, Problem
from gpu_core.explain.importance import prediction_change
from gpu_core.explain.shap import Explainer, Explanation
from gpu_core.exports.formats import EXPORTS
from gpu_core.model.drift import DriftCheck
from gpu_core.model.ensemble import Ensemble
from gpu_core.model.file import fingerprint_of, read_model, write_model
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.model.scorer import Inputs
from gpu_core.tables.formats.frames import is_single_value

T = TypeVar("T")
ReadFields = Mapping[str, object] | None  # read options, by name

_BATCH_ROWS = 1 << 20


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

    def save(self, path: str | PathLike[str], format: Literal["native", "catboost", "onnx"] = "native") -> None:
        """Write the native file, which `load_model` reads, or an export for CatBoost or an ONNX runtime."""
        if format == "native":
            vars(self)["fingerprint"] = write_model(self, path)  # where `cached_property` keeps it
        elif format in EXPORTS:
            EXPORTS[format].write(self, path)
        else:
            message = f"There is no format {format!r}. Choose from native, {', '.join(EXPORTS)}."
            raise InvalidInput(Problem(message, field="format"))

    def predict(self, table: object, *, read_options: ReadFields = None) -> NDArray[Any]:
        """Each row's likeliest label, or its value on the target's scale: [rows], or [rows, `output_names`]."""
        return self.outputs(np.concatenate(self._map_batches(self.score, table, read_options)))[0]

    def predict_proba(self, table: object, *, read_options: ReadFields = None) -> NDArray[np.float64]:
        """Probabilities, [rows, classes]. CrossEntropy's are those of 0 and 1, MultiLogloss's each target's of 1."""
        link = PROBABILITY_LINKS.get(self.output)
        if link is None:
            raise InvalidInput(Problem(f"A model trained with {self.loss} has no probabilities; use predict."))
        return link(np.concatenate(self._map_batches(self.score, table, read_options)))

    def predict_raw(self, table: object, *, read_options: ReadFields = None) -> NDArray[np.float64]:
        """Scores before the link, [rows] or with several outputs [rows, outputs]."""
        return np.concatenate(self._map_batches(self.score, table, read_options))

    def explain(self, table: object, *, read_options: ReadFields = None) -> Explanation:
        """What each input column adds to each row's raw score: exact SHAP values."""
        first, *others = self._map_batches(self.explainer.explain, table, read_options)
        if not others:
            return first
        return replace(first, contributions=np.concatenate([each.contributions for each in (first, *others)]))

    def importance(self) -> dict[str, float]:
        """How much each feature moves the scores, in percent, largest first. All are 0 if the model is a constant."""
        return prediction_change(self)

    def _map_batches(self, compute: Callable[[Inputs], T], data: object, read_options: ReadFields) -> list[T]:
        """Read the data and call `compute` on each batch. Issue the reader's warnings and those of drift."""
        results, drift, messages = [], DriftCheck(self), list[str]()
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


def load_model(path: str | PathLike[str]) -> Model:
    """Read a file that `Model.save` wrote. Any other, or a damaged one, raises `InvalidInput`."""
    return Model(**vars(read_model(path)))
