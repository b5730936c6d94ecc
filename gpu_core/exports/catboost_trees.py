"""A model's trees in CatBoost's JSON, where they are either all oblivious or all non-symmetric."""

from collections.abc import Mapping, Sequence

import numpy as np

from gpu_core.errors import InvalidInput, Problem
from gpu_core.exports.catboost_features import Json
from gpu_core.model.model import Stage
from gpu_core.model.structure import Split, Tree

# CatBoost counts a non-symmetric tree's nodes in 16 bits, and crashes on a file with more.
_MOST_LEAVES = 2**15


def tree_fields(stages: Sequence[Stage], split_indices: Sequence[Mapping[Split, int]]) -> Json:
    """The trees and the bias."""
    bias = np.sum([stage.bias for stage in stages], axis=0)
    trees = [(tree, indices) for stage, indices in zip(stages, split_indices, strict=True) for tree in stage.trees]
    if any(tree.divided for tree, _ in trees):
        bias += sum(tree.leaf_values[0] for tree, _ in trees if not tree.splits)
        fields = {"trees": [_nested(tree, indices) for tree, indices in trees if tree.splits]}
    else:
        # CatBoost cannot predict without a tree.
        trees = trees or [(Tree((), np.zeros((1, len(bias))), np.ones(1)), {})]
        fields = {"oblivious_trees": [_oblivious(tree, indices) for tree, indices in trees]}
    return {**fields, "scale_and_bias": [1.0, bias.tolist()]}


def _oblivious(tree: Tree, indices: Mapping[Split, int]) -> Json:
    return {
        "splits": [{"split_index": indices[split]} for split in tree.splits],
        "leaf_values": tree.leaf_values.ravel().tolist(),
        "leaf_weights": tree.leaf_weights.tolist(),
    }


def _nested(tree: Tree, indices: Mapping[Split, int]) -> Json:
    if len(tree.leaf_values) > _MOST_LEAVES:
        message = f"CatBoost cannot load a non-symmetric model with over {_MOST_LEAVES:,} leaves in a tree."
        raise InvalidInput(Problem(f"{message} Export it to ONNX, or train with a depth of at most 15."))
    nodes: list[Json] = [
        {"value": values if len(values) > 1 else values[0], "weight": weight}
        for values, weight in zip(tree.leaf_values.tolist(), tree.leaf_weights.tolist(), strict=True)
    ]
    # From the last split back, when the subtrees on both its sides are known.
    for split, leaf in reversed(list(zip(*tree.by_nodes(), strict=True))):
        nodes[leaf] = {"split": {"split_index": indices[split]}, "left": nodes[leaf], "right": nodes.pop()}
    return nodes[0]
