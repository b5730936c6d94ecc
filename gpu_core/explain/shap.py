"""Exact path-dependent SHAP values, by input column.

A SHAP value is a player's Shapley value in a game. In each tree, the splits that read the same set of columns are one
player. So the parts of a date, or a category's one-hot tests and CTRs, count once. A combination, or the crosses of a
pair, are a player whose value its columns share equally.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats, Longs
from gpu_core.explain.shap_kernels import (
    add_contributions,
    add_non_symmetric_shapley_values,
    oblivious_shapley_values,
    quadrature,
)
from gpu_core.features.space import FeatureSpace
from gpu_core.model.ensemble import Ensemble, Stage
from gpu_core.model.scorer import Inputs
from gpu_core.model.trees import Tree, source_columns, tree_depth

# The most that one model caches of its leaves' SHAP values. Trees beyond it compute them again for each block.
_TABLE_BYTES = 128 * 2**20
# The most numbers in a block of contributions, which then stays in the processor's cache from tree to tree.
_BLOCK_NUMBERS = 2**17
_FEWEST_ROWS, _MOST_ROWS = 64, 4096  # in a block


@dataclass(frozen=True, eq=False)
class Explanation:
    """The SHAP values of some rows. `base_value + contributions.sum(axis=1)` is each row's raw score."""

    base_value: NDArray[np.float64]  # [outputs], the mean score of the learn rows, without any baseline
    columns: tuple[str, ...]  # the features, then the baseline columns
    contributions: NDArray[np.float64]  # [rows, columns, outputs]


class Explainer:
    """Computes the SHAP values of one ensemble. Threads may share it."""

    def __init__(self, model: Ensemble) -> None:
        self._baseline = model.baseline
        self._columns = (*model.features, *model.baseline)
        numbers = {name: number for number, name in enumerate(self._columns)}
        self._oblivious = [
            (stage.scorer, [_ObliviousShap(tree, stage.space, numbers) for tree in stage.trees])
            for stage in model.stages
            if stage.scorer.non_symmetric is None
        ]
        self._non_symmetric = [
            _NonSymmetricShap(stage, numbers) for stage in model.stages if stage.scorer.non_symmetric is not None
        ]
        self._base_value = np.sum(
            [stage.bias for stage in model.stages]
            + [_mean_value(tree) for stage in model.stages for tree in stage.trees],
            axis=0,
        )
        room = _TABLE_BYTES
        for _, trees in self._oblivious:
            for tree in trees:
                room -= tree.start_cache(room)

    def explain(self, inputs: Inputs) -> Explanation:
        contributions = np.empty((inputs.row_count, len(self._columns), len(self._base_value)))
        for rows, block in self.blocks(inputs):
            contributions[rows] = block
        return Explanation(self._base_value.copy(), self._columns, contributions)

    def blocks(self, inputs: Inputs) -> Iterator[tuple[slice, Floats]]:
        """Yield the contributions [rows, columns, outputs] a block of rows at a time, each with its slice."""
        shape = len(self._columns), len(self._base_value)
        size = int(np.clip(_BLOCK_NUMBERS // max(shape[0] * shape[1], 1), _FEWEST_ROWS, _MOST_ROWS))
        for start in range(0, inputs.row_count, size):
            rows = slice(start, start + size)
            part = inputs.take(rows)
            block = np.zeros((part.row_count, *shape))
            for output, name in enumerate(self._baseline):
                block[:, self._columns.index(name), output] = part.numbers[name]
            for scorer, trees in self._oblivious:
                for tree, leaves in zip(trees, scorer.find_leaves(part), strict=True):
                    tree.add(leaves.astype(np.int64), block)
            for stage in self._non_symmetric:
                stage.add(part, block)
            yield rows, block


class _ObliviousShap:
    """The SHAP values of one oblivious tree. They depend only on a row's leaf, so each leaf's can be cached."""

    def __init__(self, tree: Tree, space: FeatureSpace, numbers: Mapping[str, int]) -> None:
        sources = [source_columns(split, space) for split in tree.splits]
        players = list(dict.fromkeys(sources))
        names = sorted({name for player in players for name in player})
        portions = np.array([[(name in player) / len(player) for name in names] for player in players])
        self._tree = tree
        self._players = np.array([players.index(source) for source in sources], np.int64)
        self._portions = portions.reshape(len(players), len(names))
        self._columns = np.array([numbers[name] for name in names], np.int64)
        self._cache: tuple[Floats, NDArray[np.bool_]] | None = None

    def start_cache(self, room: int) -> int:
        """Cache each leaf's values when it is first met, if all fit in `room` bytes. Return the bytes taken."""
        leaf_count, outputs = self._tree.leaf_values.shape
        size: int = leaf_count * (8 * len(self._columns) * outputs + 1)
        if size > room:
            return 0
        self._cache = np.empty((leaf_count, len(self._columns), outputs)), np.zeros(leaf_count, np.bool_)
        return size

    def add(self, leaves: Longs, contributions: Floats) -> None:
        if self._cache is None:
            distinct, positions = np.unique(leaves, return_inverse=True)
            add_contributions(self._compute(distinct), positions, self._columns, contributions)
            return
        table, known = self._cache
        if not (met := known[leaves]).all():
            # Threads that race here write the same numbers, and each marks a leaf only after writing it.
            new = np.unique(leaves[~met])
            table[new] = self._compute(new)
            known[new] = True
        add_contributions(table, leaves, self._columns, contributions)

    def _compute(self, leaves: Longs) -> Floats:
        values, weights = np.ascontiguousarray(self._tree.leaf_values), self._tree.leaf_weights
        return oblivious_shapley_values(
            values, weights, self._players, self._portions, quadrature(len(self._portions)), leaves
        )


class _NonSymmetricShap:
    """The SHAP values of a stage of non-symmetric trees."""

    def __init__(self, stage: Stage, numbers: Mapping[str, int]) -> None:
        """`numbers` has each column's place among the contributions."""
        players: dict[frozenset[str], int] = {}
        shapes = [tree.as_non_symmetric() for tree in stage.trees]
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
        flat = self._scorer.non_symmetric
        assert flat is not None
        gains = np.zeros((len(self._columns), contributions.shape[2], inputs.row_count))
        add_non_symmetric_shapley_values(
            flat, self._weights, self._players, self._quadrature, self._scorer.find_bins(inputs), gains
        )
        for columns, gain in zip(self._columns, gains, strict=True):
            for column in columns:
                contributions[:, column] += gain.T / len(columns)


def _mean_value(tree: Tree) -> Floats:
    weights = tree.leaf_weights if tree.leaf_weights.any() else np.ones(len(tree.leaf_weights))
    return np.asarray((tree.leaf_values * (weights / weights.sum())[:, None]).sum(axis=0))
