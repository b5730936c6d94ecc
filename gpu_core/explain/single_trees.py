"""What a model's trees do one by one: the scores as they are added, and the leaves that new rows reach."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Floats
from gpu_core.model.ensemble import Ensemble, Stage
from gpu_core.model.scorer import Inputs
from gpu_core.model.trees import Tree


def staged_scores(model: Ensemble, batches: Sequence[Inputs], start: int, ends: Sequence[int]) -> Iterator[Floats]:
    """The raw scores of the trees from `start` up to each of the ascending `ends`.

    A stage's bias goes with its first tree. So all trees give the bits of `Ensemble.score`, but for rounding in a
    stage whose `bias_is_last`.
    """
    scores = [np.zeros((inputs.row_count, model.dimensions)) for inputs in batches]
    for inputs, own in zip(batches, scores, strict=True):
        for dimension, name in enumerate(model.baseline):
            own[:, dimension] = inputs.numbers[name]
    for end in ends:
        for part in _between(model, start, end):
            for inputs, own in zip(batches, scores, strict=True):
                own += part.bias
                part.scorer.add_scores(inputs, own)
        start, joined = end, np.concatenate(scores)
        yield joined[:, 0] if model.dimensions == 1 else joined


def with_leaf_weights(stage: Stage, batches: Sequence[Inputs], weight: Floats | None) -> Stage:
    """The stage with each leaf's weight taken from these rows, and not from the learn rows."""
    trees = []
    for tree in stage.trees:
        leaves = _leaves(stage, tree, batches)
        trees.append(replace(tree, leaf_weights=np.bincount(leaves, weight, len(tree.leaf_values)).astype(float)))
    return replace(stage, trees=trees)


def _between(model: Ensemble, start: int, end: int) -> Iterator[Stage]:
    """The parts of the stages that lie in a range of the model's trees."""
    for stage in model.stages:
        if trees := stage.trees[max(start, 0) : max(end, 0)]:
            yield replace(stage, trees=trees, bias=stage.bias if start <= 0 else np.zeros_like(stage.bias))
        start, end = start - len(stage.trees), end - len(stage.trees)


def _leaves(stage: Stage, tree: Tree, batches: Sequence[Inputs]) -> NDArray[np.intp]:
    """Each row's leaf, in a tree of any shape: the score of that tree with its leaves' numbers for their values."""
    numbered = replace(tree, leaf_values=np.arange(len(tree.leaf_values), dtype=np.float64)[:, None])
    scorer, scores = replace(stage, trees=[numbered]).scorer, [np.zeros((each.row_count, 1)) for each in batches]
    for inputs, own in zip(batches, scores, strict=True):
        scorer.add_scores(inputs, own)
    return np.concatenate(scores)[:, 0].astype(np.intp)
