"""What planning can say of a model's calibration: the options that it refuses, and its warnings."""

from collections.abc import Iterator, Sequence

from gpu_core.errors import Problem
from gpu_core.formatting import significant
from gpu_core.objectives.labels import weighs_classes
from gpu_core.objectives.regression import MultiQuantile, Quantile
from gpu_core.options.parsing import option_problem
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.tables.rows import Rows
from gpu_core.trained_model import CLASS_WEIGHT_WARNING, Model

_FEWEST_ROWS = 19  # With fewer, even the median would move more by chance than by need.
_GIVE_ROWS = "Give an eval set or a larger eval_fraction."


def quantiles_to_correct(options: ResolvedOptions) -> Sequence[float]:
    """The alpha of each raw score, if they are quantiles that validation rows are to correct."""
    is_wanted = isinstance(options.loss, Quantile | MultiQuantile) and options.calibrate_quantiles is not False
    return options.loss.parameters(1) if is_wanted else ()


def can_correct(alpha: float, rows: int) -> bool:
    """Whether so many validation rows are enough to expect one beyond the quantile."""
    return rows >= _FEWEST_ROWS and round((rows + 1) * min(alpha, 1 - alpha), 9) >= 1


def calibration_problems(options: ResolvedOptions, validation: Rows | None, target_varies: bool) -> Iterator[Problem]:
    """The problems of `threshold` and `calibrate_quantiles`. `target_varies` is about the `validation` rows."""
    loss, rule = options.loss_function, options.threshold
    if rule is not None and options.loss.output != "binary":
        yield option_problem("threshold", f"threshold needs a loss of two classes, such as Logloss, not {loss}.")
    elif isinstance(rule, str | dict) and (validation is None or not target_varies):
        lack = "there are none" if validation is None else "they are all of one class"
        yield option_problem("threshold", f"This threshold is chosen on validation rows, and {lack}. {_GIVE_ROWS}")
    if options.calibrate_quantiles and not quantiles_to_correct(options):
        message = f"calibrate_quantiles needs the loss Quantile or MultiQuantile, not {loss}."
        yield option_problem("calibrate_quantiles", message)
    elif options.calibrate_quantiles and validation is None:
        message = f"calibrate_quantiles needs validation rows, and there are none. {_GIVE_ROWS}"
        yield option_problem("calibrate_quantiles", message)


def calibration_warnings(options: ResolvedOptions, validation: Rows | None, init_model: Model | None) -> Iterator[str]:
    if weighs_classes(options.as_params()):
        yield CLASS_WEIGHT_WARNING
    if init_model is not None and init_model.threshold is not None and options.threshold is None:
        threshold = significant(init_model.threshold)
        yield f"init_model has the threshold {threshold}, but the new model has none. Repeat threshold."
    for alpha in quantiles_to_correct(options):
        if validation is not None and not can_correct(alpha, len(validation)):
            yield f"The {alpha:g} quantile is not corrected: {len(validation):,} validation rows are too few for it."
