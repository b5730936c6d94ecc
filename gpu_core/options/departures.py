"""Where our defaults leave CatBoost's. docs/defaults.md has the evidence for each.

The rules see a dataset's shape, change no option that was given, and keep to the kind of training that was measured.
"""

from typing import Any

from gpu_core.options.defaults import RATE_ASSUMES
from gpu_core.options.resolved import ResolvedOptions

CTR_OPTIONS = frozenset({"simple_ctr", "combinations_ctr", "per_feature_ctr", "ctr_target_border_count"})

# A statistic's table grows with the rows. From here on, unpenalised ones swell the model and gain nothing.
ROWS_OF_LARGE_TABLES = 100_000

_MANY_ROWS = 10_000  # With fewer, 1,000 trees overfit noisy data already, and training is quick anyway.
_MANY_CATEGORIES, _VERY_MANY_CATEGORIES = 5, 20
_FASTER = 1.5
_GENTLE_RATE = 0.2


def departures(given: set[str], usual: ResolvedOptions, rows: int, categorical_columns: int) -> dict[str, Any]:
    """The values to use instead of those in `usual`, which has CatBoost's defaults."""
    loss, is_plain = usual.loss.name, (usual.grow_policy, usual.boosting_type) == ("SymmetricTree", "Plain")
    if loss not in ("RMSE", "Logloss", "MultiClass") or not is_plain:
        return {}
    chosen: dict[str, Any] = {}
    # Combinations multiply with the columns. One-hot would take columns from statistics that were asked for, though.
    enough = _MANY_CATEGORIES if rows >= _MANY_ROWS else _VERY_MANY_CATEGORIES
    if categorical_columns >= enough and given.isdisjoint(CTR_OPTIONS):
        chosen["one_hot_max_size"] = 16
    if _MANY_ROWS <= rows < ROWS_OF_LARGE_TABLES:
        chosen["model_size_reg"] = 0.0
    leaves_are_free = given.isdisjoint(RATE_ASSUMES) and (loss == "RMSE" or "leaf_estimation_backtracking" not in given)
    if rows >= _MANY_ROWS and leaves_are_free:
        chosen |= _leaves_and_rate(loss, usual.learning_rate)
    if usual.bootstrap_type == "MVS" and rows >= (_MANY_ROWS if loss == "Logloss" else 100_000):
        chosen["subsample"] = 0.5 if rows < 500_000 else 0.3
    return {name: value for name, value in chosen.items() if name not in given}


def _leaves_and_rate(loss: str, rate: float) -> dict[str, Any]:
    if loss == "MultiClass":
        return {"leaf_estimation_iterations": 3, "leaf_estimation_backtracking": "AnyImprovement"}
    if rate > _GENTLE_RATE:  # Few trees have to get each leaf right.
        return {}
    faster = {"learning_rate": round(min(_FASTER * rate, _GENTLE_RATE), 6)}
    if loss == "RMSE":
        return faster
    # The penalty only damps each step, so one step with a tenth of it goes about as far as ten.
    return faster | {"leaf_estimation_iterations": 1, "leaf_estimation_backtracking": "No", "l2_leaf_reg": 0.3}
