"""How much each feature moves a model's scores, from its trees alone."""

from typing import TYPE_CHECKING

import numpy as np

from gpu_core.explain.branch_kernels import split_variances
from gpu_core.explain.sources import source_columns
from gpu_core.model.structure import Tree

if TYPE_CHECKING:
    from gpu_core.model.model import Model


def prediction_change(model: "Model") -> dict[str, float]:
    """Percentages, largest first. The columns of a combination share its effect equally."""
    effects = dict.fromkeys(model.features, 0.0)
    for stage in model.stages:
        for tree in stage.trees:
            for split, effect in zip(tree.splits, _variances(tree), strict=True):
                names = source_columns(split, stage.space)
                for name in names:
                    effects[name] += effect / len(names)
    total = sum(effects.values())
    ranked = sorted(effects.items(), key=lambda item: -item[1])
    return {name: 100 * effect / total if total else 0.0 for name, effect in ranked}


def _variances(tree: Tree) -> list[float]:
    if tree.divided is None:
        return [_variance_across(tree, depth) for depth in range(len(tree.splits))]
    return list(split_variances(np.array(tree.divided, np.int64), tree.leaf_values, tree.leaf_weights).tolist())


def _variance_across(tree: Tree, depth: int) -> float:
    """The variance of the tree's output that is lost by merging the leaves that differ only in this split.

    It is per unit of weight, so that stages trained on different numbers of rows can be added up.
    """
    values = tree.leaf_values.reshape(-1, 2, 2**depth, tree.leaf_values.shape[1])
    weights = tree.leaf_weights.reshape(-1, 2, 2**depth)
    left, right = weights[:, 0], weights[:, 1]
    pairs = left + right
    if not pairs.any():
        return 0.0
    gaps = np.square(values[:, 0] - values[:, 1]).sum(axis=-1)
    return float((gaps * left * (right / np.where(pairs > 0, pairs, 1))).sum() / pairs.sum())
