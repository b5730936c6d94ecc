"""Drawing a tree's sample: the derivatives, then the bootstrap, scales and noise, then the rows.

Those three come from the *magnitudes*: an integer histogram of the rows' squared gradient norms, which shards can
add up.
"""

import math
import operator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs, new_record
from gpu_core.backends.constants import MAGNITUDE_SHIFT, MVS_LEAST_PROBABILITY, POISSON_LARGEST_COUNT, BootstrapKind
from gpu_core.backends.contracts.recording import Recorder
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.contracts.search import ScoreRule
from gpu_core.backends.cpu.primitives import i64
from gpu_core.backends.fixed_point import scale_for
from gpu_core.dataset.dataset import Dataset
from gpu_core.exact import exact_exp, exact_log, from_bits
from gpu_core.jit import kernel, row_function, subroutine
from gpu_core.randomness import Purpose, random_bits, stream_key
from gpu_core.shards.communicator import Shards
from gpu_core.shards.shard import Shard, sole_shard

# Nearly all buckets are empty, and are passed over so many at a time.
_SKIPPED_BUCKETS = 64


class _Rule(NamedTuple):
    """What is the same for the samples of all trees."""

    keys: tuple[np.uint64, np.uint64, np.uint64]  # of the bootstrap, the noise and `rsm`
    subsample: float
    mvs_regulariser: float  # negative for the default
    largest_factor: float  # the largest weight that a bootstrap other than MVS gives
    largest_weight: float
    term_limit: float
    log_rows: float
    learning_rate: float
    random_strength: float


class Sampler:
    """Has the shards compute their derivatives and draw their sample, tree after tree."""

    def __init__(self, data: Dataset, shards: Shards) -> None:
        options, log_rows = data.options, exact_log(float(data.learn_count))
        self._shards = shards
        self._recorded: Recorder = shards.new_recorder() if sole_shard(shards) else operator.call
        self.sampling = sampling = new_record(Sampling)
        sampling.kind, sampling.first, sampling.second, largest_factor = _bootstrap(data, log_rows)
        seed = options.random_seed
        self._rule = _Rule(
            (
                stream_key(seed, Purpose.BOOTSTRAP),
                stream_key(seed, Purpose.NOISE),
                stream_key(seed, Purpose.FEATURE_SAMPLE),
            ),
            float(options.subsample),
            -1.0 if options.mvs_reg is None else float(options.mvs_reg),
            largest_factor,
            data.largest_weight * (data.newton_bound or 1.0),
            data.term_limit,
            log_rows,
            float(options.learning_rate),
            float(options.random_strength),
        )
        self._progress = np.zeros(2)  # the tree's number, and the mean norm of the last one's leaves
        self._magnitudes: dict[int, Longs] = {}  # by permutation, of derivatives that no sample has been drawn from

    def compute_derivatives(self, permutation: int) -> None:
        """Compute the derivatives ahead of `draw`. The raw scores must not change in between."""
        self._magnitudes = {permutation: self._recorded(self._compute_derivatives, permutation)}

    def draw(self, tree: int, permutation: int, last_leaves: Floats | None) -> None:
        """Draw the sample of tree number `tree`. The previous tree's values give MVS its default regulariser."""
        self._progress[0], self._progress[1] = tree, -1.0 if last_leaves is None else _mean_leaf_norm(last_leaves)
        if permutation not in self._magnitudes:
            self.compute_derivatives(permutation)
        self._recorded(self._draw, permutation)
        self._magnitudes = {}

    def _compute_derivatives(self, permutation: int) -> Longs:
        return self._shards.reduce(Shard.compute_derivatives, permutation)

    def _draw(self, permutation: int) -> None:
        magnitudes = self._magnitudes[permutation]
        self._shards.backend.on_host(_plan_sampling, magnitudes, self._rule, self._progress, self.sampling)
        self._shards.broadcast(Shard.draw_sample, permutation, self.sampling)


