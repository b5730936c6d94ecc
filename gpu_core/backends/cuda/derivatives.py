"""Launches derivatives.cu."""

from gpu_core.backends.contracts.raw_scores import RawScores, RowLoss, Span
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "derivatives.cu")
# A block clears and flushes all the buckets, which is worth it only over several rows a thread.
_ROWS_PER_BLOCK = 2048


def compute_derivatives(
    work: Workspace,
    loss: RowLoss,
    raw_scores: RawScores,
    span: Span,
    newton: float,
    derivatives: DeviceArray,
    start: int,
    magnitudes: DeviceArray,
) -> None:
    dimensions, entries = raw_scores.scores.shape
    rows = slice(span.row_start, span.row_start + span.length)
    work.device.launch(
        _KERNELS["compute_derivatives"],
        work.device.blocks_for(span.length, _ROWS_PER_BLOCK),
        *(loss.kind, work.stage(loss.parameters)[0], raw_scores.targets),
        *raw_scores.targets.shape,
        *(raw_scores.scores, entries, dimensions, span.score_start),
        *(span.row_start, raw_scores.weight[rows], span.length, float(newton)),
        *(derivatives, derivatives.shape[1], start, magnitudes),
    )
