"""Shards for ranking losses, under which a row's derivatives depend on the rest of its group."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs
from gpu_core.backends.constants import MeasureKind
from gpu_core.backends.contracts.leaves import LeafScales, LeafState
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.ranking import DeviceGroups, GroupLossSpec, GroupRun, PairColumns, PairDraw
from gpu_core.backends.contracts.raw_scores import MeasureSum, RawScores, Span
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import ColumnBatch, Share
from gpu_core.candidates.columns import CandidateColumns
from gpu_core.objectives.ranking import GroupLoss
from gpu_core.randomness import Purpose, stream_key
from gpu_core.shards.shard import Shard
from gpu_core.shards.shard_data import ShardData

# A tree draws its pairs once for the search, and again for the leaves.
_FOR_SEARCH, _FOR_LEAVES = 1, 2


class GroupShard(Shard):
    """Computes each row's terms group by group. The kernels of pointwise losses then read them as `LossKind.GIVEN`."""

    def __init__(
        self, backend: Backend, shard_data: ShardData, share: Share, build_columns: Callable[[], CandidateColumns]
    ) -> None:
        super().__init__(backend, shard_data, share, build_columns)
        loss, options = shard_data.options.loss, shard_data.options
        assert isinstance(loss, GroupLoss) and shard_data.groups is not None
        self._kind, self._parameters = loss.group_kind, loss.group_parameters()
        self._search_parameters = self._parameters
        self._seed, self._tree = options.random_seed, 0
        self._by_curvature = options.score_function.startswith("Newton")
        self._cap = shard_data.largest_weight * shard_data.newton_bound

        # Ordered boosting's copies of the rows have their groups too.
        laid_out = np.concatenate([np.arange(self._row_count), *shard_data.fold_orders])
        firsts, (ranges, positions, pair_weight), largest = shard_data.groups
        self._starts = np.append(np.flatnonzero(firsts[laid_out]), len(laid_out))
        arrays = self._starts, ranges[laid_out] if len(ranges) else ranges, positions, pair_weight
        starts, ranges, positions, pair_weight = map(backend.upload, arrays)
        self._groups = DeviceGroups(starts, ranges, positions, pair_weight, largest, shard_data.learn_rows.start)

        entries, raw_scores = self._layout.entries, self._raw_scores
        ones = backend.upload(np.ones(entries))
        # The raw scores, with each entry's three terms in place of its targets.
        self._with_terms = RawScores(
            raw_scores.scores, backend.empty((3, entries), np.float64), ones, ones, raw_scores.leaves
        )
        self._term_spans = np.array([_by_entry(Span(*span)) for span in self._fitted_spans], np.int64)
        self._fitted_runs = self._group_runs([span._replace(length=span.fitted) for span in self._layout.spans])

    def compute_derivatives(self, permutation: int) -> Longs:
        runs = self._group_runs([root.span for root in self._layout.roots[permutation]])
        loss = GroupLossSpec(self._kind, self._search_parameters, self._key(_FOR_SEARCH), self._by_curvature)
        self._compute_terms(loss, runs, np.empty((len(runs), 0)))
        return super().compute_derivatives(permutation)

    def sum_leaves(
        self, values: Floats, active: NDArray[np.bool_], scales: LeafScales, state: LeafState | None = None
    ) -> Longs:
        loss = GroupLossSpec(self._kind, self._parameters, self._key(_FOR_LEAVES), True)
        self._compute_terms(loss, self._fitted_runs, values[..., 0])
        return self.backend.sum_leaves(self._loss, self._with_terms, self._term_spans, values, active, scales, state)

    def add_leaves(self, values: Floats, model_values: Floats) -> None:
        super().add_leaves(values, model_values)
        self._tree += 1

    def keep_scores(self) -> None:
        super().keep_scores()
        self._kept_tree = self._tree

    def restore_scores(self) -> None:
        super().restore_scores()
        self._tree = self._kept_tree

    def sum_costs(self, on_eval: bool, scale: float, limit: float) -> Longs:
        """Sum the weighted costs of the learn or the eval rows, laid out as the one row of `sum_measures`."""
        span = self._metric_span(on_eval)
        loss = GroupLossSpec(self._kind, self._parameters, np.uint64(0), False)
        self._compute_terms(loss, self._group_runs([span]), np.empty((1, 0)))
        own = _by_entry(self._share_of(span, span.length))
        costs = MeasureSum(MeasureKind.LOSS, self._loss, scale)
        return self.backend.sum_measures([costs], self._with_terms, own, limit)

    def _compute_span_derivatives(self, span: Span, start: int, magnitudes: Array) -> None:
        # The third term is already the weight that the score asks for, so it is always read as a curvature.
        given = self._with_terms, _by_entry(span)
        self.backend.compute_derivatives(self._loss, *given, self._cap, self._derivatives, start, magnitudes)

    def _compute_terms(self, loss: GroupLossSpec, runs: Longs, values: Floats) -> None:
        """Fill `_with_terms` with the rows' terms, at their raw scores plus their leaves' `values`."""
        self.backend.compute_group_terms(loss, self._groups, self._raw_scores, runs, values, self._with_terms.targets)

    def _key(self, stage: int) -> np.uint64:
        return stream_key(self._seed, Purpose.BOOTSTRAP, self._tree, stage)

    def _group_runs(self, spans: Sequence[Span]) -> Longs:
        runs = []
        for span in spans:
            first, end = self._starts.searchsorted((span.row_start, span.row_start + span.length))
            runs.append(GroupRun(first, end, span.score_start - span.row_start, span.leaf_start - span.row_start))
        return np.array(runs, np.int64)


