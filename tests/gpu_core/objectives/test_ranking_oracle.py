"""The ranking losses against CatBoost with its randomness off, finite differences, and plain NumPy."""

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train
from gpu_core.backends.contracts.leaves import LeafScales
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.dataset.roles import Roles
from gpu_core.objectives.metric import ScoredRows
from gpu_core.objectives.metrics import read_metric
from gpu_core.shards.set_up import whole_shard
from gpu_core.training.plan import plan_training
from gpu_core.training.reading import read_dataset
from tests.gpu_core.rankings import pairs_of, queries, with_group_weights

catboost = pytest.importorskip("catboost")
eval_metric = pytest.importorskip("catboost.utils").eval_metric

EXACT = {
    "iterations": 8,
    "depth": 3,
    "bootstrap_type": "No",
    "random_strength": 0,
    "has_time": True,
    "learning_rate": 0.125,
    "boosting_type": "Plain",
    "leaf_estimation_backtracking": "No",
}
NEWTON = {"leaf_estimation_method": "Newton", "leaf_estimation_iterations": 3}
GRADIENT = {"leaf_estimation_method": "Gradient", "leaf_estimation_iterations": 3}


def largest_difference(params, *, weighted=False, pairs=None):
    table, params = queries(), EXACT | params
    table = with_group_weights(table) if weighted else table
    roles = {"group_id": "query", "group_weight": "gw" if weighted else None}
    result = train(table, "y", params, pairs=pairs, **roles)

    rows = np.column_stack([table[name] for name in result.model.features])
    given = {"group_weight": table["gw"].to_numpy()} if weighted else {}
    if pairs:
        given = {"pairs": list(zip(pairs["winner"], pairs["loser"], strict=True)), "pairs_weight": pairs["weight"]}
    pool = catboost.Pool(rows, table["y"].to_numpy(), group_id=table["query"].to_numpy(), **given)
    oracle = catboost.CatBoost(params | {"thread_count": 1, "verbose": 0, "allow_writing_files": False}).fit(pool)
    [reported] = oracle.get_evals_result()["learn"].values()
    assert [record.learn[params["loss_function"]] for record in result.history.records] == pytest.approx(reported, 1e-3)
    return np.abs(result.model.predict_raw(table) - oracle.predict(rows)).max()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    "params",
    [
        {"loss_function": "QueryRMSE"},
        {"loss_function": "QueryRMSE", "boosting_type": "Ordered"},
        {"loss_function": "QuerySoftMax"} | NEWTON,
        {"loss_function": "QuerySoftMax:beta=0.5;lambda=0.1"} | NEWTON,
        {"loss_function": "QuerySoftMax"} | GRADIENT,
        {"loss_function": "PairLogit"} | NEWTON,
        {"loss_function": "PairLogitPairwise"} | GRADIENT,
    ],
    ids=lambda params: "-".join(map(str, params.values())),
)
def test_predictions_match_catboost(params, weighted):
    assert largest_difference(params, weighted=weighted) < 1e-4


@pytest.mark.parametrize(
    "params", [{"loss_function": "PairLogit"} | NEWTON, {"loss_function": "PairLogitPairwise"} | GRADIENT]
)
def test_given_pairs_match_catboost(params):
    pairs = pairs_of(queries(), share=0.4)
    pairs["weight"] = np.arange(len(pairs["winner"])) % 4 / 2 + 0.5
    assert largest_difference(params, pairs=pairs) < 1e-4


@pytest.mark.parametrize("metric", ["QueryRMSE", "QuerySoftMax", "PairLogit"])
def test_losses_as_metrics_match_catboost(metric):
    table = with_group_weights(queries())
    query, y, weight = (table[name].to_numpy().astype(float) for name in ("query", "y", "gw"))
    weight = np.ones(len(y)) if metric == "PairLogit" else weight  # eval_metric takes no weights of pairs
    raw, starts = np.random.default_rng(0).normal(size=len(y)), np.flatnonzero(np.diff(query, prepend=-1, append=-1))
    ours = read_metric(metric).compute(ScoredRows("rank", y[None], raw[None], weight, starts, weight[starts[:-1]]))
    pairs = np.column_stack(list(pairs_of(table).values())) if metric == "PairLogit" else None
    [theirs] = eval_metric(y, raw, metric, group_id=query.astype(int), weight=weight, pairs=pairs)
    assert ours == pytest.approx(theirs, rel=1e-6)


def sums_by_row(loss, table):
    """A function from raw scores to each row's cost, gradient and curvature: every row gets a leaf of its own."""
    roles = Roles("y", group_id="query", group_weight="gw")
    shard = whole_shard(read_dataset(plan_training(table, roles, {"loss_function": loss})), CpuBackend())
    shard._raw_scores.leaves[:] = np.arange(len(table))
    scales, active = LeafScales(2.0**40, 2.0**40, 2.0**40, 2.0**50), np.ones((1, len(table)), bool)
    return lambda raw: shard.sum_leaves(raw[None, :, None].copy(), active, scales)[0] / 2.0**40


@pytest.mark.parametrize("loss", ["QueryRMSE", "QuerySoftMax:beta=0.7;lambda=0", "PairLogit"])
def test_derivatives_agree_with_finite_differences(loss):
    table = with_group_weights(queries(6))
    sums, raw = sums_by_row(loss, table), np.random.default_rng(0).normal(size=len(table))
    slopes = np.array([(sums(raw - step) - sums(raw + step)) / 2e-3 for step in 1e-3 * np.eye(len(raw))])
    assert sums(raw)[:, 1] == pytest.approx(slopes[:, :, 0].sum(axis=1), abs=1e-5)
    if loss != "QueryRMSE":  # whose curvature leaves out the row's share of the group's mean, as CatBoost's does
        assert sums(raw)[:, 2] == pytest.approx(np.diag(slopes[:, :, 1]), abs=1e-5)


@pytest.mark.parametrize("size", [8, 600])
def test_yetirank_pulls_as_its_noisy_rankings_do_on_average(size):
    rng, draws = np.random.default_rng(0), 1000
    y, raw = rng.integers(0, 3, size).astype(float), rng.normal(0, 2, size)
    table = pa.table({"x": raw, "y": y, "query": np.zeros(size), "gw": np.full(size, 2.0)})
    ours = sums_by_row(f"YetiRank:permutations={draws};decay=0.9", table)(raw)[:, 1]

    order = np.argsort(-raw - rng.logistic(size=(draws, size)), axis=1)
    upper, lower = order[:, :-1], order[:, 1:]
    winner, loser = np.where(y[upper] > y[lower], (upper, lower), (lower, upper))
    pulls = 2 * 0.15 * 0.9 ** np.arange(size - 1) * (y[winner] - y[loser]) / (1 + np.exp(raw[winner] - raw[loser]))
    expected = (
        np.bincount(winner.ravel(), pulls.ravel(), size) - np.bincount(loser.ravel(), pulls.ravel(), size)
    ) / draws
    assert np.linalg.norm(ours - expected) < 0.15 * np.linalg.norm(expected)  # two samples differ by about 0.1
