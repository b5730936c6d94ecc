"""SHAP values of a stage of non-symmetric trees. They depend on all of a row's splits, so no table by leaf serves."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from gpu_core.explain.branch_kernels import Floats, add_gains
from gpu_core.explain.quadrature import quadrature
from gpu_core.explain.sources import source_columns
from gpu_core.model.depth import tree_depth
from gpu_core.model.inputs import Inputs

if TYPE_CHECKING:
    from gpu_core.model.model import Stage


class BranchValues:
    def __init__(self, stage: "Stage", numbers: Mapping[str, int]) -> None:
        """`numbers` has each column's place among the contributions."""
        players: dict[frozenset[str], int] = {}
        shapes = [tree.by_nodes() for tree in stage.trees]
        owners = [
            players.setdefault(source_columns(split, stage.space), len(players))
            for splits, _ in shapes
            for split in splits
        ]
        self._scorer = stage.scorer
        self._players = np.array(owners, np.int64)
        self._columns = [[numbers[name] for name in player] for player in players]
        self._weights = np.concatenate([tree.leaf_weights for tree in stage.trees])
        # A path has no more players than splits.
        self._quadrature = quadrature(max(tree_depth(divided) for _, divided in shapes))

    def add(self, inputs: Inputs, contributions: Floats) -> None:
        flat = self._scorer.branches
        assert flat is not None
        gains = np.zeros((len(self._columns), contributions.shape[2], inputs.row_count))
        add_gains(flat, self._weights, self._players, self._quadrature, self._scorer.find_bins(inputs), gains)
        for columns, gain in zip(self._columns, gains, strict=True):
            for column in columns:
                contributions[:, column] += gain.T / len(columns)
