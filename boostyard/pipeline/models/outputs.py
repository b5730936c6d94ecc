"""Writing a reply batch by batch, as JSON, CSV or Parquet.

It goes to a spool and is sent only when complete, so that a bad row late in the input is still a clean 422.
"""

import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import IO, Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet
from numpy.typing import NDArray
from pydantic_core import to_json

from boostyard.pipeline.storage import spool
from gpu_core import Model
from gpu_core.api.scoring import PROBABILITY_LINKS, Inputs
from gpu_core.api.tables import normalize, without_float32
from gpu_core.errors import InvalidInput, Problem

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
_BASE_FIELDS = {
    "predictions": "base_prediction",
    "probabilities": "base_probabilities",
    "corrected_probabilities": "base_corrected_probabilities",
}

Kept = Mapping[str, pa.ChunkedArray]
_Lists = dict[str, list[Any]]


class BatchResult(Protocol):
    """What a reply says about a batch of rows: nested for JSON, and as flat columns for CSV and Parquet."""

    def constants(self) -> dict[str, object]:
        """The JSON fields that are the same for every batch."""

    def lists(self) -> dict[str, list[Any]]:
        """The JSON fields with an entry for each row."""

    def columns(self) -> Iterator[tuple[str, pa.Array]]: ...


class PredictedBatch:
    def __init__(
        self, model: Model, raw: NDArray[np.float64], *, with_raw: bool, interval: float | None, corrected: bool
    ) -> None:
        self._model = model
        self._predictions, self._probabilities = model.outputs(raw)
        self._raw = raw if with_raw else None
        self._intervals = None if interval is None else model.intervals(self._predictions, interval)
        self._corrected = None
        if corrected:  # CrossEntropy's reply has no probabilities but its predictions, so they come from the link.
            self._corrected = model.corrected(PROBABILITY_LINKS[model.output](raw))

    def constants(self) -> dict[str, object]:
        return _entry_names(self._model)

    def lists(self) -> dict[str, list[Any]]:
        fields = {
            "predictions": self._predictions,
            "intervals": self._intervals,
            "probabilities": self._probabilities,
            "corrected_probabilities": self._corrected,
            "raw": self._raw,
        }
        return {name: values.tolist() for name, values in fields.items() if values is not None}

    def columns(self) -> Iterator[tuple[str, pa.Array]]:
        if self._predictions.dtype == object:  # Text, or integers that no integer type holds.
            yield "prediction", pa.array(list(map(str, self._predictions)), pa.string())
        else:
            yield from _by_output("prediction", self._predictions, self._model)
        if self._intervals is not None:
            yield from _by_output("interval_low", self._intervals[..., 0], self._model)
            yield from _by_output("interval_high", self._intervals[..., 1], self._model)
        if self._probabilities is not None:
            yield from _by_output("probability", self._probabilities, self._model)
        if self._corrected is not None:
            yield from _by_output("corrected_probability", self._corrected, self._model)
        if self._raw is not None:
            yield from _by_output("raw", self._raw, self._model)


class ExplainedBatch:
    def __init__(self, model: Model, inputs: Inputs) -> None:
        self._model = model
        explanation = model.explainer.explain(inputs)
        self._names = explanation.columns
        self._base, self._values = explanation.base_value, explanation.contributions
        if len(self._base) == 1:
            self._base, self._values = self._base[0], self._values[:, :, 0]

    def constants(self) -> dict[str, object]:
        is_weighted = bool(self._model.calibration.class_factors)
        base = PredictedBatch(self._model, self._base[np.newaxis], with_raw=False, interval=None, corrected=is_weighted)
        outputs = {_BASE_FIELDS[name]: value for name, [value] in base.lists().items()}
        return _entry_names(self._model) | {"base_value": self._base.tolist()} | outputs

    def lists(self) -> dict[str, list[Any]]:
        return {"contributions": [dict(zip(self._names, row, strict=True)) for row in self._values.tolist()]}

    def columns(self) -> Iterator[tuple[str, pa.Array]]:
        yield from _by_output("base_value", np.full((len(self._values), *self._base.shape), self._base), self._model)
        for position, name in enumerate(self._names):
            yield from _by_output(f"contribution_{name}", self._values[:, position], self._model)


def output_column(prefix: str, label: object) -> str:
    """Name the column of one class or output. A boolean label is spelled as in the cells."""
    return f"{prefix}_{str(label).lower() if isinstance(label, bool) else label}"


def _entry_names(model: Model) -> dict[str, object]:
    names = {"classes": model.classes, "output_names": model.output_names}
    return {field: value for field, value in names.items() if value}


def _by_output(name: str, values: NDArray[Any], model: Model) -> Iterator[tuple[str, pa.Array]]:
    if values.ndim == 1:
        yield name, pa.array(values)
    else:
        for label, column in zip(model.classes or model.output_names or (0, 1), values.T, strict=True):
            yield output_column(name, label), pa.array(column)


class Writer(Protocol):
    def add(self, kept: Kept, result: BatchResult) -> None: ...

    def finish(self, model_id: str, warnings: list[str]) -> list[str]:
        """Complete the file, and give the warnings with any of the writer's own."""


