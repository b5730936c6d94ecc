"""Groups and pairs: how they are read, kept whole, judged and refused."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import InvalidInput, load_model, train
from gpu_core.backends.selection import open_backend
from gpu_core.boosting.snapshots import SnapshotError
from gpu_core.dataset.roles import Roles
from gpu_core.explain.evaluation import evaluate
from gpu_core.explain.importance import loss_change
from gpu_core.explain.labelled import read_labelled
from gpu_core.explain.metrics import best_constant, metric_value
from gpu_core.objectives.groups import Groups, find_partners
from gpu_core.shards.set_up import whole_shard
from gpu_core.training.plan import plan_refit, plan_training
from gpu_core.training.reading import read_dataset
from gpu_core.training.run import run_training
from tests.gpu_core.rankings import RANKING_LOSSES, pairs_of, queries, with_group_weights, with_row_weights
from tests.gpu_core.resuming import metrics_of, snapshot_after
from tests.gpu_core.sharding import run_sharded

FEW = {"iterations": 4, "depth": 3, "learning_rate": 0.3}
GROUPED = Roles("y", group_id="query")


def scattered(table):
    return table.take(np.random.default_rng(0).permutation(len(table)))


def query_set(rows):
    return set(rows.column("query").to_pylist())


@pytest.mark.parametrize("loss", RANKING_LOSSES)
def test_defaults_learn_to_rank_scattered_groups(loss, tmp_path):
    params = {"loss_function": loss, "iterations": 25, "depth": 4, "learning_rate": 0.2, "custom_metric": "NDCG:top=10"}
    table, held_out = scattered(queries(100)), scattered(queries(40, seed=1))
    result = train(table, "y", params, group_id="query", eval_set=held_out)
    result.model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    judged = evaluate(model, held_out).metrics
    assert judged["NDCG:top=10"] > 0.95  # a random order scores about 0.8
    assert {name: judged[name] for name in model.metrics["eval"]} == pytest.approx(model.metrics["eval"])
    assert min(loss_change(model, held_out).values()) > 0


@pytest.mark.parametrize("loss", ["RMSE", *RANKING_LOSSES])
def test_evaluation_weighs_rows_and_groups_as_training_does(loss, tmp_path):
    table, held_out = (with_row_weights(with_group_weights(scattered(queries(seed=seed)))) for seed in (0, 1))
    weight = "w" if loss in ("RMSE", "QueryRMSE", "QuerySoftMax") else None
    params = FEW | {"loss_function": loss, "custom_metric": ["NDCG", "MAP", "PairLogit", "QueryRMSE"]}
    result = train(table, "y", params, group_id="query", group_weight="gw", weight=weight, eval_set=held_out)
    result.model.save(tmp_path / "model")
    model = load_model(tmp_path / "model")
    judged = evaluate(model, held_out, weight).metrics
    assert {name: judged[name] for name in model.metrics["eval"]} == pytest.approx(model.metrics["eval"])


def test_group_weights_may_be_named_or_absent_but_not_uneven():
    table = with_row_weights(with_group_weights(queries()))
    params = FEW | {"loss_function": "QueryRMSE"}
    model = train(table.drop("w"), "y", params, group_id="query", group_weight="gw").model
    own, renamed = evaluate(model, table), table.rename_columns({"gw": "other"})
    assert evaluate(model, table, "gw") == evaluate(model, renamed, group_weight="other") == own
    unweighted = evaluate(model, renamed)
    assert unweighted.metrics["NDCG"] != own.metrics["NDCG"] and "no column 'gw'" in unweighted.warnings[-1]
    assert loss_change(model, table) != loss_change(model, renamed)
    with pytest.raises(InvalidInput, match="all rows of a group"):
        evaluate(model, table, group_weight="w")
    with pytest.raises(InvalidInput, match="no groups to weigh"):
        evaluate(train(table, "y", FEW).model, table, group_weight="gw")


def test_interleaved_groups_train_the_model_of_adjacent_ones():
    table = pa.table({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1], "query": [1, 2, 1, 2]})
    params = FEW | {"loss_function": "YetiRank"}
    interleaved, adjacent = (
        train(rows, "y", params, group_id="query").model for rows in (table, table.take([0, 2, 1, 3]))
    )
    assert interleaved.fingerprint == adjacent.fingerprint
    assert (interleaved.predict(table[2:]) > interleaved.predict(table[:2])).all()


@pytest.mark.parametrize("loss", ["YetiRank", "PairLogit", "PairLogitPairwise"])
def test_a_group_of_5000_rows_trains_without_listing_its_pairs(loss):
    x = np.random.default_rng(0).random(5000)
    table = pa.table({"x": x, "y": np.floor(5 * x), "query": np.zeros(5000)})
    params = {"loss_function": loss, "iterations": 1, "depth": 2, "leaf_estimation_iterations": 1}
    train(table[:50], "y", params, group_id="query")  # loads the kernels
    tracemalloc.start()
    model = train(table, "y", params, group_id="query").model
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 << 20  # Its 10 million pairs would take 80 MB.
    assert np.corrcoef(model.predict(table), x)[0, 1] > 0.7


def test_the_holdout_keeps_groups_whole_and_on_their_side_as_the_table_grows():
    table = queries(80)
    small, large = (plan_training(scattered(rows), GROUPED, {}, eval_fraction=0.3) for rows in (table[:400], table))
    assert query_set(large.learn).isdisjoint(query_set(large.eval))
    assert query_set(small.eval) < query_set(large.eval) and query_set(small.learn) < query_set(large.learn)


def test_with_a_time_column_the_groups_that_end_last_are_held_out():
    table = pa.table({"time": range(8), "y": [0.5, 1, 2, 3, 4, 5, 6, 7], "query": list("abbccdda")})
    plan = plan_training(table, Roles("y", time_column="time", group_id="query"), {}, eval_fraction=0.5)
    assert query_set(plan.eval) == {"a", "d"}


def test_permutations_and_folds_divide_no_group():
    params = {"loss_function": "QueryRMSE", "boosting_type": "Ordered"}
    data = read_dataset(plan_training(scattered(queries(categorical=True)), GROUPED, params))
    layout = data.score_layout(data.learn_count, data.learn_count)
    assert len({order.tobytes() for order in data.orders}) == 4
    for order, roots in zip(data.orders, layout.roots, strict=False):
        changes = np.flatnonzero(np.diff(data.groups.of_row[order], prepend=-1, append=-1))
        assert len(changes) == 41 and {root.first_position for root in roots} <= set(changes)


def test_a_shard_has_room_for_the_folds_of_every_permutation():
    data = read_dataset(plan_training(queries(), GROUPED, FEW | {"boosting_type": "Ordered", "permutation_count": 16}))
    shard = whole_shard(data, open_backend("cpu", 1))
    needs = [sum(root.span.length for root in roots) for roots in shard._layout.roots]
    assert needs[0] < max(needs) <= shard._derivatives.shape[1]


@pytest.mark.parametrize("loss", RANKING_LOSSES)
def test_shards_threads_and_resuming_change_no_bit(loss, tmp_path):
    table = with_group_weights(queries(220, categorical=True))
    params = FEW | {"loss_function": loss, "max_ctr_complexity": 1, "leaf_estimation_iterations": 3}
    roles = Roles("y", group_id="query", group_weight="gw")
    plan = plan_training(table, roles, params, eval_set=table[:15])  # which leaves a shard without eval rows
    whole = run_training(plan_training(table, roles, params | {"thread_count": 1}, eval_set=table[:15]))
    resumed = run_sharded(plan, 3, snapshot=snapshot_after(plan, 2, tmp_path))
    assert resumed.model.fingerprint == whole.model.fingerprint
    assert metrics_of(resumed) == metrics_of(whole)


def test_a_snapshot_of_other_pairs_is_refused(tmp_path):
    table = queries()
    first, second = (plan_training(table, GROUPED, FEW, pairs=pa.table(pairs_of(table, share))) for share in (0.5, 0.6))
    with pytest.raises(SnapshotError):
        run_training(second, snapshot=snapshot_after(first, 2, tmp_path))


def test_pairs_follow_their_rows_by_id_through_the_holdout_and_a_refit():
    table = queries(categorical=True)
    pairs = pairs_of(table)
    table = scattered(table.append_column("id", pa.array([f"row {row}" for row in range(len(table))])))
    named = pa.table({side: [f"row {row}" for row in rows] for side, rows in pairs.items()})
    roles, params = Roles("y", id_column="id", group_id="query"), FEW | {"loss_function": "PairLogit"}
    given, made = (plan_training(table, roles, params, eval_fraction=0.3, pairs=each) for each in (named, None))
    for ours, theirs in ((given, made), (plan_refit(given, 3), plan_refit(made, 3))):
        ours, theirs = run_training(ours).model, run_training(theirs).model
        assert ours.predict(table) == pytest.approx(theirs.predict(table), abs=1e-9)
        assert ours.metrics["eval"] == pytest.approx(theirs.metrics["eval"])


def test_an_eval_set_is_paired_by_its_targets_beside_given_pairs():
    table, held_out = queries(), queries(10, seed=1)
    model = train(table, "y", FEW, group_id="query", pairs=pairs_of(table, 0.3), eval_set=held_out).model
    assert model.metrics["eval"]["PairLogit"] == pytest.approx(evaluate(model, held_out).metrics["PairLogit"])


def test_max_pairs_draws_that_many_different_pairs_from_each_group():
    target = np.array([0, 1, 2, 3, 4, 5, 1, 1, 0, 7, 7.0])
    groups = Groups(np.array([0, 6, 9, 11]), np.ones(3))
    ranges, positions, _ = find_partners(groups, target, most_pairs=4)
    firsts = groups.starts[groups.of_row]
    pairs = {(row, firsts[row] + loser) for row in range(11) for loser in positions[ranges[row, 0] : ranges[row, 1]]}
    assert np.bincount([groups.of_row[winner] for winner, _ in pairs], minlength=3).tolist() == [4, 2, 0]
    assert all(target[winner] > target[loser] for winner, loser in pairs)


def test_the_constant_to_beat_has_the_loss_of_equal_scores_and_the_order_of_chance():
    table = queries()
    model = train(table, "y", FEW | {"loss_function": "PairLogit"}, group_id="query").model
    known = read_labelled(model, table)

    def value(metric, raw=None):
        raw = best_constant(metric, model, known.target, known.weight) if raw is None else raw
        return metric_value(metric, model, known.target, raw, known.weight, known.groups)

    for loss in ("PairLogit", "QueryRMSE", "QuerySoftMax"):
        assert value(loss) == pytest.approx(value(loss, np.zeros(len(table))))
    by_chance = [value("NDCG", np.random.default_rng(seed).random(len(table))) for seed in range(1, 50)]
    assert min(by_chance) < value("NDCG") < max(by_chance)


def test_any_loss_can_be_judged_by_its_groups():
    params = FEW | {"loss_function": "RMSE", "eval_metric": "NDCG", "custom_metric": "QueryRMSE"}
    model = train(queries(), "y", params, group_id="query", eval_fraction=0.3).model
    assert model.features == ("a0", "a1", "a2")
    assert 0 < model.metrics["eval"]["QueryRMSE"] < model.metrics["eval"]["RMSE"]


@pytest.mark.parametrize(
    ("loss", "given", "cause"),
    [
        ("YetiRank", {"group_id": None}, "YetiRank cannot be used without group_id"),
        ("YetiRank", {"weight": "x"}, "weighs pairs, not rows"),
        ("YetiRank", {"group_weight": "x"}, "Row 2 of column 'x' is 2, but all rows of a group"),
        ("YetiRank", {"group_id": "gaps"}, "Row 3 of column 'gaps' is blank"),
        ("YetiRank", {"group_id": "x"}, "nothing to rank"),
        ("YetiRank", {"params": {"eval_metric": "YetiRank"}}, "YetiRank does not fit"),
        ("YetiRank", {"pairs": {"winner": [1], "loser": [0]}}, "Pairs need the loss PairLogit"),
        ("PairLogit", {"pairs": {"winner": [1], "loser": [2]}}, "Row 1 of column 'loser' .* its winner's group"),
        ("PairLogit", {"pairs": {"winner": [1, 4], "loser": [0, 2]}}, "Row 2 of column 'winner' of the pairs is 4"),
        ("PairLogit", {"pairs": {"winner": [1], "loser": [1]}}, "cannot lose to itself"),
        ("PairLogit", {"pairs": {"winner": [1], "loser": [0], "weight": [0]}}, "No pair .* above 0"),
        ("PairLogit", {"pairs": {"first": [1], "second": [0]}}, "need the columns winner and loser"),
        ("PairLogitPairwise", {"params": {"depth": 9}}, "depth must be at most 8"),
        ("PairLogitPairwise", {"params": {"bootstrap_type": "MVS"}}, "draws pairs, not rows"),
        ("QueryRMSE", {"params": {"bayesian_matrix_reg": 1.0}}, "needs the loss PairLogitPairwise"),
    ],
)
def test_what_cannot_be_ranked_is_refused(loss, given, cause):
    table = {"x": [1, 2, 3, 4], "y": [0, 1, 0, 1], "query": ["a", "a", "b", "b"], "gaps": ["a", "a", None, "b"]}
    given = {"group_id": "query"} | given | {"params": {"loss_function": loss} | given.get("params", {})}
    with pytest.raises(InvalidInput, match=cause):
        train(table, "y", **given)
