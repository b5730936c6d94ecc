import itertools
import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import catboost
import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train
from gpu_core.explain import shap
from gpu_core.explain.importance import loss_change
from gpu_core.explain.metrics import metric_value
from gpu_core.model.trees import CtrSplit, FloatSplit, OneHotSplit, Tree
from tests.gpu_core.random_models import RandomStage, random_table
from tests.gpu_core.seeded_tables import mixed_table

LEARN, NEW = random_table(0, 80), random_table(1, 6, unseen=2)


def columns_read(split, space):
    if isinstance(split, CtrSplit):
        parts = [columns_read(part, space) for part in split.tensor.float_splits + split.tensor.one_hot_splits]
        return frozenset(space.categorical[feature].column for feature in split.tensor.categories).union(*parts)
    return frozenset([(space.categorical if isinstance(split, OneHotSplit) else space.numeric)[split.feature].column])


def expected_leaf(values, weights, bits):
    """The mean leaf, where `bits` has a row's side of each split, or None if that is not known."""
    if not bits:
        return values[0]
    halves = list(zip(np.split(values, 2), np.split(weights, 2), strict=True))
    if bits[-1] is not None:
        return expected_leaf(*halves[bits[-1]], bits[:-1])
    shares = [half.sum() / weights.sum() if weights.any() else 0.5 for _, half in halves]
    return sum(share * expected_leaf(*half, bits[:-1]) for share, half in zip(shares, halves, strict=True))


def slow_shapley_values(grown, table, columns):
    """Shapley's definition, over every coalition of each tree's players."""
    result = np.zeros((len(table), len(columns), len(grown.bias)))
    for tree in grown.trees:
        owners = [columns_read(split, grown.features.space) for split in tree.splits]
        players = set(owners)
        for row, bits in enumerate(zip(*(grown._bits(split, table) for split in tree.splits), strict=True)):
            worth = {
                frozenset(present): expected_leaf(
                    tree.leaf_values,
                    tree.leaf_weights,
                    [int(bit) if owner in present else None for bit, owner in zip(bits, owners, strict=True)],
                )
                for size in range(len(players) + 1)
                for present in itertools.combinations(players, size)
            }
            for present, player in itertools.product(worth, players):
                if player not in present:
                    chance = 1 / (len(players) * math.comb(len(players) - 1, len(present)))
                    gain = chance * (worth[present | {player}] - worth[present])
                    result[row, [columns.index(name) for name in player]] += gain / len(player)
    return result


def thinned(grown):
    """The same trees with many empty leaves, and many that are zero."""
    rng = np.random.default_rng(0)
    trees = [
        Tree(
            tree.splits,
            tree.leaf_values * (rng.random((len(tree.leaf_weights), 1)) < 0.4),
            tree.leaf_weights * (rng.random(len(tree.leaf_weights)) < 0.4),
        )
        for tree in grown.trees
    ]
    return replace(grown, trees=trees)


def assert_adds_up(model, table):
    explanation = model.explain(table)
    total = explanation.base_value + explanation.contributions.sum(axis=1)
    np.testing.assert_allclose(total, model.predict_raw(table).reshape(total.shape), rtol=0, atol=1e-11)


@pytest.mark.parametrize("dimensions", [1, 3])
@pytest.mark.parametrize("sparse", [False, True])
def test_contributions_are_the_shapley_values(dimensions, sparse):
    grown = RandomStage.grow(LEARN, [0, 1, 2, 3, 4, 5, 6], dimensions)
    # Players that own several splits, apart from one another.
    first, second, third = grown.trees[3].splits
    splits = (FloatSplit(0, 0.5), first, FloatSplit(0, -0.5), second, FloatSplit(0, 0.0), first, third)
    grown.trees.append(replace(RandomStage.grow(LEARN, [7], dimensions).trees[0], splits=splits))
    grown = thinned(grown) if sparse else grown
    explanation = grown.model().explain(NEW)
    expected = slow_shapley_values(grown, NEW, explanation.columns)
    np.testing.assert_allclose(explanation.contributions, expected, rtol=0, atol=1e-12)
    assert_adds_up(grown.model(), NEW)


def test_the_deepest_trees_are_explained():
    assert_adds_up(RandomStage.grow(LEARN, [16, 15]).model(), NEW)


