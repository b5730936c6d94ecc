"""Scores rows of a table that may not fit in memory."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.data.table import Rows
from gpu_core.model.model import Model

_CELLS_AT_ONCE = 1 << 23
_FEWEST_ROWS = 4096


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
