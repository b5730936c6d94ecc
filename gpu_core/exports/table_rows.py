"""Reading a CTR table row by row: the categories and bits behind each key, and how splits treat it."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.features import FeatureSpace
from gpu_core.model.ctr_tables import CtrTable
from gpu_core.model.keys import key_steps
from gpu_core.model.structure import Ctr, Tensor


def key_parts(tensor: Tensor, table: CtrTable, space: FeatureSpace) -> list[NDArray[np.int32]]:
    """The rows' codes for each of the tensor's categories, then their bits for each of its splits."""
    parts = []
    # What is left of a key once a step's parts are taken off is a position among the keys of the step before.
    rest = np.arange(len(table.counts), dtype=np.uint64)
    for step, keys in reversed(list(zip(key_steps(tensor, space), table.keys, strict=True))):
        rest = keys[rest]
        for _, radix in reversed(step.parts):
            rest, part = np.divmod(rest, np.uint64(radix))
            parts.append(part.astype(np.int32))
    return parts[::-1]


def row_bins(table: CtrTable, ctr: Ctr, borders: Collection[float]) -> NDArray[np.intp]:
    """How many of the borders each row's CTR is above, and last the same for an unseen key."""
    values = table.values(ctr)
    return np.searchsorted(np.array(sorted(borders), np.float32), np.where(np.isnan(values), -np.inf, values))
