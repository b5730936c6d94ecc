"""Shards change no bit of a model, whichever way the work is divided."""

import gc
import sys
import weakref
from functools import wraps
from types import ModuleType

import numpy as np
import pyarrow as pa
import pytest

from boostyard.pipeline.training.errors import explain
from gpu_core import Callback, CustomObjective, InvalidInput
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.boosting.history import History
from gpu_core.cluster.server import ShardServer
from gpu_core.dataset.roles import Roles
from gpu_core.errors import NotEnoughMemory
from gpu_core.features import quantization
from gpu_core.model import ensemble
from gpu_core.peers import Peers
from gpu_core.shards import histograms
from gpu_core.shards.shard import Shard
from gpu_core.tables.rows import LazyTable
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from gpu_core.trees import pairwise
from tests.gpu_core.rankings import RANKING_LOSSES, pairs_of, queries
from tests.gpu_core.resuming import snapshot_after
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.sharding import InProcess, assert_same, run_sharded

LAYOUTS = ["DocParallel", "FeatureParallel"]
SIMPLE = {"max_ctr_complexity": 1}


class Watched(LazyTable):
    def __init__(self, table):
        self.table, self.schema, self.num_rows, self.runs = table, table.schema, len(table), []

    def column_run(self, name, start, stop):
        self.runs.append((name, start, stop))
        return self.table[name][start:stop]


class NeedsRows(CustomObjective):
    def evaluate(self, target, raw):
        errors = np.vectorize(float.__sub__)(raw, target)  # refuses empty arrays
        return errors**2 / 2, errors, np.ones_like(raw)


def plan_of(params, loss="RMSE", rows=900, table=None, **named):
    table = mixed_table(loss, rows, weighted=True) if table is None else table
    params = {"loss_function": loss, "iterations": 6, "depth": 4} | params
    return plan_training(table, Roles("y", weight="w"), params, **({"eval_fraction": 0.2} | named))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("loss", "params"),
    [
        ("Logloss", {"custom_metric": ["AUC", "F1"], "auto_class_weights": "Balanced"}),
        ("MultiClass", {"score_function": "NewtonL2", "one_hot_max_size": 6}),
        ("RMSE", {"loss_function": "MAE", "bootstrap_type": "Bayesian", "border_count": 700}),
        ("RMSE", {"leaf_estimation_method": "Gradient", "simple_ctr": ["FloatTargetMeanValue", "FeatureFreq"]}),
        ("RMSE", {"monotone_constraints": {"b": 1}, "feature_weights": {"a": 0.5}, "rsm": 0.7}),
        ("RMSE", {"per_feature_ctr": ["large:Buckets"], "has_time": True}),
    ],
)
def test_either_layout_gives_the_same_model_and_history(layout, loss, params):
    assert_same(plan_of(SIMPLE | params | {"data_partition": layout}, loss))


@pytest.mark.parametrize("params", [{"boosting_type": "Ordered"}, {"depth": 6}])
def test_combinations_and_folds_are_divided_by_features(params):
    table = mixed_table("Logloss", 900, weighted=True).append_column("third", [(np.arange(900) % 5).astype(str)])
    plan = plan_of(params | {"iterations": 10, "feature_weights": {"small": 3}}, "Logloss", table=table)
    assert plan.options.data_partition == "FeatureParallel"
    assert any(len(tensor.categories) > 1 for tensor in run_training(plan).model.stages[0].ctr_tables)
    assert_same(plan, (1, 2, 3))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_shards_with_no_rows_or_no_columns_are_harmless(layout):
    assert_same(plan_of(SIMPLE | {"data_partition": layout}, rows=8), [11])


def test_equal_columns_on_different_shards_tie_as_they_do_on_one():
    table = mixed_table("RMSE", 300, weighted=True)
    table = table.append_column("z", table["a"]).append_column("twin", table["large"])
    assert_same(plan_of({"random_strength": 0}, table=table), (2, 5))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("loss", RANKING_LOSSES)
def test_groups_stay_whole(layout, loss):
    table = queries(60, categorical=True)
    params = SIMPLE | {"loss_function": loss, "iterations": 3, "depth": 3, "data_partition": layout}
    pairs = pa.table(pairs_of(table, 0.5)) if loss == "PairLogit" else None
    assert_same(plan_training(table, Roles("y", group_id="query"), params, eval_set=table[:200], pairs=pairs))


def test_levels_sent_in_parts_give_the_same_model(monkeypatch):
    monkeypatch.setattr(histograms, "LARGEST_LEVEL_BYTES", 60_000)
    assert_same(plan_of(SIMPLE | {"depth": 6}), [2])


