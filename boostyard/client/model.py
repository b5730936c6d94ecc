"""A model that the service holds."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import httpx

from boostyard.client.connection import Connection, Request, route
from boostyard.client.errors import BoostyardError, warn
from boostyard.client.files import (
    MEDIA_TYPES,
    FilePath,
    Records,
    carrying,
    csv_line,
    media_type,
    read_fields,
    replacing,
)
from boostyard.client.replies import Dataset, Evaluation, ModelDetails
from boostyard.client.uploads import Data, stored_apart
from boostyard.model_formats import format_for

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

Rows = Data | Records


@dataclass(frozen=True, eq=False)
class Explanation:
    """SHAP values: `base_value + contributions.sum(axis=1)` is `predict_raw`."""

    base_value: NDArray[np.float64]  # a single number, or with several outputs [outputs]
    columns: tuple[str, ...]
    contributions: NDArray[np.float64]  # [rows, columns], or with several outputs [rows, columns, outputs]


class RemoteModel:
    """One version of a model, from `Client.train` or `Client.model`. It stays that version when an alias moves.

    Rows are a DataFrame, an Arrow table, a path or `TableFile`, a stored `Dataset` or a list of dicts. Columns match
    by name. Predicted rows count as the name's traffic, unless `monitor` is False.
    """

    def __init__(self, connection: Connection, details: ModelDetails) -> None:
        self._connection = connection
        self.details = details

    def __repr__(self) -> str:
        about = self.details
        return f"<RemoteModel {about.name}@{about.version} of {about.target!r}: {about.tree_count} trees>"

    def predict(self, rows: Rows, *, monitor: bool = True) -> NDArray[Any]:
        """Each row's label, in the target's type, or its value: [rows] or [rows, `output_names`]."""
        if self.details.output_names:
            return _matrix(self._scores(rows, monitor), "prediction")
        predictions: NDArray[Any] = self._scores(rows, monitor)["prediction"].to_numpy().copy()
        if predictions.dtype == object and self.details.classes:
            # Parquet holds integers that share no integer type as text.
            labels = {str(label): label for label in self.details.classes}
            predictions[:] = [labels[text] for text in predictions]
        return predictions

    def predict_proba(self, rows: Rows, *, corrected: bool = False, monitor: bool = True) -> NDArray[np.float64]:
        """Probabilities, [rows, classes], in the order of `details.classes`, or of MultiLogloss's targets.

        `corrected` undoes any class weights.
        """
        import numpy as np

        if self.details.output == "probability":  # It has no classes, and predicts the probability of 1.
            ones = self.predict(rows, monitor=monitor)
            return np.column_stack([1 - ones, ones])
        if self.details.classes is None and self.details.output != "multilabel":
            raise BoostyardError(f"A model trained with {self.details.loss_function} has no classes; use predict.")
        if corrected:
            return _matrix(self._scores(rows, monitor, corrected=True), "corrected_probability")
        return _matrix(self._scores(rows, monitor), "probability")

    def predict_interval(self, rows: Rows, level: float = 0.9, *, monitor: bool = True) -> NDArray[np.float64]:
        """Low and high ends that hold the share `level` of new rows' targets: [rows, 2], or [rows, targets, 2]."""
        import numpy as np

        scores = self._scores(rows, monitor, interval=level)
        ends = np.stack([_matrix(scores, "interval_low"), _matrix(scores, "interval_high")], axis=2)
        return ends[:, 0] if ends.shape[1] == 1 else ends

    def predict_raw(self, rows: Rows, *, monitor: bool = True) -> NDArray[np.float64]:
        """Scores before the link, [rows] or with several outputs [rows, outputs]."""
        raw = _matrix(self._scores(rows, monitor, raw=True), "raw")
        return raw[:, 0] if raw.shape[1] == 1 else raw

    def predict_to_file(
        self,
        rows: Rows,
        path: FilePath,
        *,
        keep: Sequence[str] = (),
        raw: bool = False,
        interval: float | None = None,
        corrected: bool = False,
        monitor: bool = True,
    ) -> Path:
        """Stream predictions and probabilities to a .csv, .parquet or .json file, after the input columns in `keep`.

        `raw`, `interval` and `corrected` add the raw scores, intervals of that level, and corrected probabilities.
        """
        # What is None is not sent, and a service of 0.1.0 would refuse these names at any value.
        flags = {"raw": raw, "interval": interval, "corrected": corrected or None, **_monitoring(monitor)}
        return self._score_to_file("predict", rows, path, keep, **flags)

    def explain_to_file(self, rows: Rows, path: FilePath, *, keep: Sequence[str] = ()) -> Path:
        """Stream SHAP values to a file, as `predict_to_file` does predictions."""
        return self._score_to_file("explain", rows, path, keep)

    def explain(self, rows: Rows) -> Explanation:
        """What each input column adds to each row's raw score."""
        import numpy as np

        reply = self._score("explain", rows, "application/json", {}).json()
        base = np.array(reply["base_value"], np.float64)
        columns = (*self.details.features, *self.details.baseline)
        values = np.array([[row[name] for name in columns] for row in reply["contributions"]], np.float64)
        return Explanation(base, columns, values.reshape(len(values), len(columns), *base.shape))

    def importance(self) -> dict[str, float]:
        """How much each feature moves the scores, in percent, largest first."""
        features = self._connection.get(self._route("importance"))["features"]
        return {feature["column"]: feature["importance"] for feature in features}

    def evaluate(
        self,
        data: Data,
        *,
        weight: str | None = None,
        group_weight: str | None = None,
        unseen_only: bool | None = None,
        before_refit: bool = False,
    ) -> Evaluation:
        """Metrics on the labelled rows that it did not train on, or with `unseen_only=False` on all.

        `before_refit` evaluates the model that had yet to learn the held-out rows. New data is uploaded, and stays.
        """
        body = {
            "dataset": stored_apart(self._connection, data).id,
            "weight": weight,
            "group_weight": group_weight,
            "unseen_only": unseen_only,
            "before_refit": before_refit,
        }
        evaluation = Evaluation(**self._connection.json(Request("POST", self._route("evaluate"), json=body)))
        warn(evaluation.warnings)
        return evaluation

    def download(self, path: FilePath, format: Literal["native", "catboost", "onnx"] | None = None) -> Path:
        """Write the native file, or the export that `format` or the extension names: `.json` or `.onnx`."""
        try:
            chosen = format_for(path, format)
        except ValueError as error:
            raise BoostyardError(str(error)) from None
        with replacing(Path(path)) as draft:
            self._connection.send(Request("GET", self._route("download"), {"format": chosen}), draft)
        return Path(path)

    def with_threshold(self, threshold: float | str | Mapping[str, float]) -> RemoteModel:
        """Make the name's next version: this model, with a threshold for its positive label.

        Give a probability, or else a metric such as "F1" or the costs of a `false_positive` and a `false_negative`, to
        have it chosen on the eval rows of the model's job.
        """
        body = {"threshold": dict(threshold) if isinstance(threshold, Mapping) else threshold}
        request = Request("POST", self._route("threshold"), json=body, repeatable=False)
        return RemoteModel(self._connection, ModelDetails(**self._connection.json(request)))

    def promote(
        self,
        alias: str = "champion",
        *,
        reason: str | None = None,
        expected_version: int | None = None,
        force: bool = False,
    ) -> None:
        """Point `name@alias` at this version, unless it holds another than `expected_version`, where 0 means none.

        It takes `force` to replace a model by one that needs further columns or has another target.
        """
        body: dict[str, object] = {
            "version": self.details.version,
            "expected_version": expected_version,
            "force": force,
        }
        body |= {} if reason is None else {"reason": reason}
        path = route("models", self.details.name, "aliases", alias)
        # A second try would not find the version that it expects.
        self._connection.send(Request("PUT", path, json=body, repeatable=expected_version is None))
        self.details = ModelDetails(**self._connection.get(self._route()))

    def _route(self, *segments: str) -> str:
        return route("models", self.details.id, *segments)

    def _scores(self, rows: Rows, monitor: bool, **query: float) -> Any:
        """The reply to `predict`, as an Arrow table."""
        import pyarrow.parquet

        content = self._score("predict", rows, MEDIA_TYPES[".parquet"], {**query, **_monitoring(monitor)}).content
        return pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content)).read()

    def _score_to_file(
        self, action: str, rows: Rows, path: FilePath, keep: Sequence[str], **flags: float | None
    ) -> Path:
        path = Path(path)
        accept = media_type(path)
        query = {"keep": csv_line(keep), **flags}
        with replacing(path) as draft:
            self._score(action, rows, accept, query, draft)
        return path

    def _score(
        self, action: str, rows: Rows, accept: str, query: Mapping[str, Any], save_as: Path | None = None
    ) -> httpx.Response:
        request = Request("POST", self._route(action), {**query, **read_fields(rows)}, {"Accept": accept})
        if isinstance(rows, Dataset):
            response = self._connection.send(replace(request, json={"dataset": rows.id}), save_as)
        else:
            with carrying(request, rows) as filled:
                response = self._connection.send(filled, save_as)
        warn(json.loads(response.headers["Boostyard-Warnings"]))
        return response


def _monitoring(monitor: bool) -> dict[str, bool]:
    """The query for `monitor`. Its default is not sent, since a service that is too old to monitor would refuse it."""
    return {} if monitor else {"monitor": False}


def _matrix(table: Any, prefix: str) -> NDArray[Any]:
    import numpy as np

    return np.column_stack([table[name].to_numpy() for name in table.column_names if name.startswith(prefix)])
