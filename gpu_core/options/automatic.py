"""The defaults under `auto_iterations`, where validation rows say how far to go.

Trees start shallow and deepen as they are added. So a noisy table stops among small trees, and a smooth one reaches
deep ones, with no pass spent on trying depths. The manual's page on defaults has the evidence.
"""

from math import ceil
from typing import Any

from gpu_core.options.resolved import ResolvedOptions

_MOST_TREES = 3000
_MORE_TREES = 1.2  # A refit has more rows, which bear more trees.


def automatic_defaults(
    given: set[str], untuned: ResolvedOptions, rows: int, categorical_columns: int
) -> dict[str, Any]:
    """The values to use in place of CatBoost's defaults, which `untuned` holds. None replaces one that was `given`."""
    chosen: dict[str, Any] = {"iterations": _MOST_TREES, "learning_rate": 0.05}
    if not untuned.use_best_model:
        chosen["iterations"] = 500
    elif untuned.od_type is None:
        chosen |= {"od_type": "Iter", "od_wait": 100}
    if "depth" not in given and "deepen_after" not in given:
        chosen |= {"depth": 8, "deepen_after": (50, 150, 400, 800)}
    return {name: value for name, value in chosen.items() if name not in given}


def refit_tree_count(options: ResolvedOptions, best_count: int) -> int:
    """The trees of a refit on every row, if rows that were held out did best with `best_count`."""
    if options.auto_iterations and options.use_best_model:
        return min(options.iterations, ceil(_MORE_TREES * best_count))
    return best_count
