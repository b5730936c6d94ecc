"""Launches measures.cu."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace
from gpu_core.backends.interface import Cursors, RowLoss, Span
from gpu_core.backends.measure_kinds import MeasureKind

_KERNELS = kernels_in(FOLDER / "measures.cu")
_ROWS_PER_BLOCK = 1024


def sum_measure(
    work: Workspace, measure: MeasureKind, loss: RowLoss, cursors: Cursors, span: Span, scale: float, limit: float
) -> NDArray[np.int64]:
    dimensions, entries = cursors.scores.shape
    rows = slice(span.row_start, span.row_start + span.length)
    sums = work.zeroed("measure", (2,), np.int64)
    work.device.launch(
        _KERNELS["sum_measure"],
        work.device.blocks_for(span.length, _ROWS_PER_BLOCK),
        measure,
        *(loss.kind, work.stage(loss.parameters)[0], cursors.targets),
        *cursors.targets.shape,
        *(cursors.scores, entries, dimensions, span.score_start),
        *(span.row_start, cursors.metric_weight[rows], span.length, scale, limit, sums),
    )
    return work.device.download(sums)
