"""A CTR table and its statistics in the form that CatBoost reads."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.exports.table_rows import row_bins
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.structure import Ctr, CtrType


def table_entry(kind: CtrType, table: CtrTable, keys: NDArray[np.uint64]) -> dict[str, Any]:
    """A value of `ctr_data`: the rows in one flat list, each a key in decimal text and then integers."""
    totals = table.counts.sum(axis=1, dtype=np.int64)
    entry: dict[str, Any] = {}
    cells: NDArray[Any]
    match kind:
        case "Borders" | "Buckets":
            cells = table.counts
        case "FloatTargetMeanValue":
            cells = np.column_stack((_whole_sums(table)[0].astype(np.int64), totals))
        case "Counter" | "FeatureFreq":
            cells = totals[:, np.newaxis]
            entry["counter_denominator"] = int(totals.max() if kind == "Counter" else totals.sum())
    rows = np.empty((len(keys), 1 + cells.shape[1]), object)
    rows[:, 0], rows[:, 1:] = list(map(str, keys.tolist())), cells
    return entry | {"hash_stride": rows.shape[1], "hash_map": rows.ravel().tolist()}


def ctr_fields(ctr: Ctr, table: CtrTable, borders: Collection[float]) -> Mapping[str, object]:
    """An entry of `ctrs`, all but its elements."""
    if ctr.type == "FloatTargetMeanValue":
        ctr = _for_whole_sums(ctr, table, borders)
    return {
        "ctr_type": ctr.type,
        "target_border_idx": ctr.target_class,
        "prior_numerator": ctr.prior,
        "prior_denomerator": ctr.prior_weight,  # CatBoost's spelling
        "shift": ctr.shift,
        "scale": ctr.scale,
        "borders": sorted(borders),
    }


def _whole_sums(table: CtrTable) -> tuple[NDArray[np.float32], float]:
    """CatBoost reads a fractional sum as 0, so sums are multiplied by a power of two, which changes no rounding."""
    assert table.sums is not None
    # The largest sum must fit in int64, and a prior times the factor in float32.
    factor = 2.0 ** min(62 - int(np.frexp(np.abs(table.sums).max())[1]), 100)
    return np.rint(table.sums.astype(np.float64) * factor).astype(np.float32), factor


def _for_whole_sums(ctr: Ctr, table: CtrTable, borders: Collection[float]) -> Ctr:
    sums, factor = _whole_sums(table)
    scaled = ctr._replace(prior=ctr.prior * factor, shift=ctr.shift * factor, scale=ctr.scale / factor)
    with np.errstate(over="ignore"):
        bins = row_bins(replace(table, sums=sums), scaled, borders)
    if not np.array_equal(bins, row_bins(table, ctr, borders)):
        message = (
            "CatBoost's format holds sums of the target as integers, and this model's FloatTargetMeanValue sums and "
            "priors differ too much in size for that. Export it to ONNX."
        )
        raise InvalidInput(Problem(message))
    return scaled
