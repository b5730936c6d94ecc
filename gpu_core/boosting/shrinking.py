"""`model_shrink_rate`: before each tree, all earlier ones are scaled down a little. The starting score is not."""

from collections.abc import Sequence
from dataclasses import replace

from gpu_core.boosting.dataset import Dataset
from gpu_core.boosting.shard import Shard
from gpu_core.boosting.shards import Shards
from gpu_core.model.structure import Tree
from gpu_core.options.resolved import ResolvedOptions


def shrink_scores(data: Dataset, shards: Shards) -> None:
    if data.options.model_shrink_rate:
        shards.broadcast(Shard.shrink_scores, data.bias, _factor(data.options))


def shrunk_trees(trees: Sequence[Tree], options: ResolvedOptions) -> list[Tree]:
    """The trees as they stood when the last of them was added."""
    if not options.model_shrink_rate:
        return list(trees)
    shrunk, scale = [], 1.0
    for tree in reversed(trees):
        shrunk.append(replace(tree, leaf_values=tree.leaf_values * scale))
        scale *= _factor(options)
    return shrunk[::-1]


def _factor(options: ResolvedOptions) -> float:
    return 1 - options.model_shrink_rate * options.learning_rate
