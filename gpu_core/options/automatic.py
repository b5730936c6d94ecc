"""The defaults under `auto_iterations`, where validation rows say how far to go.

Trees start shallow and deepen as they are added. So a noisy table stops among small trees, and a smooth one reaches
deep ones, with no pass spent on trying depths. The manual's page on defaults has the evidence.
"""

from math import ceil
from typing import Any

from gpu_core.exact import exact_exp, exact_log
from gpu_core.objectives.labels import weighs_classes
from gpu_core.objectives.loss import CLASSIFYING
from gpu_core.objectives.ranking import PairLogitPairwise
from gpu_core.options.defaults import ROWS_OF_LARGE_TABLES, has_usual_ctrs
from gpu_core.options.resolved import ResolvedOptions

_MOST_TREES = 3000
_UNVALIDATED_TREES = 400
_FIRST_DEPTH = 4
_DEEPEN_AFTER = (50, 150, 400, 1000)
_MORE_TREES = 1.1  # A refit has more rows, which bear more trees.
_LEAST_STEPS = 2.0  # Trees times the rate. A metric such as AUC can peak while predictions are still near their start.

_LEAF_STEPS = {"RMSE": 1, "Logloss": 1, "CrossEntropy": 1, "MultiClass": 3}  # Other losses keep their own leaves.
_STEP_OPTIONS = {"leaf_estimation_method", "leaf_estimation_iterations", "leaf_estimation_backtracking"}


def automatic_defaults(given: set[str], untuned: ResolvedOptions, rows: int, dimensions: int) -> dict[str, Any]:
    """The values to use in place of CatBoost's defaults, which `untuned` holds.

    An option is left alone if it was `given`, or if the loss has a default of its own for it.
    """
    loss = untuned.loss
    rate = untuned.learning_rate if "learning_rate" in given else _learning_rate(rows)
    chosen: dict[str, Any] = {"iterations": _MOST_TREES, "learning_rate": rate, "random_strength": 2.0}
    if not untuned.use_best_model:
        chosen["iterations"] = _UNVALIDATED_TREES
    elif untuned.od_type is None:
        least_trees = ceil(min(_LEAST_STEPS / rate, 100, untuned.iterations))
        chosen |= {"od_type": "Iter", "od_wait": 100, "best_model_min_trees": least_trees}
    # Lossguide's trees are held by `max_leaves`, and pairwise ones pay dearly for each level.
    can_deepen = untuned.grow_policy != "Lossguide" and not isinstance(loss, PairLogitPairwise)
    if can_deepen and given.isdisjoint({"depth", "deepen_after"}):
        depth = 8 if dimensions == 1 else 6  # Each further output costs as much again in time and in size.
        chosen |= {"depth": depth, "deepen_after": _DEEPEN_AFTER[: depth - _FIRST_DEPTH]}
    if has_usual_ctrs(untuned):
        chosen["one_hot_max_size"] = 16
    if rows < ROWS_OF_LARGE_TABLES:
        chosen["model_size_reg"] = 0.0
    if untuned.bootstrap_type == "MVS":
        chosen["subsample"] = untuned.subsample if rows < 100 else 0.6 if rows < 500_000 else 0.3
    if steps := _LEAF_STEPS.get(loss.name):
        chosen["l2_leaf_reg"] = 1.0
        if given.isdisjoint(_STEP_OPTIONS):
            backtracking = "AnyImprovement" if steps > 1 else "No"
            chosen |= {"leaf_estimation_iterations": steps, "leaf_estimation_backtracking": backtracking}
    if loss.name == "MultiClass" and untuned.boosting_type == "Plain":
        chosen["score_function"] = "NewtonL2"
    # Class weights skew the probabilities, and overfitting undoes that. So the unweighted loss would stop far too late.
    if untuned.use_best_model and loss.output in CLASSIFYING and weighs_classes(untuned.as_params()):
        chosen["eval_metric"] = "AUC"
    return {name: value for name, value in chosen.items() if name not in given and name not in loss.option_defaults}


def refit_tree_count(options: ResolvedOptions, best_count: int) -> int:
    """The trees of a refit on every row, if rows that were held out did best with `best_count`."""
    if options.auto_iterations and options.use_best_model:
        return min(options.iterations, ceil(_MORE_TREES * best_count))
    return best_count


def _learning_rate(rows: int) -> float:
    """0.04 at 4,000 rows, and twice as much for eight times the rows."""
    return round(min(max(0.04 * exact_exp(exact_log(rows / 4000) / 3), 0.02), 0.2), 3)
