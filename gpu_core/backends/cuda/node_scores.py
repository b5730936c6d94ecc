"""Launches node_scores.cu."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "node_scores.cu")
_SUMS_PER_BLOCK = 2048


def keep_histograms(
    work: Workspace, built: DeviceArray, parents: NDArray[np.int64], kept: DeviceArray, first: int
) -> None:
    device, size = work.device, kept[0].size
    grid = device.blocks_for(size, _SUMS_PER_BLOCK), device.blocks_for(len(built), 1)
    device.launch(_KERNELS["keep_histograms"], grid, built, *work.stage(parents), len(built), size, kept, first)


def choose_node_splits(
    work: Workspace,
    histograms: DeviceArray,
    nodes: NDArray[np.int64],
    columns: ColumnGroups,
    rule: ScoreRule,
    noise: float,
    key: np.uint64,
) -> NDArray[np.float64]:
    winners = work.scratch("winners", (len(nodes), len(columns.names), 3), np.float64)
    tables: list[NDArray[Any]] = [nodes, columns.offsets, columns.one_hot.view(np.uint8), columns.names]
    staged = [*work.stage(*tables), None] if columns.directions is None else work.stage(*tables, columns.directions)
    work.device.launch(
        _KERNELS["choose_node_splits"],
        len(nodes) * len(columns.names),
        histograms,
        *histograms.shape[1:],
        *staged,
        *(len(columns.names), rule.dimensions, rule.gradient_unit, rule.weight_unit, float(rule.l2[0])),
        *(rule.cosine, noise, key, winners),
    )
    return work.device.download(winners)
