"""Launches leaves.cu."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import LossKind, leaf_terms
from gpu_core.backends.contracts.leaves import Digit, LeafScales, LeafState
from gpu_core.backends.contracts.raw_scores import RawScores, RowLoss, Span
from gpu_core.backends.contracts.search import BinTest
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.bin_test import spread
from gpu_core.backends.cuda.device import WARP, Device
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "leaves.cu")
_ROWS_PER_BLOCK = 1024
# Spare copies of the sums are made only up to this size, which leaves room for four blocks on an H100 multiprocessor.
_BYTES_FOR_COPIES = 48 * 1024
_FITTED, _LENGTH = Span._fields.index("fitted"), Span._fields.index("length")


class _SumLayout(NamedTuple):
    grid: tuple[int, int]
    copies: int
    shared_bytes: int


def mark_split(device: Device, test: BinTest, level: int, leaves: DeviceArray) -> None:
    blocks = device.blocks_for(len(leaves), _ROWS_PER_BLOCK)
    device.launch(_KERNELS["mark_split"], blocks, *spread(test), level, leaves, len(leaves))


def gather_leaves(device: Device, leaves: DeviceArray, rows: DeviceArray, gathered: DeviceArray) -> None:
    blocks = device.blocks_for(len(rows), _ROWS_PER_BLOCK)
    device.launch(_KERNELS["gather_leaves"], blocks, leaves, rows, len(rows), gathered)


def weigh_leaves(
    work: Workspace, raw_scores: RawScores, spans: NDArray[np.int64], leaf_count: int, scale: float
) -> DeviceArray:
    sums = work.zeroed("leaf weights", (len(spans), leaf_count), np.int64)
    layout = _lay_out_sums(work.device, spans, sums)
    work.device.launch(
        _KERNELS["weigh_leaves"],
        layout.grid,
        *(raw_scores.weight, raw_scores.leaves, *work.stage(spans), leaf_count, scale, sums, layout.copies),
        shared_bytes=layout.shared_bytes,
    )
    return sums


def sum_leaves(
    work: Workspace,
    loss: RowLoss,
    raw_scores: RawScores,
    spans: NDArray[np.int64],
    values: NDArray[np.float64],
    active: NDArray[np.bool_],
    scales: LeafScales,
) -> NDArray[np.int64]:
    sums = work.zeroed("leaf sums", (*active.shape, leaf_terms(loss.kind, values.shape[2])), np.int64)
    tables = work.stage(loss.parameters, spans, values, active.view(np.uint8))
    _add_sums(work, loss.kind, raw_scores, spans, tables, scales, sums)
    return work.device.download(sums)


def sum_trial(
    work: Workspace,
    loss: RowLoss,
    raw_scores: RawScores,
    spans: NDArray[np.int64],
    state: LeafState,
    scales: LeafScales,
) -> None:
    """The kernels of leaf_steps.cu leave `trial_sums` zeroed."""
    tables = [*work.stage(loss.parameters, spans), state.trial, state.active]
    _add_sums(work, loss.kind, raw_scores, spans, tables, scales, state.trial_sums)


def _add_sums(
    work: Workspace,
    kind: LossKind,
    raw_scores: RawScores,
    spans: NDArray[np.int64],
    tables: list[DeviceArray],
    scales: LeafScales,
    sums: DeviceArray,
) -> None:
    """`tables` are the loss's parameters, the spans, the values and which leaves are active."""
    kernel = _KERNELS["sum_leaves"]
    dimensions, entries = raw_scores.scores.shape
    layout = _lay_out_sums(work.device, spans, sums)
    probabilities = None
    if kind == LossKind.SOFTMAX:
        shape = (len(spans), dimensions, layout.grid[0] * kernel.threads)
        probabilities = work.scratch("probabilities", shape, np.float64)
    work.device.launch(
        kernel,
        layout.grid,
        *(kind, tables[0], raw_scores.targets),
        *raw_scores.targets.shape,
        *(raw_scores.scores, entries, dimensions, raw_scores.weight, raw_scores.leaves),
        *tables[1:],
        *(sums.shape[1], *scales, probabilities, sums, layout.copies),
        shared_bytes=layout.shared_bytes,
    )


def count_residuals(
    work: Workspace, raw_scores: RawScores, spans: NDArray[np.int64], prefixes: NDArray[np.uint32], digit: Digit
) -> NDArray[np.int64]:
    dimensions, entries = raw_scores.scores.shape
    counts = work.zeroed("leaf sums", (*prefixes.shape, 1 << digit.bits), np.int64)
    layout = _lay_out_sums(work.device, spans, counts)
    work.device.launch(
        _KERNELS["count_residuals"],
        layout.grid,
        *(raw_scores.scores, entries, dimensions, raw_scores.targets, raw_scores.weight, raw_scores.leaves),
        *(*work.stage(spans, prefixes), prefixes.shape[1], *digit, counts, layout.copies),
        shared_bytes=layout.shared_bytes,
    )
    return work.device.download(counts)


def add_leaves(work: Workspace, raw_scores: RawScores, spans: NDArray[np.int64], values: NDArray[np.float64]) -> None:
    dimensions, entries = raw_scores.scores.shape
    work.device.launch(
        _KERNELS["add_leaves"],
        (work.device.blocks_for(int(spans[:, _LENGTH].max()), _ROWS_PER_BLOCK), len(spans)),
        *(raw_scores.scores, entries, dimensions, raw_scores.leaves, *work.stage(spans, values), values.shape[1]),
    )


def _lay_out_sums(device: Device, spans: NDArray[np.int64], sums: DeviceArray) -> _SumLayout:
    size = sums[0].nbytes
    copies = WARP if size <= device.limits.shared_bytes else 0
    while copies > 1 and copies * size > _BYTES_FOR_COPIES:
        copies //= 2
    blocks = device.blocks_for(int(spans[:, _FITTED].max()), _ROWS_PER_BLOCK, per_multiprocessor=4)
    return _SumLayout((blocks, len(spans)), copies, copies * size)
