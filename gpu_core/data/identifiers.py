"""Finding the categories that name a single row, such as people's names, so that a model can leave them out."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.options.resolved import ResolvedOptions

# In fewer rows than this, an honest feature is often distinct in every row.
FEWEST_ROWS_OF_AN_ID = 50
_MOST_RECURRENCE = 0.2


def identifying_levels(counts: NDArray[np.int64], options: ResolvedOptions) -> NDArray[np.bool_] | None:
    """Mark the levels that only one learn row has, if there are many and new rows would seldom have them.

    Good-Turing expects such a level to recur 2 N2 / N1 times in as many new rows, where Nk levels have k rows each.
    Where that is more often, as with products, they are worth keeping.
    """
    # One-hot splits name their levels, and FeatureFreq divides by the rows in its table.
    needs_all = len(counts) <= options.one_hot_max_size or any(ctr.type == "FeatureFreq" for ctr in options.all_ctrs())
    single: NDArray[np.bool_] = counts == 1
    are_ids = single.sum() >= FEWEST_ROWS_OF_AN_ID and 2 * (counts == 2).sum() <= _MOST_RECURRENCE * single.sum()
    return single if are_ids and not needs_all and not options.keeps_single_rows else None