def _by_entry(span: Span) -> Span:
    """The span with its rows numbered as their raw scores are, which is how their terms are stored."""
    return span._replace(row_start=span.score_start)


class PairShard(GroupShard):
    """The shard of PairLogitPairwise, which sums pairs into buckets in place of rows into histograms.

    The bootstrap draws pairs, not rows, so there is no sample: a row's node is kept where its leaf will be.
    """

    def __init__(
        self, backend: Backend, shard_data: ShardData, share: Share, build_columns: Callable[[], CandidateColumns]
    ) -> None:
        super().__init__(backend, shard_data, share, build_columns)
        self._subsample = shard_data.options.subsample if shard_data.options.bootstrap_type == "Bernoulli" else 1.0
        self._search_parameters = np.array([self._subsample])
        self._learn_groups = int(self._starts.searchsorted(self._learn_count))
        self._buckets = backend.empty((0,), np.int64)
        self._constant = backend.upload(np.zeros((self._row_count, 1), np.uint8))

    def draw_sample(self, permutation: int, sampling: Sampling) -> None:
        self.mark_leaves((), [permutation])
        self._level = 0

    def _split_sample(self, level: int, permutation: int) -> None:
        columns, own = self.columns, np.array([level], np.int32)
        columns.locate(own, [permutation])
        self.backend.mark_leaves(
            columns.splits, own, level, columns.table.locations[permutation], self._leaves[permutation]
        )
        self._level = level + 1

    def bucket_pairs(self, batch: ColumnBatch, first: int, end: int, scale: float) -> Array:
        columns, nodes = batch.columns, self._leaves[batch.permutation]
        _, rows, width = columns.bins.shape
        group, lane = np.divmod(np.arange(first, end), width)
        bases = columns.slots[group].astype(np.int64) * rows * width + lane
        run = PairColumns(columns.bins, bases, columns.offsets[first : end + 1] - columns.offsets[first])
        return self._bucket(PairDraw(self._key(_FOR_SEARCH), self._subsample), nodes, 1 << self._level, run, scale)

    def weigh_links(self, permutation: int, leaf_count: int, scale: float) -> Longs:
        """The weight of all pairs as [leaves, leaves], by their winner's leaf and their loser's."""
        constant = PairColumns(self._constant, np.zeros(1, np.int64), np.arange(2, dtype=np.int32))
        buckets = self._bucket(PairDraw(np.uint64(0), 1.0), self._leaves[permutation], leaf_count, constant, scale)
        return self._from_first_shard(np.array(self.backend.download(buckets)[:, :-1, 0, 0]))

    def _bucket(self, draw: PairDraw, nodes: Array, node_count: int, run: PairColumns, scale: float) -> Array:
        shape = node_count, node_count + 1, int(run.offsets[-1]), 2
        size = int(np.prod(shape))
        if self._buckets.shape[0] < size:
            self._buckets = self.backend.empty((size,), np.int64)
        buckets = self._buckets[:size].reshape(*shape)
        gradient = self._derivatives[0]
        self.backend.bucket_pairs(self._groups, self._learn_groups, draw, nodes, gradient, run, scale, buckets)
        return buckets
