"""The shape of each column's values, from a bounded sample of the rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.schemas import Bin, CommonValue, Distribution
from gpu_core.api.tables import type_of

SAMPLE_ROWS = 100_000
_BINS = 20
_LONGEST_VALUE = 100


def distribution_of(name: str, sample: pa.ChunkedArray, *, is_text: bool = False) -> Distribution:
    if is_text:
        sample = pc.count_substring_regex(sample, r"\S+")
    kind = type_of(sample.type)
    present = sample.filter(pc.is_finite(sample)) if pa.types.is_floating(sample.type) else sample.drop_null()
    shape = Distribution(column=name, counted=len(present), bins=[], values=[])
    if kind == "embedding" or not len(present):
        return shape
    if kind == "categorical" or pa.types.is_boolean(sample.type):
        shape.values = _commonest(present.cast(pa.string()))
    elif kind == "datetime":
        shape.bins = _time_bins(present)
    else:
        shape.bins = [Bin(low=low, high=high, count=count) for low, high, count in _histogram(present)]
    return shape


def _commonest(texts: pa.ChunkedArray) -> list[CommonValue]:
    counts = pa.Table.from_struct_array(pc.value_counts(texts))
    top = counts.sort_by([("counts", "descending"), ("values", "ascending")]).slice(0, _BINS)
    return [CommonValue(value=row["values"][:_LONGEST_VALUE], count=row["counts"]) for row in top.to_pylist()]


def _time_bins(times: pa.ChunkedArray) -> list[Bin]:
    unit = "s" if pa.types.is_timestamp(times.type) else "D"
    ticks = times.to_numpy().astype(f"datetime64[{unit}]").astype(np.int64)

    def text(tick: float) -> str:
        return str(np.array(round(tick)).astype(f"datetime64[{unit}]"))

    bins = _histogram(pa.chunked_array([ticks]))
    return [Bin(low=text(low), high=text(high), count=count) for low, high, count in bins]


def _histogram(column: pa.ChunkedArray) -> list[tuple[float, float, int]]:
    """A bin for each value if there are few, else bins of equal width."""
    numbers = column.to_numpy().astype(np.float64)
    values, counts = np.unique(numbers, return_counts=True)
    if len(values) <= _BINS:
        return list(zip(values.tolist(), values.tolist(), counts.tolist(), strict=True))
    # Halved, so that the difference of the extremes cannot overflow.
    edges = np.unique(2 * np.linspace(values[0] / 2, values[-1] / 2, _BINS + 1))
    counts, _ = np.histogram(numbers, edges)
    return list(zip(edges[:-1].tolist(), edges[1:].tolist(), counts.tolist(), strict=True))
