"""Launches measures.cu."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.raw_scores import MeasureSum, RawScores, Span
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "measures.cu")
_ROWS_PER_BLOCK = 1024


def sum_measures(
    work: Workspace, sums: Sequence[MeasureSum], raw_scores: RawScores, span: Span, limit: float
) -> NDArray[np.int64]:
    dimensions, entries = raw_scores.scores.shape
    rows = slice(span.row_start, span.row_start + span.length)
    limbs = work.zeroed("measures", (len(sums), 2), np.int64)
    for number, (measure, loss, scale) in enumerate(sums):
        work.device.launch(
            _KERNELS["sum_measure"],
            work.device.blocks_for(span.length, _ROWS_PER_BLOCK),
            measure,
            *(loss.kind, work.stage(loss.parameters)[0], raw_scores.targets),
            *raw_scores.targets.shape,
            *(raw_scores.scores, entries, dimensions, span.score_start),
            *(span.row_start, raw_scores.metric_weight[rows], span.length, scale, limit, limbs[number]),
        )
    return work.device.download(limbs)
