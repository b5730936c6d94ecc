"""The training data on the host, quantized, before it is handed to shards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.raw_scores import RowLoss
from gpu_core.backends.fixed_point import exact_sum, term_limit
from gpu_core.candidates.ctr_columns import CtrCatalog, catalog_ctrs
from gpu_core.candidates.feature_weights import FeatureWeights
from gpu_core.dataset.score_layout import ScoreLayout, ordered_layout, plain_layout
from gpu_core.features.quantization import host_threads
from gpu_core.features.quantized import QuantizedFeatures
from gpu_core.model.ctr_tables import CtrTable, build_ctr_tables
from gpu_core.model.trees import Tensor, Tree
from gpu_core.objectives.groups import Groups, Partners
from gpu_core.objectives.loss import Bounds, Loss, StartingRows
from gpu_core.objectives.ranking import GroupLoss
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.randomness import block_permutations

# All that growing a tree asks of the rows as a whole.
_SUMMARY = (
    "bias", "bounds", "curvature_unit", "feature_weights", "gradient_gains", "l2", "largest_weight", "least_target",
    "pair_weight", "row_loss",
)  # fmt: skip


@dataclass(frozen=True)
class Dataset:
    """The quantized features, targets and weights of a training, and what its stages derive from them.

    Arrays hold the learn rows, then the eval rows. A row's position here is its global number. Whatever is derived here
    comes from all the rows, so that it is the same for any number of shards.
    """

    options: ResolvedOptions
    features: QuantizedFeatures
    targets: NDArray[np.float64]  # [T, rows]
    weight: NDArray[np.float64]
    metric_weight: NDArray[np.float64]
    baseline: NDArray[np.float64] | None  # [dimensions, rows]
    dimensions: int
    class_count: int | None
    groups: Groups | None = None

    def summary(self) -> "Dataset":
        """A copy with no rows, but with what was derived from them, for a shard that holds only some."""
        features, none = replace(self.features.without_rows(), learn_count=self.learn_count), np.empty(0)
        arrays = np.empty((len(self.targets), 0)), none, none, None
        summary = Dataset(self.options, features, *arrays, self.dimensions, self.class_count)
        vars(summary).update({name: getattr(self, name) for name in _SUMMARY})
        vars(summary)["start"] = None  # so that nothing more is derived from no rows
        return summary

    @property
    def learn_count(self) -> int:
        return self.features.learn_count

    @property
    def target(self) -> NDArray[np.float64]:
        """The first target, which is the one that CTRs see."""
        first: NDArray[np.float64] = self.targets[0]
        return first

    @property
    def loss(self) -> Loss:
        return self.options.loss

    @cached_property
    def row_loss(self) -> RowLoss:
        """The loss as the kernels take it."""
        tuning = self.loss.tuning(self.start, self.options.leaf_estimation_method == "Reweighted")
        return self.loss.row_loss(self.dimensions, tuning)

    @cached_property
    def bias(self) -> NDArray[np.float64]:
        """The raw score [dimensions] that every row starts from, besides any baseline."""
        if not self.options.boost_from_average:
            return np.zeros(self.dimensions)
        return np.array(self.loss.average_scores(self.targets[:, : self.learn_count], self.weight[: self.learn_count]))

    def starting_scores(self, rows: slice | NDArray[np.int64]) -> NDArray[np.float64]:
        """The raw scores before the first tree: [dimensions, rows], or [dimensions, 1] if all rows start alike."""
        return self.bias[:, None] if self.baseline is None else self.bias[:, None] + self.baseline[:, rows]

    def start_of(self, rows: slice) -> StartingRows:
        groups = self.groups and self.groups.part(rows)
        return StartingRows(self.targets[:, rows], self.weight[rows], self.starting_scores(rows), groups)

    @cached_property
    def start(self) -> StartingRows:
        """The learn rows before the first tree."""
        return self.start_of(slice(self.learn_count))

    @cached_property
    def bounds(self) -> Bounds:
        """Bounds on the loss's terms, from which fixed-point scales are chosen."""
        return self.loss.bounds(self.start)

    @cached_property
    def gradient_gains(self) -> NDArray[np.float64]:
        return self.loss.gradient_gains(self.start)

    @cached_property
    def curvature_unit(self) -> float:
        return self.loss.curvature_unit(self.start)

    @cached_property
    def least_target(self) -> float:
        """The smallest magnitude of a learn row's target."""
        return float(np.abs(self.start.targets).min())

    @cached_property
    def pair_weight(self) -> float:
        """The total weight of the learn rows' pairs, under a ranking loss."""
        return self.partners.of_rows(slice(self.learn_count)).total_weight() if isinstance(self.loss, GroupLoss) else 0

    @cached_property
    def partners(self) -> Partners:
        """The rows that each row is paired with, under a ranking loss."""
        assert isinstance(self.loss, GroupLoss) and self.groups is not None
        return self.loss.partners(self.groups, self.target)

    @cached_property
    def newton_bound(self) -> float:
        """The largest curvature that a split's score counts, or 0 if it counts weights."""
        if isinstance(self.loss, GroupLoss):  # Its rows pass either their curvature or their weight as a curvature.
            return self.bounds.hessian if self.loss.of_pairs else max(1.0, self.bounds.hessian)
        return self.bounds.hessian if self.options.score_function.startswith("Newton") else 0.0

    @property
    def statistics(self) -> int:
        """The number of sums in a histogram's cell: the gradients, and then the curvatures or the weight."""
        return self.dimensions + (self.dimensions if self.newton_bound else 1)

    @cached_property
    def term_limit(self) -> float:
        """The largest fixed-point term that a learn row may add to a sum."""
        return term_limit(self.learn_count)

    @cached_property
    def largest_weight(self) -> float:
        return float(self.weight[: self.learn_count].max())

    @cached_property
    def l2(self) -> NDArray[np.float64]:
        """Each score set's regulariser, in units of its rows' mean weight, so that the weights' scale is irrelevant."""
        layout = self.score_layout(self.learn_count, len(self.target))
        weights = np.concatenate(
            [self.weight, *(self.weight[self.orders[p]] for p in range(len(layout.permuted_leaves)))]
        )
        means = [exact_sum(weights[span.row_start :][: span.fitted]) / span.fitted for span in layout.spans]
        # A fold's body may weigh nothing at all.
        return np.array([(self.options.l2_leaf_reg or 1e-20) * (mean or means[-1]) for mean in means])

    @cached_property
    def feature_weights(self) -> FeatureWeights:
        return FeatureWeights(self.options.feature_weights or {}, self.features)

    @cached_property
    def one_hot_features(self) -> list[int]:
        features = enumerate(self.features.space.categorical)
        return [index for index, feature in features if 2 <= feature.cardinality <= self.options.one_hot_max_size]

    @cached_property
    def ctr_features(self) -> list[int]:
        features = enumerate(self.features.space.categorical)
        return [index for index, feature in features if feature.cardinality > max(1, self.options.one_hot_max_size)]

    @cached_property
    def ctrs(self) -> CtrCatalog:
        named = [(feature, self.features.space.categorical[feature].column) for feature in self.ctr_features]
        return catalog_ctrs(self.options, named, self.target[: self.learn_count], self.class_count)

    def ctr_tables(self, trees: Sequence[Tree]) -> Mapping[Tensor, CtrTable]:
        """Build the tables that a model needs to compute these trees' CTRs for new rows."""
        if not self.ctr_features:
            return {}
        return build_ctr_tables(trees, self.features, self.ctrs.targets, host_threads(self.options, self.learn_count))

    @property
    def ordered(self) -> bool:
        return self.options.boosting_type == "Ordered"

    @property
    def permutation_count(self) -> int:
        """How many permutations are in use. Trees are searched on all but the last, if there are several."""
        return self.options.permutation_count if self.ctr_features or self.ordered or self.features.permuted else 1

    @cached_property
    def orders(self) -> NDArray[np.uint32]:
        """The permutations, as [permutations, learn rows]: the row at each position."""
        return self.first_orders(self.permutation_count)

    def first_orders(self, count: int) -> NDArray[np.uint32]:
        """The first `count` permutations, however many the trees use."""
        block, seed = self.options.fold_permutation_block, self.options.random_seed
        if self.groups:
            return self.groups.part(slice(self.learn_count)).permutations(count, block, seed)
        return block_permutations(self.learn_count, count, block, seed)

    def score_layout(self, learn_count: int, row_count: int) -> ScoreLayout:
        """The layout of the score sets in a shard of this size."""
        if self.ordered:
            multiplier, groups = self.options.fold_len_multiplier, self.groups
            ends = [groups.ends_in(order) for order in self.orders] if groups else ()
            return ordered_layout(learn_count, row_count, self.permutation_count, multiplier, ends)
        return plain_layout(learn_count, row_count, self.permutation_count)
