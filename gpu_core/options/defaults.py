"""CatBoost's rules on a CPU for defaults that depend on the loss and the data. `departures` overrides some."""

from gpu_core.exact import exact_exp, exact_log
from gpu_core.objectives.loss import Bootstrap
from gpu_core.options.schema import Options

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
RATE_ASSUMES = frozenset({"l2_leaf_reg", "leaf_estimation_method", "leaf_estimation_iterations"})


def default_learning_rate(options: Options, loss: str, rows: int, *, best_model: bool, average: bool) -> float:
    fit = _RATE_FITS.get(("Logloss" if loss == "MultiLogloss" else loss, best_model, average))
    if fit is None or options.model_fields_set & RATE_ASSUMES:
        return 0.03
    a, b, c = fit
    rate = exact_exp(b + a * exact_log(float(rows)) + c * exact_log(options.iterations / 1000))
    return max(round(min(rate, 0.5), 6), 1e-6)


def default_shrink_rate(options: Options, *, has_baseline: bool) -> float:
    """No later tree can take back a step that went too far along a monotone feature, but shrinking can."""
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