class _JsonWriter:
    """Writes JSON. With several batches, each list grows in a spool of its own, and they are joined at the end."""

    def __init__(self, file: IO[bytes], cleanup: ExitStack) -> None:
        self._file = file
        self._cleanup = cleanup
        self._constants: dict[str, object] = {}
        self._last: tuple[_Lists, _Lists] = {}, {}  # The last batch's kept columns and results, not yet spooled.
        self._kept: dict[str, IO[bytes]] = {}
        self._lists: dict[str, IO[bytes]] = {}

    def add(self, kept: Kept, result: BatchResult) -> None:
        self._spool_last()
        self._constants = result.constants()
        self._last = {name: _printable(column).to_pylist() for name, column in kept.items()}, result.lists()

    def finish(self, model_id: str, warnings: list[str]) -> list[str]:
        head = {"model_id": model_id, **self._constants, "warnings": warnings}
        if not self._lists:
            kept, lists = self._last
            self._file.write(_json(head | ({"kept": kept} if kept else {}) | lists))
            return warnings
        self._spool_last()
        self._file.write(_json(head)[:-1] + b",")
        if self._kept:
            self._file.write(b'"kept":{')
            self._join(self._kept)
            self._file.write(b"},")
        self._join(self._lists)
        self._file.write(b"}")
        return warnings

    def _spool_last(self) -> None:
        self._extend(self._kept, self._last[0])
        self._extend(self._lists, self._last[1])
        self._last = {}, {}

    def _extend(self, spools: dict[str, IO[bytes]], lists: _Lists) -> None:
        for name, values in lists.items():
            if name not in spools:
                spools[name] = self._cleanup.enter_context(spool())
            if values and spools[name].tell():
                spools[name].write(b",")
            spools[name].write(_json(values)[1:-1])

    def _join(self, spools: Mapping[str, IO[bytes]]) -> None:
        for position, (name, values) in enumerate(spools.items()):
            self._file.write((b"," if position else b"") + _json(name) + b":[")
            values.seek(0)
            shutil.copyfileobj(values, self._file)
            self._file.write(b"]")


class _CsvWriter:
    def __init__(self, file: IO[bytes], cleanup: ExitStack) -> None:
        self._file = file
        self._escaped = 0

    def add(self, kept: Kept, result: BatchResult) -> None:
        table, is_first = _flat(kept, result), self._file.tell() == 0
        table = pa.table([self._inert(_as_cells(_printable(column))) for column in table.columns], table.column_names)
        if is_first:
            table = table.rename_columns(self._inert(pa.chunked_array([table.column_names])).to_pylist())
        pyarrow.csv.write_csv(table, self._file, pyarrow.csv.WriteOptions(include_header=is_first))

    def finish(self, model_id: str, warnings: list[str]) -> list[str]:
        if not self._escaped:
            return warnings
        escaped = f"Cells that a spreadsheet would run as a formula were given a leading apostrophe: {self._escaped}."
        return [*warnings, escaped]

    def _inert(self, column: pa.ChunkedArray) -> pa.ChunkedArray:
        """Escape the cells that a spreadsheet would run as formulas. Quotes do not stop it, but an apostrophe does."""
        if not pa.types.is_string(column.type):
            return column
        runs = pc.and_not(pc.match_substring_regex(column, _FORMULA), pc.match_substring_regex(column, _NUMBER))
        self._escaped += pc.sum(runs, min_count=0).as_py()
        return pc.if_else(runs, pc.binary_join_element_wise("'", column, ""), column)


class _ParquetWriter:
    _writer: pyarrow.parquet.ParquetWriter

    def __init__(self, file: IO[bytes], cleanup: ExitStack) -> None:
        self._file = file
        self._cleanup = cleanup

    def add(self, kept: Kept, result: BatchResult) -> None:
        table = _flat(kept, result)
        if self._file.tell() == 0:
            # Scores are nearly all distinct, so a dictionary of them would be built only to be dropped.
            writer = pyarrow.parquet.ParquetWriter(self._file, table.schema, use_dictionary=["prediction", *kept])
            self._writer = self._cleanup.enter_context(writer)
        self._writer.write_table(table)

    def finish(self, model_id: str, warnings: list[str]) -> list[str]:
        self._writer.add_key_value_metadata({"model_id": model_id, "warnings": _json(warnings)})
        self._writer.close()
        return warnings


WRITERS: Mapping[str, Callable[[IO[bytes], ExitStack], Writer]] = {
    "application/json": _JsonWriter,
    "text/csv": _CsvWriter,
    "application/vnd.apache.parquet": _ParquetWriter,
    "application/x-parquet": _ParquetWriter,
    "application/parquet": _ParquetWriter,
}


def _json(value: object) -> bytes:
    return to_json(value, inf_nan_mode="null")


def _flat(kept: Kept, result: BatchResult) -> pa.Table:
    columns = [*kept.items(), *result.columns()]
    if clashes := [name for name, count in Counter(name for name, _ in columns).items() if count > 1]:
        message = "The reply would have two columns named {!r}. Rename the input column, or accept JSON."
        raise InvalidInput(*(Problem(message.format(name), "keep", name) for name in clashes))
    return pa.table(dict(columns))


def _printable(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column in a type that JSON has: numbers, booleans, text or lists of numbers."""
    kind = column.type
    if pa.types.is_temporal(kind):
        return pc.replace_substring(column.cast(pa.string()), " ", "T")
    if pa.types.is_decimal(kind):
        return column.cast(pa.string())
    return without_float32(normalize(column))


def as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Any column as text, with each cell as a CSV reply has it."""
    return _as_cells(_printable(column)).cast(pa.string())


def _as_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Write vectors as JSON, since CSV has no lists."""
    if not pa.types.is_nested(column.type):
        return column
    return pa.chunked_array([[None if cell is None else _json(cell) for cell in column.to_pylist()]], pa.string())
