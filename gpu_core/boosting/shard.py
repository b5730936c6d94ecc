"""Some of the rows, on one device, and the steps of training that can be done on them alone."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import BootstrapKind
from gpu_core.backends.interface import Backend, BinTest, Bootstrap, Cursors, Digit, LeafScales, RowLoss, Span
from gpu_core.backends.measure_kinds import MeasureKind
from gpu_core.boosting.cursors import CursorLayout
from gpu_core.boosting.dataset import Dataset
from gpu_core.trees.candidates import Choice
from gpu_core.trees.columns import Columns
from gpu_core.trees.histograms import Histograms
from gpu_core.trees.nodes import Nodes


class Shard:
    def __init__(
        self,
        backend: Backend,
        data: Dataset,
        rows: slice | NDArray[np.int64],
        learn_rows: range,
        build_columns: Callable[[], Columns],
    ) -> None:
        """`rows` picks from `data` the learn rows numbered `learn_rows`, then the shard's eval rows."""
        self.backend = backend
        self._objective, self._loss = data.loss, data.row_loss
        self._dimensions = data.dimensions
        self._newton = data.newton_bound
        self._first_row = learn_rows.start
        self._learn_count, self._row_count = len(learn_rows), len(data.target[rows])
        self._layout = layout = data.cursor_layout(self._learn_count, self._row_count)
        self._spans = np.array(layout.spans, np.int64)
        self._cursors = _start_cursors(backend, data, rows, layout)
        # Puts every row in leaf 0 of a tree that has no split.
        self._never = BinTest(backend.upload(np.zeros((self._row_count, 1), np.uint8)), 0, 1, 1)

        # The row at each position of a cursor: only folds are kept in permuted order.
        if layout.permuted_leaves:
            self._rows_at = [backend.upload(data.orders[p]) for p in range(len(layout.roots))]
        else:
            self._rows_at = [backend.upload(np.arange(self._learn_count, dtype=np.uint32))] * len(layout.roots)
        statistics = data.dimensions + (data.dimensions if self._newton else 1)
        capacity = layout.most_searched
        most_nodes = len(layout.roots[0]) * 2 ** max(0, data.options.depth - 1)
        self._derivatives = backend.empty((statistics, capacity), np.float64)
        self._sample = backend.new_sample(capacity, statistics, most_nodes)
        self.histograms = Histograms(backend, self._sample, statistics, most_nodes)
        # Last, because the cache of CTRs takes a share of whatever memory is still free.
        self.columns = build_columns()
        leaves = [self._cursors.leaves[p * self._row_count :][: self._row_count] for p in range(data.permutation_count)]
        self.nodes = Nodes(backend, self._sample, self.columns, leaves)

    def compute_derivatives(self, permutation: int) -> NDArray[np.int64]:
        """Returns the magnitudes of the rows that are bootstrapped, and under Ordered boosting those of the bodies."""
        magnitudes: dict[bool, NDArray[np.int64]] = {}
        start = 0
        for span, _, bootstrapped in self._layout.roots[permutation]:
            counts = self._derive(span, start)
            magnitudes[bootstrapped] = magnitudes[bootstrapped] + counts if bootstrapped in magnitudes else counts
            start += span.length
        return np.stack([magnitudes[True], magnitudes[False]]) if False in magnitudes else magnitudes[True][None]

    def _derive(self, span: Span, start: int) -> NDArray[np.int64]:
        return self.backend.compute_derivatives(self._loss, self._cursors, span, self._newton, self._derivatives, start)

    def start_tree(self, permutation: int, bootstrap: Bootstrap, scales: tuple[float, float]) -> None:
        """Draw the sample that the tree is searched on."""
        start = 0
        for number, (span, position, bootstrapped) in enumerate(self._layout.roots[permutation]):
            kind = bootstrap.kind if bootstrapped else BootstrapKind.NO
            own = bootstrap._replace(kind=kind, first_counter=self._first_row + position)
            rows = self._rows_at[permutation][position : position + span.length]
            self.backend.draw_sample(
                self._sample, number, self._derivatives, start, rows, self._dimensions, own, scales
            )
            start += span.length
        self.columns.start_tree()
        self.histograms.keep_only(())

    def split_sample(self, choice: Choice, permutation: int) -> None:
        self.backend.split_sample(self._sample, next(self.columns.tests(choice, [permutation])))

    def mark_leaves(self, choices: Sequence[Choice], permutations: Sequence[int]) -> None:
        """Find each row's leaf. It depends on the permutation, since the row's CTRs do."""
        leaves, count = self._cursors.leaves, self._row_count
        in_row_order = [leaves[p * count : (p + 1) * count] for p in permutations]
        levels = [self.columns.tests(choice, permutations) for choice in choices]
        for level, tests in enumerate(levels or [iter([self._never] * len(permutations))]):
            for test, marked in zip(tests, in_row_order, strict=True):
                self.backend.mark_split(test, level, marked)
        for permutation, marked in zip(permutations, in_row_order, strict=True):
            for start in self._layout.permuted_leaves[permutation : permutation + 1]:
                self.backend.gather_leaves(
                    marked, self._rows_at[permutation], leaves[start : start + self._learn_count]
                )

    def leaves(self, permutation: int) -> NDArray[np.uint16]:
        """Each learn and eval row's leaf, as last marked."""
        return self.backend.download(self._cursors.leaves[permutation * self._row_count :][: self._row_count])

    def weigh_leaves(self, permutation: int | None, leaf_count: int, scale: float) -> NDArray[np.int64]:
        """The weights of one permutation's leaves on all learn rows, or with None those of each cursor's."""
        spans = self._spans
        if permutation is not None:
            spans = np.array([Span(0, 0, permutation * self._row_count, self._learn_count, 0)], np.int64)
        return self.backend.weigh_leaves(self._cursors, spans, leaf_count, scale)

    def sum_leaves(
        self, values: NDArray[np.float64], active: NDArray[np.bool_], scales: LeafScales
    ) -> NDArray[np.int64]:
        return self.backend.sum_leaves(self._loss, self._cursors, self._spans, values, active, scales)

    def count_residuals(self, prefixes: NDArray[np.uint32], digit: Digit) -> NDArray[np.int64]:
        return self.backend.count_residuals(self._cursors, self._spans, prefixes, digit)

    def add_leaves(self, values: NDArray[np.float64]) -> None:
        self.backend.add_leaves(self._cursors, self._spans, values)

    def shrink_scores(self, origins: NDArray[np.float64], factor: float) -> None:
        self.backend.shrink_scores(self._cursors, origins, factor)

    def sum_measure(
        self, measure: MeasureKind, loss: RowLoss, on_eval: bool, scale: float, limit: float
    ) -> NDArray[np.int64]:
        return self.backend.sum_measure(measure, loss, self._cursors, self._reported(on_eval), scale, limit)

    def scores(self, on_eval: bool) -> NDArray[np.float64]:
        """The raw scores [K, rows] that metrics are computed from."""
        return self._fetch(self._reported(on_eval))

    def _fetch(self, span: Span) -> NDArray[np.float64]:
        fetched = np.empty((self._dimensions, span.length))
        for k in range(self._dimensions):
            fetched[k] = self.backend.download(self._cursors.scores[k][span.score_start :][: span.length])
        return fetched

    def _reported(self, on_eval: bool) -> Span:
        span = self._layout.spans[-1]
        if on_eval:
            return Span(span.score_start + span.fitted, span.fitted, 0, 0, span.length - span.fitted)
        return span._replace(length=span.fitted)


def _start_cursors(backend: Backend, data: Dataset, rows: slice | NDArray[np.int64], layout: CursorLayout) -> Cursors:
    def laid_out(values: NDArray[np.float64]) -> NDArray[np.float64]:
        copies = [values[..., data.orders[permutation]] for permutation in range(len(layout.permuted_leaves))]
        return np.concatenate([values, *copies], axis=-1) if copies else values

    target = data.target[rows]
    starts = laid_out(np.broadcast_to(data.starting_scores(rows), (data.dimensions, len(target))))
    scores = np.concatenate([starts[:, span.row_start : span.row_start + span.length] for span in layout.spans], axis=1)
    weight = backend.upload(laid_out(data.weight[rows]))
    leaf_count = data.permutation_count * len(target) + len(layout.permuted_leaves) * data.learn_count
    return Cursors(
        scores=backend.upload(scores),
        targets=backend.upload(laid_out(data.targets[:, rows])),
        weight=weight,
        metric_weight=weight if data.metric_weight is data.weight else backend.upload(data.metric_weight[rows]),
        leaves=backend.empty((leaf_count,), np.uint16),
    )
