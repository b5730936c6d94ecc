"""Some of the rows, on one device, and the steps of training that can be done on them alone."""

from collections.abc import Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.interface import Backend, BinTest, Bootstrap, Cursors, LeafScales, MeasureKind, Span
from gpu_core.boosting.dataset import Dataset
from gpu_core.ctrs.simple import SimpleCtrs
from gpu_core.data.compressed_index import CompressedIndex
from gpu_core.model.structure import CtrSplit, CtrType, Tensor
from gpu_core.trees.candidates import Batch, Choice
from gpu_core.trees.histograms import Histograms


class Shard:
    """There is a cursor for each permutation. The last one also runs over the eval rows, which it is not fitted to."""

    def __init__(
        self,
        backend: Backend,
        data: Dataset,
        rows: slice | NDArray[np.int64],
        learn_rows: range,
        ctrs: SimpleCtrs | None,
    ) -> None:
        """`rows` picks from `data` the learn rows numbered `learn_rows`, then the shard's eval rows."""
        self.backend = backend
        self._loss = data.loss.kind
        self._dimensions = data.dimensions
        self._newton = data.options.score_function.startswith("Newton")
        self._first_row = learn_rows.start
        self._ctrs = ctrs
        self._index = CompressedIndex(backend, data.features, data.one_hot_features, rows, len(learn_rows))

        target, learn_count = data.target[rows], len(learn_rows)
        self._row_count = count = len(target)
        self._spans = [Span(p * count, 0, p * count, learn_count, learn_count) for p in range(data.permutation_count)]
        self._spans[-1] = self._spans[-1]._replace(length=count)
        self._span_table = np.array(self._spans, np.int64)
        scores = np.empty((data.dimensions, len(self._spans), count))
        scores[:] = data.starting_scores(rows)[:, None]
        weight = backend.upload(data.weight[rows])
        self._cursors = Cursors(
            scores=backend.upload(scores.reshape(data.dimensions, -1)),
            target=backend.upload(target),
            weight=weight,
            metric_weight=weight if data.metric_weight is data.weight else backend.upload(data.metric_weight[rows]),
            leaves=backend.empty((len(self._spans) * count,), np.uint16),
        )
        # Puts every row in leaf 0 of a tree that has no split.
        self._never = BinTest(backend.upload(np.zeros((count, 1), np.uint8)), 0, 1, 1)

        statistics = data.dimensions + (data.dimensions if self._newton else 1)
        most_nodes = 2 ** max(0, data.options.depth - 1)
        self._derivatives = backend.empty((statistics, learn_count), np.float64)
        self._learn_rows = backend.upload(np.arange(learn_count, dtype=np.uint32))
        self._sample = backend.new_sample(learn_count, statistics, most_nodes)
        self.histograms = Histograms(backend, self._sample, statistics, most_nodes)

    def compute_derivatives(self, permutation: int) -> NDArray[np.int64]:
        span = self._spans[permutation]
        learn = span._replace(length=span.fitted)
        return self.backend.compute_derivatives(self._loss, self._cursors, learn, self._newton, self._derivatives, 0)

    def draw_sample(self, bootstrap: Bootstrap, scales: tuple[float, float]) -> None:
        own = bootstrap._replace(first_counter=self._first_row)
        self.backend.draw_sample(self._sample, 0, self._derivatives, 0, self._learn_rows, self._dimensions, own, scales)
        self.histograms.forget()

    def batches(self, permutation: int, in_model: Set[tuple[Tensor, CtrType]]) -> list[Batch]:
        return self._index.batches + ([self._ctrs.batch(permutation, in_model)] if self._ctrs else [])

    def split_sample(self, choice: Choice, permutation: int) -> None:
        self.backend.split_sample(self._sample, self._test(choice, permutation))

    def mark_leaves(self, choices: Sequence[Choice], permutation: int) -> None:
        """Find each row's leaf. It depends on the permutation, since the row's CTRs do."""
        leaves = self._cursors.leaves[permutation * self._row_count : (permutation + 1) * self._row_count]
        tests = [self._test(choice, permutation) for choice in choices]
        for level, test in enumerate(tests or [self._never]):
            self.backend.mark_split(test, level, leaves)

    def weigh_leaves(self, cursors: slice, leaf_count: int, scale: float) -> NDArray[np.int64]:
        return self.backend.weigh_leaves(self._cursors, self._span_table[cursors], leaf_count, scale)

    def sum_leaves(
        self, values: NDArray[np.float64], active: NDArray[np.bool_], scales: LeafScales
    ) -> NDArray[np.int64]:
        return self.backend.sum_leaves(self._loss, self._cursors, self._span_table, values, active, scales)

    def add_leaves(self, values: NDArray[np.float64]) -> None:
        self.backend.add_leaves(self._cursors, self._span_table, values)

    def sum_measure(self, measure: MeasureKind, on_eval: bool, scale: float, limit: float) -> NDArray[np.int64]:
        return self.backend.sum_measure(measure, self._loss, self._cursors, self._reported(on_eval), scale, limit)

    def scores(self, on_eval: bool) -> NDArray[Any]:
        """The raw scores [K, rows] that metrics are computed from."""
        span, scores = self._reported(on_eval), self._cursors.scores
        rows = slice(span.score_start, span.score_start + span.length)
        return np.stack([self.backend.download(scores[k][rows]) for k in range(self._dimensions)])

    def _reported(self, on_eval: bool) -> Span:
        span = self._spans[-1]
        if on_eval:
            return Span(span.score_start + span.fitted, span.fitted, 0, 0, span.length - span.fitted)
        return span._replace(length=span.fitted)

    def _test(self, choice: Choice, permutation: int) -> BinTest:
        if isinstance(choice.split, CtrSplit):
            assert self._ctrs is not None
            return self._ctrs.test(choice.split, choice.bin, permutation)
        return self._index.test(choice.split, choice.bin)
