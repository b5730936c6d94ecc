"""The CUDA launchers of `contracts.raw_scores`: updating the raw scores, and the sums that metrics are made of."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.raw_scores import MeasureSum, RawScores, Span
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.memory import CudaMemory
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("leaves.cu", "shrinking.cu", "measures.cu")
_ROWS_PER_BLOCK = 1024
_ENTRIES_PER_BLOCK = 2048
_LENGTH = Span._fields.index("length")


class CudaRawScores(CudaMemory):
    """Implements `RawScoreKernels`."""

    def add_leaves(self, raw_scores: RawScores, spans: NDArray[np.int64], values: NDArray[np.float64]) -> None:
        staged_spans, staged_values = self._work.stage(spans, values)
        self._add_leaves(raw_scores, spans, staged_spans, staged_values)

    def add_fitted_leaves(
        self, raw_scores: RawScores, spans: NDArray[np.int64], fitted: DeviceArray, rate: float
    ) -> NDArray[np.float64]:
        values, size = self._work.scratch("leaf values", (len(spans), *fitted.shape[1:]), np.float64), fitted[0].size
        blocks = self._device.blocks_for(size, _ENTRIES_PER_BLOCK)
        self._device.launch(_KERNELS["scale_leaves"], blocks, fitted, len(fitted), size, rate, len(spans), values)
        self._add_leaves(raw_scores, spans, self._work.stage(spans)[0], values)
        return self._device.download(values)

    def _add_leaves(
        self, raw_scores: RawScores, spans: NDArray[np.int64], staged_spans: DeviceArray, values: DeviceArray
    ) -> None:
        dimensions, entries = raw_scores.scores.shape
        self._device.launch(
            _KERNELS["add_leaves"],
            (self._device.blocks_for(int(spans[:, _LENGTH].max()), _ROWS_PER_BLOCK), len(spans)),
            *(raw_scores.scores, entries, dimensions, raw_scores.leaves),
            *(staged_spans, values, values.shape[1]),
        )

    def shrink_scores(self, raw_scores: RawScores, origins: NDArray[np.float64], factor: float) -> None:
        outputs, entries = raw_scores.scores.shape
        grid = self._device.blocks_for(entries, _ENTRIES_PER_BLOCK), outputs
        self._device.launch(
            _KERNELS["shrink_scores"], grid, raw_scores.scores, entries, *self._work.stage(origins), factor
        )

    def sum_measures(
        self, sums: Sequence[MeasureSum], raw_scores: RawScores, span: Span, limit: float
    ) -> NDArray[np.int64]:
        dimensions, entries = raw_scores.scores.shape
        rows = slice(span.row_start, span.row_start + span.length)
        limbs = self._work.zeroed("measures", (len(sums), 2), np.int64)
        for number, (measure, loss, scale) in enumerate(sums):
            self._device.launch(
                _KERNELS["sum_measure"],
                self._device.blocks_for(span.length, _ROWS_PER_BLOCK),
                measure,
                *(loss.kind, self._work.stage(loss.parameters)[0], raw_scores.targets),
                *raw_scores.targets.shape,
                *(raw_scores.scores, entries, dimensions, span.score_start),
                *(span.row_start, raw_scores.metric_weight[rows], span.length, scale, limit, limbs[number]),
            )
        return self._device.download(limbs)