def score_rule(data: Dataset, sampling: Sampling, permutation: int, roots: int = 1) -> ScoreRule:
    """How the sample's histograms become split scores. Ordered boosting has two `roots` a fold, its body and tail."""
    folds = -(-roots // 2)
    l2 = data.l2[permutation * folds : (permutation + 1) * folds]
    return ScoreRule(data.dimensions, data.options.score_function.endswith("Cosine"), data.ordered, l2, sampling)


def _bootstrap(data: Dataset, log_rows: float) -> tuple[BootstrapKind, float, float, float]:
    """The bootstrap's kind, its two numbers and the largest weight that it can give. MVS finds those for each tree."""
    options = data.options
    if options.bootstrap_type == "Bayesian":
        # Only about one row in three trees draws more. Without the cap, a high temperature would use up the scale.
        cap = log_rows + 1
        largest = exact_exp(options.bagging_temperature * exact_log(cap))
        return BootstrapKind.BAYESIAN, options.bagging_temperature, cap, largest
    if options.bootstrap_type == "Poisson":
        left_out = 1 - options.subsample
        return BootstrapKind.POISSON, -exact_log(left_out), left_out, float(POISSON_LARGEST_COUNT)
    if options.bootstrap_type == "Bernoulli":
        return BootstrapKind.BERNOULLI, options.subsample, 0.0, 1.0
    return (
        BootstrapKind.MVS if options.bootstrap_type == "MVS" and options.subsample < 1 else BootstrapKind.NO,
        0,
        0,
        1.0,
    )


@kernel
def _plan_sampling(magnitudes: Longs, rule: _Rule, progress: Floats, sampling: Sampling) -> None:
    """Choose a tree's random keys, MVS threshold, fixed-point scales and noise.

    `magnitudes[0]` counts the rows that are bootstrapped; any other row of it only has to fit the scales.
    """
    tree, last_leaf_norm = i64(progress[0]), progress[1]
    sampling.key, sampling.noise_key = random_bits(rule.keys[0], tree), random_bits(rule.keys[1], tree)
    sampling.rsm_key = random_bits(rule.keys[2], tree)
    room, largest_norm = np.empty((2, magnitudes.shape[1]), np.int64), 0.0
    for tally in range(len(magnitudes) - 1, -1, -1):
        buckets, counts = _occupied(magnitudes[tally], room)
        mean_norm, root_mean_square, bound = _norm_statistics(buckets, counts)
        largest_norm = max(largest_norm, bound)

    largest_factor = rule.largest_factor
    largest_gradient = largest_norm * largest_factor
    if sampling.kind == BootstrapKind.MVS:
        typical = mean_norm if last_leaf_norm < 0.0 else last_leaf_norm
        regulariser = typical * typical if rule.mvs_regulariser < 0.0 else rule.mvs_regulariser
        threshold = mvs_threshold(buckets, counts, regulariser, rule.subsample)
        sampling.first, sampling.second = 1 / threshold, regulariser
        largest_factor = 1 / max(MVS_LEAST_PROBABILITY, min(1.0, math.sqrt(regulariser) / threshold))
        # Leaves, and so the threshold, can dwarf gradients that are not in the target's units.
        largest_gradient = min(max(largest_norm, threshold), largest_norm * largest_factor)
    sampling.gradient_scale = scale_for(largest_gradient, rule.term_limit)
    sampling.weight_scale = scale_for(rule.largest_weight * largest_factor, rule.term_limit)
    # The noise fades once the model has taken about ln(rows) full steps.
    fading = 1 / (1 + exact_exp(tree * rule.learning_rate - rule.log_rows))
    sampling.noise = rule.random_strength * root_mean_square * fading


@subroutine
def _occupied(magnitudes: Longs, room: Longs) -> tuple[Longs, Longs]:
    """The buckets that have rows, and their counts."""
    found = 0
    for start in range(0, len(magnitudes), _SKIPPED_BUCKETS):
        some, rows = magnitudes[start : start + _SKIPPED_BUCKETS], 0
        for i in range(len(some)):
            rows |= some[i]
        for i in range(len(some) if rows else 0):
            room[0, found], room[1, found] = start + i, some[i]
            found += some[i] != 0
    return room[0, :found], room[1, :found]


@row_function
def _bucket_middle(bucket: int) -> float:
    return from_bits((2 * bucket + 1) << (MAGNITUDE_SHIFT - 1))


@subroutine
def _norm_statistics(buckets: Longs, counts: Longs) -> tuple[float, float, float]:
    """The gradient norm's mean and root mean square, each to a few percent, and a bound on it."""
    rows, norms, squares, top = 0, 0.0, 0.0, 0
    for i in range(len(buckets)):
        rows, top = rows + counts[i], buckets[i]
        norms += counts[i] * math.sqrt(_bucket_middle(top))
        squares += counts[i] * _bucket_middle(top)
    rows = max(rows, 1)  # the only fold of a single row has no tail
    return norms / rows, math.sqrt(squares / rows), math.sqrt(from_bits((top + 1) << MAGNITUDE_SHIFT))


@kernel
def mvs_threshold(buckets: Longs, counts: Longs, regulariser: float, share: float) -> float:
    """The t at which the probabilities min(1, r / t) add up to `share` of the rows, where r = sqrt(|g|^2 + reg)."""
    rows = 0
    for count in counts:
        rows += count
    certain, sum_below, threshold = rows, 0.0, 0.0
    # Take the buckets in from the smallest, for as long as their rows are not certain to be drawn.
    for i in range(len(buckets)):
        r = math.sqrt(_bucket_middle(buckets[i]) + regulariser)
        if 0.0 < threshold <= r:
            break
        certain -= counts[i]
        sum_below += counts[i] * r
        threshold = sum_below / (share * rows - certain) if share * rows > certain else 0.0
    return threshold if rows else 1.0


@kernel
def _mean_leaf_norm(values: NDArray[np.float64]) -> float:
    total = 0.0
    for leaf in range(len(values)):
        square = 0.0
        for value in values[leaf]:
            square += value * value
        total += math.sqrt(square)
    return total / len(values)
