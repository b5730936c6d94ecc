"""What a reply says about a batch of rows: nested for JSON, and as flat columns for CSV and Parquet."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core import Model
from gpu_core.api.scoring import Inputs


class Answer(Protocol):
    def constants(self) -> dict[str, object]:
        """The JSON fields that are the same for every batch."""

    def lists(self) -> dict[str, list[Any]]:
        """The JSON fields with an entry for each row."""

    def columns(self) -> Iterator[tuple[str, pa.Array]]: ...


class Prediction:
    def __init__(self, model: Model, inputs: Inputs, *, with_raw: bool) -> None:
        self._model = model
        raw = model.score(inputs)
        self._predictions, self._probabilities = model.outputs(raw)
        self._raw = raw if with_raw else None

    def constants(self) -> dict[str, object]:
        return _entry_names(self._model)

    def lists(self) -> dict[str, list[Any]]:
        fields = {"predictions": self._predictions, "probabilities": self._probabilities, "raw": self._raw}
        return {name: values.tolist() for name, values in fields.items() if values is not None}

    def columns(self) -> Iterator[tuple[str, pa.Array]]:
        if self._predictions.dtype == object:  # Text, or integers that no integer type holds.
            yield "prediction", pa.array(list(map(str, self._predictions)), pa.string())
        else:
            yield from _by_output("prediction", self._predictions, self._model)
        if self._probabilities is not None:
            yield from _by_output("probability", self._probabilities, self._model)
        if self._raw is not None:
            yield from _by_output("raw", self._raw, self._model)


class Attribution:
    def __init__(self, model: Model, inputs: Inputs) -> None:
        self._model = model
        explanation = model.explainer.explain(inputs)
        self._names = explanation.columns
        self._base, self._values = explanation.base_value, explanation.contributions
        if len(self._base) == 1:
            self._base, self._values = self._base[0], self._values[:, :, 0]

    def constants(self) -> dict[str, object]:
        return _entry_names(self._model) | {"base_value": self._base.tolist()}

    def lists(self) -> dict[str, list[Any]]:
        return {"contributions": [dict(zip(self._names, row, strict=True)) for row in self._values.tolist()]}

    def columns(self) -> Iterator[tuple[str, pa.Array]]:
        yield from _by_output("base_value", np.full((len(self._values), *self._base.shape), self._base), self._model)
        for position, name in enumerate(self._names):
            yield from _by_output(f"contribution_{name}", self._values[:, position], self._model)


def output_column(prefix: str, label: object) -> str:
    """A boolean label is spelled as in the cells."""
    return f"{prefix}_{str(label).lower() if isinstance(label, bool) else label}"


def _entry_names(model: Model) -> dict[str, object]:
    names = {"classes": model.classes, "output_names": model.output_names}
    return {field: value for field, value in names.items() if value}


def _by_output(name: str, values: NDArray[Any], model: Model) -> Iterator[tuple[str, pa.Array]]:
    if values.ndim == 1:
        yield name, pa.array(values)
    else:
        for label, column in zip(model.classes or model.output_names or (), values.T, strict=True):
            yield output_column(name, label), pa.array(column)
