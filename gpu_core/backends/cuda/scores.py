"""Launches scores.cu."""

import numpy as np

from gpu_core.backends.contracts.search import ColumnGroups, ScoreRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "scores.cu")


def score_splits(
    work: Workspace,
    histograms: DeviceArray,
    columns: ColumnGroups,
    rule: ScoreRule,
    first_node: int,
    terms: DeviceArray,
) -> None:
    work.device.launch(
        _KERNELS["score_splits"],
        len(columns.names),
        histograms,
        *histograms.shape,
        *work.stage(columns.offsets, columns.one_hot.view(np.uint8), rule.l2),
        *(len(rule.l2), rule.dimensions, rule.gradient_unit, rule.weight_unit, rule.paired, first_node, terms),
    )


def choose_splits(
    work: Workspace, terms: DeviceArray, columns: ColumnGroups, rule: ScoreRule, noise: float, key: np.uint64
) -> DeviceArray:
    """Returns the winners [2, columns] of the kernel, good until the next call."""
    winners = work.scratch("winners", (2, len(columns.names)), np.float64)
    work.device.launch(
        _KERNELS["choose_splits"],
        len(columns.names),
        *(terms, terms.shape[1]),
        *work.stage(columns.offsets, columns.names),
        *(rule.cosine, noise, key, winners),
    )
    return winners
