"""The defaults that depend on the loss and the data.

The `default_` functions follow CatBoost on a CPU. `tuned_defaults` then replaces some values by ours; the manual's page
on defaults has the evidence for each.
"""

from typing import Any

from gpu_core.exact import exact_exp, exact_log
from gpu_core.objectives.loss import Bootstrap
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.options.schema import Options

# CatBoost's formulas for the learning rate.
# (loss, use_best_model, boost_from_average) -> A, B and C in e^B * rows^A * (iterations / 1000)^C
_RATE_FITS = {
    ("RMSE", True, True): (0.157, -4.062, -0.610),
    ("RMSE", False, True): (0.158, -4.287, -0.813),
    ("RMSE", True, False): (0.189, -4.383, -0.623),
    ("RMSE", False, False): (0.178, -4.473, -0.760),
    ("Logloss", True, True): (0.246, -5.127, -0.451),
    ("Logloss", False, True): (0.408, -7.299, -0.928),
    ("Logloss", True, False): (0.247, -5.158, -0.435),
    ("Logloss", False, False): (0.427, -7.525, -0.917),
    ("MultiClass", True, False): (0.020, -2.364, -0.382),
    ("MultiClass", False, False): (0.051, -2.889, -0.845),
}
# The fits were made at these options' defaults, and do not hold once one is given.
_LEAF_OPTIONS = frozenset({"l2_leaf_reg", "leaf_estimation_method", "leaf_estimation_iterations"})

CTR_OPTIONS = frozenset({"simple_ctr", "combinations_ctr", "per_feature_ctr", "ctr_target_border_count"})

# A statistic's table grows with the rows. From here on, unpenalised ones swell the model and gain nothing.
ROWS_OF_LARGE_TABLES = 100_000

_MANY_ROWS = 10_000  # With fewer, 1,000 trees overfit noisy data already, and training is quick anyway.
_MANY_CATEGORIES, _VERY_MANY_CATEGORIES = 5, 20
_RATE_FACTOR = 1.5
_LARGEST_TUNED_RATE = 0.2


def default_learning_rate(options: Options, loss: str, rows: int, *, best_model: bool, average: bool) -> float:
    """CatBoost's automatic learning rate, or 0.03 where it has no formula."""
    fit = _RATE_FITS.get(("Logloss" if loss == "MultiLogloss" else loss, best_model, average))
    if fit is None or options.model_fields_set & _LEAF_OPTIONS:
        return 0.03
    a, b, c = fit
    rate = exact_exp(b + a * exact_log(float(rows)) + c * exact_log(options.iterations / 1000))
    return max(round(min(rate, 0.5), 6), 1e-6)


def default_shrink_rate(options: Options, *, has_baseline: bool) -> float:
    """The default model_shrink_rate, which is above 0 only with monotone constraints.

    No later tree can take back a step that went too far along a monotone feature, but shrinking can.
    """
    if options.model_shrink_rate is not None:
        return options.model_shrink_rate
    return 0.01 if options.monotone_constraints and not has_baseline else 0.0


def default_subsample(bootstrap: Bootstrap, rows: int) -> float:
    # Poisson's mean weight is -ln(1 - subsample), so it cannot take every row of a small table.
    if bootstrap == "Poisson":
        return 0.66
    return 1.0 if rows < 100 else {"MVS": 0.8, "Bernoulli": 0.66}.get(bootstrap, 1.0)


def default_permutation_block(rows: int) -> int:
    return min(256, rows // 1000 + 1)


def has_usual_ctrs(options: ResolvedOptions) -> bool:
    """Whether the target statistics are the default ones. One-hot would take columns from any that were asked for."""
    return all(getattr(options, name) == Options.model_fields[name].default for name in CTR_OPTIONS)


def tuned_defaults(given: set[str], untuned: ResolvedOptions, rows: int, categorical_columns: int) -> dict[str, Any]:
    """The values to use in place of CatBoost's defaults, which `untuned` holds.

    The rules see a dataset's shape, change no option that was `given`, and keep to the kind of training that was
    measured.
    """
    loss, is_plain = untuned.loss.name, (untuned.grow_policy, untuned.boosting_type) == ("SymmetricTree", "Plain")
    if loss not in ("RMSE", "Logloss", "MultiClass") or not is_plain:
        return {}
    chosen: dict[str, Any] = {}
    # Combinations multiply with the columns. One-hot would take columns from statistics that were asked for, though.
    enough = _MANY_CATEGORIES if rows >= _MANY_ROWS else _VERY_MANY_CATEGORIES
    if categorical_columns >= enough and given.isdisjoint(CTR_OPTIONS):
        chosen["one_hot_max_size"] = 16
    if _MANY_ROWS <= rows < ROWS_OF_LARGE_TABLES:
        chosen["model_size_reg"] = 0.0
    leaves_are_free = given.isdisjoint(_LEAF_OPTIONS) and (
        loss == "RMSE" or "leaf_estimation_backtracking" not in given
    )
    if rows >= _MANY_ROWS and leaves_are_free:
        chosen |= _leaves_and_rate(loss, untuned.learning_rate)
    if untuned.bootstrap_type == "MVS" and rows >= (_MANY_ROWS if loss == "Logloss" else 100_000):
        chosen["subsample"] = 0.5 if rows < 500_000 else 0.3
    return {name: value for name, value in chosen.items() if name not in given}


def _leaves_and_rate(loss: str, rate: float) -> dict[str, Any]:
    """The tuned leaf estimation and learning rate for many rows. `rate` is CatBoost's."""
    if loss == "MultiClass":
        return {"leaf_estimation_iterations": 3, "leaf_estimation_backtracking": "AnyImprovement"}
    if rate > _LARGEST_TUNED_RATE:  # Few trees have to get each leaf right.
        return {}
    faster = {"learning_rate": round(min(_RATE_FACTOR * rate, _LARGEST_TUNED_RATE), 6)}
    if loss == "RMSE":
        return faster
    # The penalty only damps each step, so one step with a tenth of it goes about as far as ten.
    return faster | {"leaf_estimation_iterations": 1, "leaf_estimation_backtracking": "No", "l2_leaf_reg": 0.3}
