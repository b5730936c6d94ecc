"""Launches picks.cu."""

import numpy as np

from gpu_core.backends.contracts.search import BestSplits, ColumnGroups, ScoreRule, SelectionRule
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.scores import choose_splits
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace
from gpu_core.randomness import random_bits

_KERNELS = kernels_in(FOLDER / "picks.cu")
_ROWS_PER_BLOCK = 1024


def select_split(
    work: Workspace,
    terms: DeviceArray,
    columns: ColumnGroups,
    rule: ScoreRule,
    selection: SelectionRule,
    best_splits: BestSplits,
    level: int,
) -> None:
    noise_key, share_key = (np.uint64(random_bits(key, level)) for key in (selection.noise_key, selection.share_key))
    winners = choose_splits(work, terms, columns, rule, selection.noise, noise_key)
    unsplit_cell = columns.offsets[columns.one_hot.argmin() + 1] - 1  # a last bin sends all rows one way
    one_hot, features, weights = work.stage(columns.one_hot.view(np.uint8), selection.features, selection.weights)
    work.device.launch(
        _KERNELS["select_split"],
        1,
        *(winners, len(features), terms, terms.shape[1], unsplit_cell, rule.cosine),
        *(one_hot, features, weights if len(weights) else None, selection.share, share_key, best_splits.splits[level]),
    )


def mark_best_splits(device: Device, best_splits: BestSplits, leaves: DeviceArray) -> None:
    blocks = device.blocks_for(len(leaves), _ROWS_PER_BLOCK)
    device.launch(
        _KERNELS["mark_best_splits"],
        blocks,
        best_splits.splits,
        len(best_splits.splits),
        best_splits.addresses,
        leaves,
        len(leaves),
    )
