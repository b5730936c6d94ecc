"""The training data on the host, quantized, before it is handed to shards."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import exact_sum, term_limit
from gpu_core.ctrs.targets import ctr_targets
from gpu_core.data.quantization import QuantizedFeatures
from gpu_core.model.ctr_tables import CtrTargets
from gpu_core.objectives.losses import LOSSES, Loss
from gpu_core.options.resolved import ResolvedOptions


@dataclass(frozen=True)
class Dataset:
    """Arrays hold the learn rows, then the eval rows. A row's position here is its global number.

    Whatever is derived here comes from all the rows, so that it is the same for any number of shards.
    """

    options: ResolvedOptions
    features: QuantizedFeatures
    target: NDArray[np.float64]
    weight: NDArray[np.float64]
    metric_weight: NDArray[np.float64]
    baseline: NDArray[np.float64] | None  # [dimensions, rows]
    dimensions: int
    class_count: int | None

    @property
    def learn_count(self) -> int:
        return self.features.learn_count

    @property
    def loss(self) -> Loss:
        return LOSSES[self.options.loss_function]

    @cached_property
    def bias(self) -> NDArray[np.float64]:
        learn = slice(self.learn_count)
        average = self.options.boost_from_average
        return np.full(
            self.dimensions, average and self.loss.average_score(self.target[learn], self.weight[learn]), float
        )

    def starting_scores(self, rows: slice | NDArray[np.int64]) -> NDArray[np.float64]:
        """[dimensions, rows], or [dimensions, 1] if all rows start alike."""
        return self.bias[:, None] if self.baseline is None else self.bias[:, None] + self.baseline[:, rows]

    def spread(self, rows: slice) -> float:
        """The largest distance from a target to its starting score."""
        scores, target = self.starting_scores(rows), self.target[rows]
        return max(float(np.abs(target - output).max()) for output in scores)

    @cached_property
    def term_limit(self) -> float:
        return term_limit(self.learn_count)

    @cached_property
    def largest_weight(self) -> float:
        return float(self.weight[: self.learn_count].max())

    @cached_property
    def l2(self) -> float:
        """The leaves' regulariser, in units of the mean weight so that scaling all weights changes nothing."""
        mean_weight = exact_sum(self.weight[: self.learn_count]) / self.learn_count
        return (self.options.l2_leaf_reg or 1e-20) * mean_weight

    @cached_property
    def one_hot_features(self) -> list[int]:
        features = enumerate(self.features.space.categorical)
        return [index for index, feature in features if 2 <= feature.cardinality <= self.options.one_hot_max_size]

    @cached_property
    def ctr_features(self) -> list[int]:
        features = enumerate(self.features.space.categorical)
        return [index for index, feature in features if feature.cardinality > max(1, self.options.one_hot_max_size)]

    @cached_property
    def ctr_targets(self) -> CtrTargets:
        return ctr_targets(self.target[: self.learn_count], self.class_count)

    @property
    def permutation_count(self) -> int:
        """The last permutation gives the model's leaves, and trees are searched on the others, if there are any."""
        return self.options.permutation_count if self.ctr_features else 1
