"""Launches pair_buckets.cu."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.ranking import ColumnRun, DeviceGroups, PairDraw, PairRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "pair_buckets.cu")
_MOST_COLUMN_BLOCKS = 1024
# Every thread that scores has a matrix of its own.
_MATRIX_BYTES = 256 << 20


def bucket_pairs(
    work: Workspace,
    groups: DeviceGroups,
    group_count: int,
    draw: PairDraw,
    nodes: DeviceArray,
    gradient: DeviceArray,
    columns: ColumnRun,
    scale: float,
    buckets: DeviceArray,
) -> None:
    kernel, device = _KERNELS["bucket_pairs"], work.device
    device.zero(buckets)
    device.launch(
        kernel,
        (device.blocks_for(group_count, 1), min(len(columns.bases), _MOST_COLUMN_BLOCKS)),
        *(groups.starts, group_count, groups.ranges, groups.partners, groups.pair_weight, groups.first_row, *draw),
        *(nodes, gradient, columns.bins, columns.bins.shape[-1], *work.stage(columns.bases, columns.offsets)),
        *(len(columns.bases), scale, len(buckets), buckets),
        threads=min(kernel.threads, WARP * max(1, groups.largest // (4 * WARP))),
    )


def score_pair_splits(
    work: Workspace, buckets: DeviceArray, offsets: NDArray[np.int32], rule: PairRule, scores: DeviceArray
) -> None:
    nodes, cells = len(buckets), len(scores)
    numbers = nodes * (2 * nodes + 1) + 4 * nodes
    blocks = min(work.device.blocks_for(cells, WARP, 32), max(1, _MATRIX_BYTES // (8 * numbers * WARP)))
    scratch = work.scratch("pair matrices", (numbers, blocks * WARP), np.float64)
    work.device.launch(
        _KERNELS["score_pair_splits"], blocks, buckets, nodes, cells, *work.stage(offsets), *rule, scores, scratch
    )
