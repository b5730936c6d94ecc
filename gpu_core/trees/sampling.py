"""Planning a tree's sample, between the derivatives and the split search: its bootstrap, scales and noise.

All come from the *magnitudes*: an integer histogram of the rows' squared gradient norms, which shards can add up.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import MAGNITUDE_SHIFT, MVS_LEAST_PROBABILITY, POISSON_LARGEST_COUNT, BootstrapKind
from gpu_core.backends.contracts.sampling import Bootstrap
from gpu_core.backends.contracts.search import ScoreRule
from gpu_core.backends.fixed_point import scale_for
from gpu_core.dataset.dataset import Dataset
from gpu_core.exact import exact_exp, exact_log, from_bits
from gpu_core.jit import kernel, row_function
from gpu_core.randomness import Purpose, stream_key


@dataclass(frozen=True)
class Sampling:
    """How one tree's sample is drawn and scored."""

    bootstrap: Bootstrap
    scales: tuple[float, float]  # what gradients, and weights, are multiplied by before they become integers
    noise: float  # the standard deviation of the noise that `random_strength` adds to split scores


def plan_sampling(
    data: Dataset, tree: int, magnitudes: NDArray[np.int64], last_leaves: NDArray[np.float64] | None
) -> Sampling:
    """Choose the bootstrap, the fixed-point scales and the noise for tree number `tree`.

    `magnitudes[0]` counts the rows that are bootstrapped; any other row of it only has to fit the scales. `last_leaves`
    are the previous tree's values, which give MVS its default regulariser.
    """
    options = data.options
    summaries = [norm_statistics(counts) for counts in magnitudes]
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
        bootstrap, largest_factor = _bootstrap_without_gradients(data, key, log_rows)
        largest_gradient = largest_norm * largest_factor

    bounds = largest_gradient, data.largest_weight * (data.newton_bound or 1.0) * largest_factor
    # The noise fades once the model has taken about ln(rows) full steps.
    fading = 1 / (1 + exact_exp(tree * options.learning_rate - log_rows))
    return Sampling(
        bootstrap,
        (scale_for(bounds[0], data.term_limit), scale_for(bounds[1], data.term_limit)),
        options.random_strength * root_mean_square * fading,
    )


def score_rule(data: Dataset, sampling: Sampling, permutation: int, roots: int = 1) -> ScoreRule:
    """How the sample's histograms become split scores. Ordered boosting has two `roots` a fold, its body and tail."""
    folds = -(-roots // 2)
    return ScoreRule(
        data.dimensions,
        gradient_unit=1 / sampling.scales[0],
        weight_unit=1 / sampling.scales[1],
        cosine=data.options.score_function.endswith("Cosine"),
        paired=data.ordered,
        l2=data.l2[permutation * folds : (permutation + 1) * folds],
    )


def _bootstrap_without_gradients(data: Dataset, key: np.uint64, log_rows: float) -> tuple[Bootstrap, float]:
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


@row_function
def _bucket_middle(bucket: int) -> float:
    return from_bits((2 * bucket + 1) << (MAGNITUDE_SHIFT - 1))


@kernel
def norm_statistics(magnitudes: NDArray[np.int64]) -> tuple[float, float, float]:
    """The gradient norm's mean and root mean square, each to a few percent, and a bound on it."""
    rows, norms, squares, top = 0, 0.0, 0.0, 0
    for bucket in range(len(magnitudes)):
        if magnitudes[bucket]:
            rows += magnitudes[bucket]
            norms += magnitudes[bucket] * math.sqrt(_bucket_middle(bucket))
            squares += magnitudes[bucket] * _bucket_middle(bucket)
            top = bucket
    rows = max(rows, 1)  # the only fold of a single row has no tail
    return norms / rows, math.sqrt(squares / rows), math.sqrt(from_bits((top + 1) << MAGNITUDE_SHIFT))


@kernel
def mvs_threshold(magnitudes: NDArray[np.int64], regulariser: float, share: float) -> float:
    """The t at which the probabilities min(1, r / t) add up to `share` of the rows, where r = sqrt(|g|^2 + reg)."""
    rows = magnitudes.sum()
    certain, sum_below, threshold = rows, 0.0, 0.0
    # Take the buckets in from the smallest, for as long as their rows are not certain to be drawn.
    for bucket in range(len(magnitudes)):
        if magnitudes[bucket]:
            r = math.sqrt(_bucket_middle(bucket) + regulariser)
            if 0.0 < threshold <= r:
                break
            certain -= magnitudes[bucket]
            sum_below += magnitudes[bucket] * r
            threshold = sum_below / (share * rows - certain) if share * rows > certain else 0.0
    return threshold if rows else 1.0


@kernel
def mean_leaf_norm(values: NDArray[np.float64]) -> float:
    total = 0.0
    for leaf in range(len(values)):
        square = 0.0
        for value in values[leaf]:
            square += value * value
        total += math.sqrt(square)
    return total / len(values)
