"""A shard: some of the rows on one device, with their raw scores, and all that training does to them.

The boosting loop and the growers make the decisions, and call these methods to have the rows read or changed. For one
tree they call, in order:

    compute_derivatives, draw_sample      the sample
    level_histograms, take_split          the search, at each level of an oblivious tree ...
    node_histograms, divide_nodes         ... or for some nodes of a non-symmetric one
    mark_leaves, or mark_nodes            each row's leaf
    weigh_leaves, sum_leaves              leaf estimation
    add_leaves, sum_measures              the raw scores, and their metrics
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.leaves import LeafScales, LeafState, RadixDigit
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.raw_scores import MeasureSum, RawScores, Span
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.interface import Backend
from gpu_core.candidates.batches import ColumnBatch, ColumnSplit, Share
from gpu_core.candidates.columns import CandidateColumns
from gpu_core.shards.communicator import Shards
from gpu_core.shards.histograms import Histograms
from gpu_core.shards.shard_data import ShardData


class Shard:
    """Holds rows on a device, and runs the back end's kernels on them.

    Under FeatureParallel all shards hold the same rows. Each then sums only its `share` of them, so that their answers
    still add up.
    """

    def __init__(
        self, backend: Backend, shard_data: ShardData, share: Share, build_columns: Callable[[], CandidateColumns]
    ) -> None:
        self.backend = backend
        self._objective, self._loss = shard_data.options.loss, shard_data.row_loss
        self._dimensions, self._newton = shard_data.dimensions, shard_data.newton_bound
        self._first_row = shard_data.learn_rows.start
        self._learn_count, self._row_count = len(shard_data.learn_rows), len(shard_data.weight)
        self._layout = layout = shard_data.layout
        self._share = share
        self._averaged = shard_data.options.average_permutations and shard_data.permutation_count > 1
        self._spans = np.array(_with_eval_span(layout.spans) if self._averaged else layout.spans, np.int64)
        self._fitted_spans = np.array([self._share_of(span, span.fitted) for span in layout.spans], np.int64)
        self._raw_scores = _starting_raw_scores(backend, shard_data)

        # The row at each position of a score set: only folds are kept in permuted order.
        self._rows_at = [backend.upload(order) for order in shard_data.fold_orders]
        if not self._rows_at:
            self._rows_at = [backend.upload(np.arange(self._learn_count, dtype=np.uint32))] * len(layout.roots)
        self._roots = len(layout.roots[0])
        most_nodes = self._roots * 2 ** max(0, shard_data.options.depth - 1)
        self._derivatives = backend.empty((shard_data.statistics, layout.most_searched), np.float64)
        self._sample = backend.new_sample(layout.most_searched, shard_data.statistics, most_nodes)
        self._histograms = Histograms(backend, shard_data.statistics, most_nodes)
        # Last, because the cache of CTRs takes a share of whatever memory is still free.
        self.columns = build_columns()
        leaves, count = self._raw_scores.leaves, self._row_count
        # Each permutation's, in row order.
        self._leaves = [leaves[p * count : (p + 1) * count] for p in range(shard_data.permutation_count)]

    def compute_derivatives(self, permutation: int) -> NDArray[np.int64]:
        """Compute the derivatives of the rows that a tree is searched on, and keep them for `draw_sample`.

        Returns the magnitudes (`trees.sampling`) of the rows that are bootstrapped, and under Ordered boosting also
        those of the folds' bodies.
        """
        roots, start = self._layout.roots[permutation], 0
        magnitudes = self.backend.new_magnitudes(min(2, len(roots)), self._learn_count)
        for span, _, bootstrapped in roots:
            self._compute_span_derivatives(span, start, magnitudes[0 if bootstrapped else 1])
            start += span.length
        return self._from_first_shard(self.backend.read_magnitudes(magnitudes))

    def _compute_span_derivatives(self, span: Span, start: int, magnitudes: Array) -> None:
        self.backend.compute_derivatives(
            self._loss, self._raw_scores, span, self._newton, self._derivatives, start, magnitudes
        )

    def draw_sample(self, permutation: int, sampling: Sampling) -> None:
        """Draw the sample that the tree is searched on."""
        start = 0
        for number, (span, position, bootstrapped) in enumerate(self._layout.roots[permutation]):
            rows = self._rows_at[permutation][position : position + span.length]
            first_counter = self._first_row + position if bootstrapped else -1
            self.backend.draw_sample(
                self._sample, number, self._derivatives, start, rows, self._dimensions, sampling, first_counter
            )
            start += span.length

    def scored_part(self, batch: ColumnBatch) -> ColumnBatch:
        return batch

    def level_histograms(self, batch: ColumnBatch, level: int) -> Iterator[Array]:
        for chunk, first_node, from_parents in self._histograms.chunks(batch, self._roots << level, level > 0):
            self.backend.build_histograms(self._sample, batch.columns, chunk, first_node, from_parents)
            yield chunk

    def take_split(self, level: int, permutation: int | None) -> None:
        self.columns.add_level(level)
        if permutation is not None:
            self._split_sample(level, permutation)

    def _split_sample(self, level: int, permutation: int) -> None:
        columns = self.columns
        columns.locate(np.array([level], np.int32), [permutation])
        locations = columns.table.locations[permutation]
        self.backend.split_sample(self._sample, self._roots << level, columns.splits[level], locations)

    def node_histograms(self, batch: ColumnBatch, nodes: NDArray[np.int64], room: Array) -> Array:
        self.backend.build_node_histograms(self._sample, batch.columns, nodes, room)
        return room

    def divide_nodes(
        self, node_count: int, nodes: NDArray[np.int64], splits: Sequence[ColumnSplit], permutation: int
    ) -> None:
        """Divide some of the sample's nodes, each by its own split."""
        self.backend.divide_nodes(self._sample, node_count, self._tests(splits)[permutation], nodes)

    def count_node_rows(self, node_count: int) -> NDArray[np.int64]:
        return self.backend.count_node_rows(self._sample, node_count)

    def mark_nodes(self, splits: Sequence[ColumnSplit], children: NDArray[np.uint32]) -> None:
        """`mark_leaves` for a non-symmetric tree, on every permutation."""
        for tests, leaves in zip(self._tests(splits), self._leaves, strict=True):
            self.backend.mark_nodes(tests, children, leaves)

    def _tests(self, splits: Sequence[ColumnSplit]) -> NDArray[np.uint64]:
        """The splits as tests [permutations, splits, 4]."""
        table, locations = np.array(splits, np.int64), self.columns.table.locations
        tests = np.empty((len(locations), len(splits), 4), np.uint64)
        tests[..., :2], tests[..., 2:] = locations[:, table[:, 0]], table[:, 1:]
        return tests

    def mark_leaves(self, levels: Sequence[int], permutations: Sequence[int]) -> None:
        """Find each row's leaf under these levels of the oblivious tree.

        It depends on the permutation, since the row's CTRs do.
        """
        columns = self.columns
        # As many columns at once as the cache of tree CTRs holds.
        level_step = max(1, min(len(levels), columns.most_located))
        step = max(1, columns.most_located // level_step)
        for some in (permutations[start : start + step] for start in range(0, len(permutations), step)):
            for bit in range(0, max(1, len(levels)), level_step):
                own = np.array(levels[bit : bit + level_step], np.int32)
                columns.locate(own, some)
                for each in some:
                    self.backend.mark_leaves(
                        columns.splits, own, bit, columns.table.locations[each], self._leaves[each]
                    )
        for permutation in permutations:
            self._copy_to_folds(permutation)

    def read_structure(self, permutation: int, depth: int, scale: float) -> list[NDArray[Any]]:
        """Download the oblivious tree's splits, and the weights of its leaves on a permutation, as last marked."""
        weights = self.leaf_weights(permutation, 2**depth, scale)[0]
        return self.backend.download_together(self.columns.splits[:depth], weights)

    def drop_redundant_split(self, weights: Array) -> NDArray[np.int32]:
        """`Backend.drop_redundant_split`, on every permutation and fold."""
        return self.backend.drop_redundant_split(weights, self._raw_scores.leaves)

    def _copy_to_folds(self, permutation: int) -> None:
        """Under Ordered boosting, copy a permutation's leaf indices into the order that its folds are kept in."""
        for start in self._layout.permuted_leaves[permutation : permutation + 1]:
            permuted = self._raw_scores.leaves[start : start + self._learn_count]
            self.backend.gather_leaves(self._leaves[permutation], self._rows_at[permutation], permuted)

    def leaves(self, permutation: int) -> NDArray[np.uint16]:
        """Each learn and eval row's leaf, as last marked."""
        return self.backend.download(self._leaves[permutation])

    def weigh_leaves(self, permutation: int | None, leaf_count: int, scale: float) -> NDArray[np.int64]:
        """Download `leaf_weights`."""
        return self.backend.download(self.leaf_weights(permutation, leaf_count, scale))

    def leaf_weights(self, permutation: int | None, leaf_count: int, scale: float) -> Array:
        """The weights of one permutation's leaves on all learn rows, or with None those of each score set's."""
        spans = self._fitted_spans
        if permutation is not None:
            span = Span(0, 0, permutation * self._row_count, 0, 0)
            spans = np.array([self._share_of(span, self._learn_count)], np.int64)
        return self.backend.weigh_leaves(self._raw_scores, spans, leaf_count, scale)

    def sum_trial(self, state: LeafState, scales: LeafScales) -> None:
        """`sum_leaves` within the device, for a loss that its kernels know."""
        self.backend.sum_trial(self._loss, self._raw_scores, self._fitted_spans, state, scales)

    def sum_leaves(
        self, values: NDArray[np.float64], active: NDArray[np.bool_], scales: LeafScales, state: LeafState | None = None
    ) -> NDArray[np.int64]:
        """Sum the loss and its derivatives in each active leaf of each score set, at the raw scores plus `values`."""
        return self.backend.sum_leaves(self._loss, self._raw_scores, self._fitted_spans, values, active, scales, state)

    def count_residuals(self, prefixes: NDArray[np.uint32], digit: RadixDigit) -> NDArray[np.int64]:
        """Weigh each leaf's rows by one digit of their residuals, for Exact leaves."""
        return self.backend.count_residuals(self._raw_scores, self._fitted_spans, prefixes, digit)

    def add_leaves(self, values: NDArray[np.float64], model_values: NDArray[np.float64]) -> None:
        """Add its leaf's `values` [score sets, leaves, K] to each raw score. The eval rows get the model's."""
        if self._averaged:
            values = np.concatenate([values, model_values[None]])
        self.backend.add_leaves(self._raw_scores, self._spans, values)

    def add_fitted_leaves(self, fitted: Array, rate: float) -> NDArray[np.float64]:
        """`add_leaves` of values that are on the device, times the learning rate. Returns them for every span."""
        return self.backend.add_fitted_leaves(self._raw_scores, self._spans, fitted, rate)

    def shrink_scores(self, origins: NDArray[np.float64], factor: float) -> None:
        self.backend.shrink_scores(self._raw_scores, origins, factor)

    def keep_scores(self) -> None:
        """Keep a copy of every score set, for `restore_scores`."""
        self._kept_scores = self.backend.download(self._raw_scores.scores).copy()

    def restore_scores(self) -> None:
        self.backend.upload_into(self._raw_scores.scores, self._kept_scores)

    def sum_measures(self, sums: Sequence[MeasureSum], on_eval: bool, limit: float) -> NDArray[np.int64]:
        """Sum what metrics are made of, over the learn or the eval rows."""
        span = self._metric_span(on_eval)
        return self.backend.sum_measures(sums, self._raw_scores, self._share_of(span, span.length), limit)

    def scores(self, on_eval: bool) -> NDArray[np.float64]:
        """The raw scores [K, rows] that metrics are computed from."""
        span = self._metric_span(on_eval)
        return self._download_scores(self._share_of(span, span.length))

    def locate_scores(self, on_eval: bool) -> tuple[Array, int]:
        """The device's array of raw scores [K, entries], and the entry at which the learn or the eval rows start."""
        return self._raw_scores.scores, self._metric_span(on_eval).score_start

    def synchronize(self) -> None:
        """Wait for the device."""
        self.backend.synchronize()

    def _share_of(self, span: Span, count: int) -> Span:
        """This shard's share of the span's first rows."""
        run = self._share.run(count)
        score, row, leaf = (start + run.start for start in span[:3])
        return Span(score, row, leaf, len(run), len(run))

    def _from_first_shard(self, sums: NDArray[np.int64]) -> NDArray[np.int64]:
        """Keep sums that all shards of the same rows find from counting more than once: all but the first give 0."""
        return np.zeros_like(sums) if self._share.number else sums

    def _download_scores(self, span: Span) -> NDArray[np.float64]:
        fetched = np.empty((self._dimensions, span.length))
        for k in range(self._dimensions):
            fetched[k] = self.backend.download(self._raw_scores.scores[k][span.score_start :][: span.length])
        return fetched

    def _metric_span(self, on_eval: bool) -> Span:
        """The learn or the eval rows of the last score set, on which metrics are measured."""
        span = self._layout.spans[-1]
        if on_eval:
            return Span(span.score_start + span.fitted, span.fitted, 0, 0, span.length - span.fitted)
        return span._replace(length=span.fitted)


def sole_shard(shards: Shards) -> Shard | None:
    """The only shard, if it is in this process and its kernels compute the loss. Subclasses need Python for that."""
    return shards.histogram_source if type(shards.histogram_source) is Shard and shards.peers.size == 1 else None


def _with_eval_span(spans: Sequence[Span]) -> list[Span]:
    """Give the eval rows a span of their own, so that they can get other leaf values than the last score set."""
    *others, last = spans
    score, row, leaf = (start + last.fitted for start in last[:3])
    return [*others, last._replace(length=last.fitted), Span(score, row, leaf, 0, last.length - last.fitted)]


def _starting_raw_scores(backend: Backend, shard_data: ShardData) -> RawScores:
    """Upload every score set's starting scores, with the rows' targets and weights, as `ScoreLayout` places them."""

    def laid_out(values: NDArray[np.float64]) -> NDArray[np.float64]:
        copies = [values[..., order] for order in shard_data.fold_orders]
        return np.concatenate([values, *copies], axis=-1) if copies else values

    rows, spans = len(shard_data.weight), shard_data.layout.spans
    starts = laid_out(np.broadcast_to(shard_data.starting_scores, (shard_data.dimensions, rows)))
    scores = np.concatenate([starts[:, span.row_start : span.row_start + span.length] for span in spans], axis=1)
    weight = backend.upload(laid_out(shard_data.weight))
    same_weights = shard_data.metric_weight is shard_data.weight
    leaf_count = shard_data.permutation_count * rows + len(shard_data.fold_orders) * len(shard_data.learn_rows)
    return RawScores(
        scores=backend.upload(scores),
        targets=backend.upload(laid_out(shard_data.targets)),
        weight=weight,
        metric_weight=weight if same_weights else backend.upload(shard_data.metric_weight),
        leaves=backend.empty((leaf_count,), np.uint16),
    )
