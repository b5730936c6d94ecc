"""Scoring, storing, explaining and exporting non-symmetric trees."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from gpu_core import InvalidInput, load_model
from gpu_core.model.trees import FloatSplit, Tree
from tests.gpu_core.explain.test_explanations import assert_adds_up, columns_read
from tests.gpu_core.exports.test_exports import LEARN, NEW, check, child  # noqa: F401
from tests.gpu_core.random_models import RandomStage


def grow(dimensions, sizes=(0, 1, 2, 5, 9, 12)):
    """Random shapes with some empty leaves, in which a feature often comes again further down."""
    grown, rng = RandomStage.grow(LEARN, [6], dimensions), np.random.default_rng(0)
    splits = [*grown.trees[0].splits[:4], FloatSplit(0, 0.5), FloatSplit(0, -0.5)]
    trees = [
        Tree(
            tuple(splits[number] for number in rng.integers(len(splits), size=size)),
            rng.normal(size=(size + 1, dimensions)),
            rng.random(size + 1) * (rng.random(size + 1) < 0.7),
            tuple(int(rng.integers(split + 1)) for split in range(size)),
        )
        for size in sizes
    ]
    return replace(grown, trees=trees)


def expected_leaf(tree, bits):
    """The mean leaf, where `bits` has a row's side of each split, or None if that is not known."""
    values, weights = list(tree.leaf_values), list(tree.leaf_weights)
    for leaf, bit in reversed(list(zip(tree.divided, bits, strict=True))):
        value, weight = values.pop(), weights.pop()
        weights[leaf] += weight
        share = bit if bit is not None else weight / weights[leaf] if weights[leaf] else 0.5
        values[leaf] = (1 - share) * values[leaf] + share * value
    return values[0]


def bits_of(grown, tree, table):
    return np.array([grown._bits(split, table) for split in tree.splits], int).reshape(-1, len(table)).T


@pytest.mark.parametrize("dimensions", [1, 3])
def test_scores_are_those_of_a_plain_walk_also_after_saving(dimensions, tmp_path):
    grown = grow(dimensions)
    leaves = [[expected_leaf(tree, bits) for bits in bits_of(grown, tree, NEW)] for tree in grown.trees]
    grown.model().save(tmp_path / "model")
    for model in (grown.model(), load_model(tmp_path / "model")):
        np.testing.assert_allclose(model.predict_raw(NEW), (grown.bias + np.sum(leaves, 0)).squeeze(), atol=1e-12)
        assert model.fingerprint == grown.model().fingerprint


@pytest.mark.parametrize("dimensions", [1, 3])
def test_contributions_are_the_shapley_values(dimensions):
    grown, table = grow(dimensions), NEW.slice(197, 6)
    explanation = grown.model().explain(table)
    expected = np.zeros_like(explanation.contributions)
    for tree in grown.trees:
        owners = [columns_read(split, grown.features.space) for split in tree.splits]
        players = set(owners)
        for (row, bits), player in itertools.product(enumerate(bits_of(grown, tree, table)), players):
            for size in range(len(players)):
                for others in itertools.combinations(players - {player}, size):
                    without, within = (
                        expected_leaf(tree, [b if o in present else None for b, o in zip(bits, owners, strict=True)])
                        for present in (others, (*others, player))
                    )
                    gain = (within - without) / (len(players) * math.comb(len(players) - 1, size))
                    expected[row, [explanation.columns.index(name) for name in player]] += gain / len(player)
    np.testing.assert_allclose(explanation.contributions, expected, rtol=0, atol=1e-12)
    assert_adds_up(grown.model(), NEW)


@pytest.mark.parametrize("dimensions", [1, 3])
def test_a_model_with_stages_of_both_shapes_is_explained_and_exported(check, dimensions):  # noqa: F811
    model = grow(dimensions).model()
    mixed = replace(model, stages=[RandomStage.grow(LEARN, [0, 3, 4], dimensions).stage(), *model.stages])
    assert_adds_up(mixed, NEW)
    check(mixed, NEW)


def test_a_tree_too_large_for_catboost_is_refused(tmp_path):
    model = grow(1).model()
    deep = replace(model, stages=[RandomStage.grow(LEARN, [16]).stage(), *model.stages])
    with pytest.raises(InvalidInput, match="over 32,768 leaves"):
        deep.save(tmp_path / "model", format="catboost")


@pytest.mark.parametrize(("divided", "reason"), [((0, 2), "leaf that does not exist"), ((0,) * 17, "too deep")])
def test_a_file_with_an_impossible_shape_is_refused(divided, reason, tmp_path):
    grown = grow(1, [len(divided)])
    replace(grown, trees=[replace(grown.trees[0], divided=divided)]).model().save(tmp_path / "model")
    with pytest.raises(InvalidInput, match=reason):
        load_model(tmp_path / "model")