def test_dates_and_an_init_model_are_read_by_each_shard(monkeypatch):
    monkeypatch.setattr(ensemble, "_CELLS_AT_ONCE", 0)
    monkeypatch.setattr(ensemble, "_FEWEST_ROWS", 100)
    table = mixed_table("RMSE", 600, weighted=True)
    table = table.append_column("day", pa.array((table["y"].to_numpy() * 40).astype(np.int32), pa.date32()))
    first = run_training(plan := plan_of(SIMPLE, table=table))
    np.testing.assert_array_equal(first.eval_scores, first.model.predict_raw(table.take(plan.eval.numbers())))
    assert_same(plan_of(SIMPLE, table=table, init_model=first.model), [2])


def test_a_snapshot_carries_on_under_the_other_layout(tmp_path):
    by_rows, by_features = (plan_of(SIMPLE | {"data_partition": layout, "iterations": 140}) for layout in LAYOUTS)
    resumed = run_sharded(by_features, 2, snapshot=snapshot_after(by_rows, 135, tmp_path))
    assert resumed.model.fingerprint == run_training(by_rows).model.fingerprint


@pytest.mark.parametrize(
    ("params", "named"),
    [
        ({"data_partition": "DocParallel"}, "max_ctr_complexity"),
        ({"data_partition": "DocParallel", "boosting_type": "Ordered"} | SIMPLE, "boosting_type"),
        ({"data_partition": "FeatureParallel", "grow_policy": "Lossguide"}, "grow_policy"),
    ],
)
def test_a_layout_is_refused_with_the_option_that_is_in_its_way(params, named):
    with pytest.raises(InvalidInput, match=named) as refusal:
        plan_of(params)
    assert [problem.field for problem in refusal.value.problems] == ["params.data_partition"]


def test_traffic_by_rows_does_not_grow_with_the_rows_and_has_its_own_stage():
    params = SIMPLE | {"detailed_profile": True, "border_count": 32, "leaf_estimation_iterations": 1}
    few, many = (run_sharded(plan_of(params, rows=rows), 2).profile for rows in (1000, 10_000))
    assert few.round_trips == many.round_trips
    assert many.bytes_exchanged == pytest.approx(few.bytes_exchanged, rel=0.01)
    assert {"communication", "histograms", "leaf_values"} <= {stage.name for stage in many.stages}


