"""A shard whose loss is a plug-in, and so runs on the host."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats
from gpu_core.backends.constants import LossKind, leaf_terms
from gpu_core.backends.contracts.leaves import LeafScales, LeafState
from gpu_core.backends.contracts.memory import Array
from gpu_core.backends.contracts.raw_scores import RawScores, Span
from gpu_core.errors import PluginError
from gpu_core.objectives.plugin_adapters import HEADROOM, PluginLoss
from gpu_core.shards.shard import Shard


class PluginShard(Shard):
    """Downloads raw scores for the plug-in, and uploads its terms for the usual kernels to sum as `LossKind.GIVEN`."""

    def _compute_span_derivatives(self, span: Span, start: int, magnitudes: Array) -> None:
        given, whole = self._with_terms(span, self._download_scores(span)), Span(0, 0, 0, 0, span.length)
        self.backend.compute_derivatives(self._loss, given, whole, self._newton, self._derivatives, start, magnitudes)

    def sum_leaves(
        self, values: Floats, active: NDArray[np.bool_], scales: LeafScales, state: LeafState | None = None
    ) -> NDArray[np.int64]:
        sums = np.zeros((*active.shape, leaf_terms(LossKind.GIVEN, self._dimensions)), np.int64)
        for score_set in np.flatnonzero(active.any(axis=1)):
            span, own = Span(*self._fitted_spans[score_set].tolist()), slice(score_set, score_set + 1)
            leaves = self.backend.download(self._raw_scores.leaves[span.leaf_start :][: span.length]).copy()
            given = self._with_terms(span, self._download_scores(span) + values[score_set].T[:, leaves])
            if not values[score_set].any():  # A later step may overshoot, and is then taken back.
                self._check_range(given, scales)
            spans = np.array([Span(0, 0, span.leaf_start, span.length, span.length)], np.int64)
            sums[own] = self.backend.sum_leaves(self._loss, given, spans, values[own], active[own], scales)
        return sums

    def _check_range(self, given: RawScores, scales: LeafScales) -> None:
        """Raise if the sums would clamp a derivative, since the leaves would then be wrong."""
        weight = self.backend.download(given.weight).copy()
        largest = np.abs(self.backend.download(given.targets)[1:] * weight).max(axis=1, initial=0)
        if (largest * np.repeat([scales.gradient, scales.hessian], self._dimensions) > scales.limit).any():
            raise PluginError(
                f"The plug-in {self._objective.name} returned a derivative over {HEADROOM:,} times the largest at the "
                "start, which the sums have no room for. Lower learning_rate, or bound the derivatives."
            )

    @cached_property
    def _targets(self) -> Floats:
        return self.backend.download(self._raw_scores.targets).copy()

    def _with_terms(self, span: Span, raw: Floats) -> RawScores:
        """The span's rows alone, with their terms at `raw` in place of their targets."""
        assert isinstance(self._objective, PluginLoss)
        rows = slice(span.row_start, span.row_start + span.length)
        terms, weight = self._objective.terms(self._targets[:, rows], raw), self._raw_scores.weight[rows]
        return RawScores(self.backend.upload(raw), self.backend.upload(terms), weight, weight, self._raw_scores.leaves)
