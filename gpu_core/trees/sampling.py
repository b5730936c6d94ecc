"""What a tree's search takes from the sizes of the gradients: its bootstrap, fixed-point scales and noise.

All come from one integer histogram of squared gradient norms, which shards can add up.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import MVS_LEAST_PROBABILITY, POISSON_LARGEST_COUNT, BootstrapKind
from gpu_core.backends.fixed_point import scale_for
from gpu_core.backends.interface import Bootstrap
from gpu_core.boosting.dataset import Dataset
from gpu_core.exact import exact_exp, exact_log
from gpu_core.randomness import Purpose, stream_key
from gpu_core.trees.magnitudes import mean_leaf_norm, mvs_threshold, summarise


@dataclass(frozen=True)
class Sampling:
    bootstrap: Bootstrap
    scales: tuple[float, float]  # of the gradients, and of the weights
    noise: float  # the standard deviation of what is added to scores


def plan_sampling(
    data: Dataset, tree: int, magnitudes: NDArray[np.int64], last_leaves: NDArray[np.float64] | None
) -> Sampling:
    """`magnitudes[0]` counts the rows that are bootstrapped; any other row of it only has to fit the scales."""
    options = data.options
    summaries = [summarise(counts) for counts in magnitudes]
    (mean_norm, root_mean_square, _), largest_norm = summaries[0], max(summary[2] for summary in summaries)
    key = stream_key(options.random_seed, Purpose.BOOTSTRAP, tree)
    log_rows = exact_log(float(data.learn_count))

    if options.bootstrap_type == "MVS" and options.subsample < 1:
        typical = mean_norm if last_leaves is None else mean_leaf_norm(last_leaves)
        regulariser = typical * typical if options.mvs_reg is None else options.mvs_reg
        threshold = mvs_threshold(magnitudes[0], regulariser, options.subsample)
        bootstrap = Bootstrap(BootstrapKind.MVS, key, 0, 1 / threshold, regulariser)
        least_probability = max(MVS_LEAST_PROBABILITY, min(1.0, math.sqrt(regulariser) / threshold))
        largest_factor = 1 / least_probability
        # Leaves, and so the threshold, can dwarf gradients that are not in the target's units.
        largest_gradient = min(max(largest_norm, threshold), largest_norm * largest_factor)
    else:
        bootstrap, largest_factor = _blind_bootstrap(data, key, log_rows)
        largest_gradient = largest_norm * largest_factor

    bounds = largest_gradient, data.largest_weight * (data.newton_bound or 1.0) * largest_factor
    # The noise fades once the model has taken about ln(rows) full steps.
    fading = 1 / (1 + exact_exp(tree * options.learning_rate - log_rows))
    return Sampling(
        bootstrap,
        (scale_for(bounds[0], data.term_limit), scale_for(bounds[1], data.term_limit)),
        options.random_strength * root_mean_square * fading,
    )


def _blind_bootstrap(data: Dataset, key: np.uint64, log_rows: float) -> tuple[Bootstrap, float]:
    """A bootstrap that does not look at the gradients, and the largest weight that it can give."""
    options = data.options
    if options.bootstrap_type == "Bayesian":
        # Only about one row in three trees draws more. Without the cap, a high temperature would use up the scale.
        cap = log_rows + 1
        largest = exact_exp(options.bagging_temperature * exact_log(cap))
        return Bootstrap(BootstrapKind.BAYESIAN, key, 0, options.bagging_temperature, cap), largest
    if options.bootstrap_type == "Poisson":
        left_out = 1 - options.subsample
        return Bootstrap(BootstrapKind.POISSON, key, 0, -exact_log(left_out), left_out), POISSON_LARGEST_COUNT
    if options.bootstrap_type == "Bernoulli":
        return Bootstrap(BootstrapKind.BERNOULLI, key, 0, options.subsample), 1.0
    return Bootstrap(BootstrapKind.NO, key), 1.0