def wide_plan(params):
    random = np.random.default_rng(0)
    x = random.normal(size=(43, 600))
    columns = {f"x{number:02}": values for number, values in enumerate(x)}
    table = pa.table(columns | {"y": x.sum(axis=0), "query": np.arange(600) // 10})
    return plan_training(table, Roles("y", group_id="query"), {"iterations": 3, "depth": 4} | params, eval_fraction=0)


@pytest.mark.parametrize(
    "params",
    [
        {"monotone_constraints": {f"x{number:02}": 1 for number in range(10)}},
        {"grow_policy": "Depthwise"},
        {"grow_policy": "Lossguide"},
        {"loss_function": "PairLogitPairwise"},
    ],
)
@pytest.mark.parametrize("in_parts", [False, True])
def test_every_search_divides_a_wide_table_among_the_shards(params, in_parts, monkeypatch):
    if in_parts:
        monkeypatch.setattr(histograms, "LARGEST_LEVEL_BYTES", 400_000)
        monkeypatch.setattr(pairwise, "_BUCKET_BYTES", 100_000)
    assert_same(wide_plan(params | {"data_partition": "DocParallel"}), (3, 13))


def test_the_busiest_shard_moves_under_twice_the_bytes_of_two_shards_and_the_coordinator_no_histogram():
    plan = wide_plan({"depth": 6, "detailed_profile": True, "data_partition": "DocParallel"})
    two, eight = (run_sharded(plan, size).profile for size in (2, 8))
    (coordinator, *of_two), (_, *of_eight) = (
        [each.sent_bytes + each.received_bytes for each in profile.traffic] for profile in (two, eight)
    )
    assert 100 * coordinator < max(of_two) < max(of_eight) < 2 * max(of_two)
    assert two.round_trips == eight.round_trips == 2 * 3  # a tree, and then its metrics


def test_the_shards_fit_each_column_once_and_the_coordinator_fits_none(monkeypatch):
    fitted, fit = [], quantization.choose_borders
    monkeypatch.setattr(quantization, "choose_borders", lambda *given: fitted.append(1) or fit(*given))
    cluster = InProcess(plan := wide_plan({"data_partition": "DocParallel"}), 3)
    exchange, by_shards = cluster.exchange, []

    def counting(messages):
        before, replies = len(fitted), exchange(messages)
        by_shards.append(len(fitted) - before)
        return replies

    cluster.exchange = counting
    run_training(plan, cluster=cluster)
    assert sum(by_shards) == len(fitted) == 43


def test_a_shard_bins_only_its_own_rows():
    table = Watched(mixed_table("RMSE", 900, weighted=True).select(["a", "y", "w"]))
    run_sharded(plan_of({}, table=table, eval_fraction=0.0), 3)
    quantized, *shards, diagnosed = [run[1:] for run in table.runs if run[0] == "a"]
    assert (quantized, sorted(shards), diagnosed) == ((0, 900), [(0, 300), (300, 600), (600, 900)], (0, 900))


def test_an_error_in_one_shard_is_raised_as_itself_and_releases_those_that_wait_for_it():
    class Failing(Callback):
        def after_iteration(self, record):
            cluster.servers[2]._host.shard.draw_sample = fail

    def fail(*_):
        raise NotEnoughMemory("no luck")

    cluster = InProcess(plan := plan_of(SIMPLE), 5)
    with pytest.raises(NotEnoughMemory, match="no luck"):
        run_training(plan, [Failing()], cluster=cluster)


def test_a_shard_with_no_eval_rows_reads_none():
    table, eval_set = (Watched(mixed_table("RMSE", rows, weighted=True).select(["a", "y", "w"])) for rows in (90, 1))
    cluster = InProcess(plan := plan_of({}, table=table, eval_set=eval_set, eval_fraction=0.0), 3)
    run_training(plan, cluster=cluster)
    assert sorted([run[1:] for run in eval_set.runs if run[0] == "a"][1:4]) == [(0, 0), (0, 0), (0, 1)]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_plugin_is_not_called_for_an_empty_shard(layout):
    assert_same(plan_of(SIMPLE | {"loss_function": NeedsRows(), "data_partition": layout}, rows=8), [11])


def test_shards_have_replayed_a_snapshot_before_the_clock_starts(tmp_path, monkeypatch):
    plan, events, add_leaves = plan_of(SIMPLE), [], Shard.add_leaves
    snapshot = snapshot_after(plan, 3, tmp_path)
    monkeypatch.setattr(History, "start", lambda _: events.append("clock"))
    monkeypatch.setattr(Shard, "add_leaves", wraps(add_leaves)(lambda *given: events.append(add_leaves(*given))))
    run_sharded(plan, 2, snapshot=snapshot)
    assert events.index("clock") == 2 * 3


@pytest.mark.parametrize("params", [SIMPLE, {"grow_policy": "Lossguide"}, {"detailed_profile": True}])
def test_shards_give_up_their_rows_without_waiting_for_the_collector(params):
    class Watcher(Callback):
        def after_iteration(self, record):
            shards = [server._host.shard for server in cluster.servers]
            held.extend(
                weakref.ref(part) for shard in shards for part in (shard, shard.columns, shard.columns.table.kinds.base)
            )

    plan, held = plan_of(params), []
    cluster = InProcess(plan, 2)
    run_training(plan, cluster=cluster)  # Compiling a kernel leaves its caller's frames in a cycle.
    gc.disable()
    try:
        run_training(plan, [Watcher()], cluster=cluster)
        assert held and not any(part() for part in held)
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("package", "base", "code"),
    [
        ("cupy", MemoryError, "gpu_out_of_memory"),
        ("cupy", RuntimeError, "device_unavailable"),
        ("other", RuntimeError, "internal_error"),
        ("other", MemoryError, "out_of_memory"),
        ("other", OSError, "storage_unavailable"),
    ],
)
def test_an_error_of_a_package_that_only_shards_have_keeps_its_meaning(package, base, code):
    module = ModuleType(f"{package}_of_a_shard")
    module.Trouble = type("Trouble", (base,), {"__module__": module.__name__})

    def fail():
        raise module.Trouble("no luck")

    class Elsewhere(InProcess):
        def exchange(self, messages):
            with pytest.MonkeyPatch.context() as patch:
                patch.setitem(sys.modules, module.__name__, module)
                return super().exchange(messages)

    cluster = Elsewhere(plan := plan_of({}), 1)
    cluster.servers = [ShardServer(CpuBackend(), fail, Peers())]
    with pytest.raises(base, match="no luck") as raised:
        run_training(plan, cluster=cluster)
    assert explain(raised.value).code == code