def test_stages_dates_and_baselines_add_up():
    table = mixed_table("RMSE", 400)
    days = np.arange(400)
    table = table.set_column(6, "y", pa.array(table["y"].to_numpy() + 9 * (days % 7 == 2) + days / 40))
    table = table.append_column("day", pa.array(days.astype("datetime64[D]"))).append_column(
        "start", pa.array(days / 9)
    )
    first = train(table.slice(0, 200).drop_columns("a"), "y", {"iterations": 10}, baseline="start").model
    model = train(table, "y", {"iterations": 10}, baseline="start", init_model=first).model
    explanation = model.explain(table)
    assert explanation.columns == (*model.features, "start")
    np.testing.assert_array_equal(explanation.contributions[:, -1, 0], days / 9)
    assert explanation.contributions[:, model.features.index("day")].any()
    assert_adds_up(model, table)
    assert model.explain(table.slice(0, 0)).contributions.shape == (0, 8, 1)


def test_values_do_not_depend_on_batches_threads_or_room_for_tables(monkeypatch):
    grown, table = RandomStage.grow(LEARN, [6, 8, 5], dimensions=2), random_table(2, 4200)
    whole, shared = grown.model().explain(table).contributions, grown.model()
    with ThreadPoolExecutor(4) as pool:
        alone = list(pool.map(lambda row: shared.explain(table.slice(row, 1)).contributions[0], range(4150, 4200)))
    np.testing.assert_array_equal(alone, whole[4150:])
    monkeypatch.setattr(shap, "_TABLE_BYTES", 0)
    np.testing.assert_array_equal(grown.model().explain(table).contributions, whole)


@pytest.mark.parametrize("loss", ["RMSE", "Logloss", "MultiClass"])
def test_shap_values_and_importance_are_catboosts_on_a_numeric_model(loss, tmp_path):
    table = mixed_table(loss, 300, weighted=True).select(["a", "b", "gaps", "y", "w"])
    model = train(table, "y", {"loss_function": loss, "iterations": 20, "depth": 7}, weight="w").model
    model.save(tmp_path / "model.json", format="catboost")
    peer = catboost.CatBoost().load_model(str(tmp_path / "model.json"), format="json")
    rows = np.random.default_rng(0).normal(size=(200, 3))  # some fall in leaves that no learn row reached
    rows[::5, 2] = np.nan
    pool = catboost.Pool(rows, feature_names=list(model.features))
    theirs = peer.get_feature_importance(pool, type="ShapValues", thread_count=1).reshape(200, -1, 4)
    ours = model.explain(dict(zip(model.features, rows.T, strict=True)))
    np.testing.assert_allclose(ours.contributions, theirs[:, :, :3].transpose(0, 2, 1), rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours.base_value, theirs[0, :, 3], rtol=0, atol=1e-6)
    changes = peer.get_feature_importance(type="PredictionValuesChange")
    assert model.importance() == pytest.approx(dict(zip(model.features, changes, strict=True)), abs=1e-6)


def test_importance_ranks_the_columns_and_is_zero_for_a_constant():
    importance = train(mixed_table("RMSE", 1000), "y", {"iterations": 30}).model.importance()
    assert list(importance.values()) == sorted(importance.values(), reverse=True)
    assert importance["large"] > 3 * importance["gaps"]  # which is noise
    assert sum(importance.values()) == pytest.approx(100)
    assert set(RandomStage.grow(LEARN, [0]).model().importance().values()) == {0}


@pytest.mark.parametrize("loss", ["RMSE", "MultiClass"])
def test_loss_change_is_the_loss_without_a_columns_contribution(loss):
    model = train(mixed_table(loss, 600), "y", {"loss_function": loss, "iterations": 30}).model
    table = mixed_table(loss, 5000, seed=1, weighted=True)
    target, weight = table["y"].to_numpy().astype(float), table["w"].to_numpy()
    raw, contributions = model.predict_raw(table).reshape(5000, -1), model.explain(table).contributions
    whole = metric_value(loss, model, target, raw, weight)
    changes = loss_change(model, table, "w")
    for column, name in enumerate(model.features):
        without = metric_value(loss, model, target, raw - contributions[:, column], weight)
        assert changes[name] == pytest.approx(without - whole, abs=1e-12)
    assert next(iter(changes)) == "large"
