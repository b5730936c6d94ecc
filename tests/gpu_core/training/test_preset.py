"""`preset="best"`."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import Callback, InvalidInput, load_model, train
from gpu_core.boosting.snapshots import SnapshotError
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_refit, plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.rankings import pairs_of, queries
from tests.gpu_core.resuming import StopAfter, metrics_of, snapshot_after
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.sharding import run_sharded

TABLE, NEW = mixed_table("RMSE", 500), mixed_table("RMSE", 2000, seed=1)
NUMBERS = TABLE.select(["a", "b", "gaps", "y"])
SHORT = {"iterations": 5, "depth": 3}


def best_plan(table=TABLE, params=SHORT, roles=None, **named):
    return plan_training(table, roles or Roles("y"), params, preset="best", **named)


def rmse(predicted, table):
    return np.sqrt(np.mean((predicted - table["y"].to_numpy()) ** 2))


class Listener(Callback):
    def __init__(self):
        self.starts, self.records = 0, []

    def on_start(self, plan):
        self.starts += 1

    def after_iteration(self, record):
        self.records.append(record)


def test_the_average_is_better_on_new_rows_than_the_defaults_and_than_its_members():
    model, default = (train(TABLE, "y", {"iterations": 10}, preset=name).model for name in ("best", "default"))
    members = [replace(model, stages=[stage]).predict(NEW) * len(model.stages) for stage in model.stages]
    assert model.predict(NEW) == pytest.approx(np.mean(members, axis=0))
    assert rmse(model.predict(NEW), NEW) < min(rmse(each, NEW) for each in (*members, default.predict(NEW)))


def test_a_member_is_an_ordinary_training_with_every_given_option():
    given = {"iterations": 6, "depth": 2, "learning_rate": 0.3, "rsm": 0.9, "l2_leaf_reg": 7.0, "max_bin": 20}
    model = train(NUMBERS, "y", given, preset="best").model
    for member, stage in list(zip(model.history["members"], model.stages, strict=True))[1:]:
        assert member.keys() == {"iterations", "random_seed"}
        alone = train(NUMBERS, "y", given | member).model
        assert replace(model, stages=[stage]).predict(NEW) * len(model.stages) == pytest.approx(alone.predict(NEW))


def test_given_target_statistics_are_not_undone_by_one_hot_encoding():
    assert "one_hot_max_size" in best_plan().recipe.varied
    assert "one_hot_max_size" not in best_plan(params={"per_feature_ctr": ["small:Counter"]}).recipe.varied


@pytest.mark.parametrize(("rows", "penalty"), [(1000, 0), (100_000, 0.5)])
def test_many_rows_keep_the_penalty_on_large_tables(rows, penalty):
    table = pa.table({"x": np.arange(rows) % 7, "y": np.arange(rows) / 3})
    assert plan_training(table, Roles("y"), {}, preset="best").options.model_size_reg == penalty


def test_noise_gets_few_trees():
    noise = NUMBERS.drop_columns("y").append_column("y", [np.random.default_rng(7).normal(size=500)])
    result = train(noise, "y", {"early_stopping_rounds": 10, "learning_rate": 0.3}, preset="best")
    assert result.stop_reason == "early_stopping"
    assert result.model.tree_count < 40


def test_eval_rows_choose_nothing_and_the_last_record_is_of_the_average():
    listener = Listener()
    result = train(TABLE, "y", SHORT, eval_set=NEW, preset="best", callbacks=[listener])
    assert result.model.fingerprint == train(TABLE, "y", SHORT, preset="best").model.fingerprint
    assert (listener.starts, listener.records) == (1, result.history.records)
    assert [record.iteration for record in listener.records] == list(range(len(listener.records)))
    assert np.all(np.diff([record.elapsed_seconds for record in listener.records]) > 0)
    assert listener.records[0].eval == {}
    assert all(record.remaining_seconds > 0 for record in listener.records)
    assert listener.records[-1].eval == result.model.metrics["eval"]
    assert result.model.metrics["eval"]["RMSE"] == pytest.approx(rmse(result.model.predict(NEW), NEW))


@pytest.mark.parametrize("loss", ["Logloss", "MultiClass"])
def test_resolved_options_train_the_same_model_which_saves_and_explains(loss, tmp_path):
    table = mixed_table(loss, 300, weighted=True)
    model = train(table, "y", {"iterations": 3}, weight="w", preset="best").model
    assert train(table, "y", model.params, weight="w", preset="best").model.fingerprint == model.fingerprint
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert (loaded.fingerprint, loaded.history) == (model.fingerprint, model.history)
    explained = loaded.explain(table.slice(0, 5))
    assert np.squeeze(explained.contributions.sum(axis=1) + explained.base_value) == pytest.approx(
        model.predict_raw(table)[:5]
    )


def test_it_resumes_in_any_member_and_only_from_its_own_snapshots(tmp_path):
    plan = best_plan(params={"iterations": 12, "depth": 3, "learning_rate": 1, "od_wait": 2}, eval_fraction=0.2)
    whole = run_training(plan)
    first = next(record.iteration for record in whole.history.records if record.eval)
    assert first < 12
    for trees in (1, first, first + 1, len(whole.history.records) - 1):
        listener, snapshot = Listener(), snapshot_after(plan, trees, tmp_path)
        resumed = run_training(plan, [listener], snapshot=snapshot)
        assert (resumed.model.fingerprint, metrics_of(resumed)) == (whole.model.fingerprint, metrics_of(whole))
        assert listener.records[0].iteration == trees
    assert metrics_of(run_training(plan, snapshot=snapshot)) == metrics_of(whole)
    with pytest.raises(SnapshotError):
        run_training(replace(plan, recipe=None), snapshot=snapshot)


@pytest.mark.parametrize(("trees", "kept"), [(3, [3]), (7, [5]), (10, [5, 5]), (11, [5, 5])])
def test_a_stop_keeps_the_finished_members_and_a_refit_trains_just_those(trees, kept):
    plan = best_plan(NUMBERS, SHORT | {"use_best_model": False}, eval_fraction=0.2)
    result = run_training(plan, [StopAfter(trees)])
    assert (result.stop_reason, len(result.history.records)) == ("callback", trees)
    refit = run_training(plan_refit(plan, trees, result.model.history["members"])).model
    for model, rows in ((result.model, len(plan.learn)), (refit, len(NUMBERS))):
        assert [(len(stage.trees), stage.trees[0].leaf_weights.sum()) for stage in model.stages] == [
            (count, rows) for count in kept
        ]
        assert model.predict(NUMBERS).mean() == pytest.approx(NUMBERS["y"].to_numpy().mean(), abs=0.3)


def test_shards_train_the_same_model():
    plan = best_plan(params={"iterations": 2, "detailed_profile": True}, eval_fraction=0.2)
    sharded = run_sharded(plan, 2)
    assert sharded.model.fingerprint == run_training(plan).model.fingerprint
    assert {stage.name: stage.calls for stage in sharded.profile.stages}["quantization"] >= 4


def test_an_init_model_counts_once_and_in_full():
    first = train(NUMBERS, "y", SHORT).model
    model = train(NUMBERS, "y", SHORT, init_model=first, preset="best").model
    assert np.array_equal(replace(model, stages=model.stages[:-4]).predict(NEW), first.predict(NEW))
    assert rmse(model.predict(NUMBERS), NUMBERS) < rmse(first.predict(NUMBERS), NUMBERS)


def test_the_average_of_monotone_members_is_monotone():
    model = train(TABLE, "y", SHORT | {"monotone_constraints": {"a": 1}}, preset="best").model
    swept = TABLE.take([0] * 50).drop_columns("a").append_column("a", [np.linspace(-3, 3, 50)])
    assert np.all(np.diff(model.predict(swept)) >= 0)


def test_validation_rows_are_the_latest_learn_rows_or_whole_groups():
    timed = TABLE.append_column("t", [np.arange(500)[::-1]])
    plan = best_plan(timed, roles=Roles("y", time_column="t"), eval_fraction=0.2)
    parts = plan.validation.learn, plan.validation.eval, plan.eval
    assert np.concatenate([part.column("t") for part in parts]).tolist() == list(range(500))
    split = best_plan(queries(), roles=Roles("y", group_id="query")).validation
    assert set(split.learn.column("query").to_pylist()).isdisjoint(split.eval.column("query").to_pylist())


@pytest.mark.parametrize("loss", ["YetiRank", "PairLogit", "PairLogitPairwise"])
def test_it_ranks(loss):
    table = queries(categorical=True)
    pairs = None if loss == "YetiRank" else pairs_of(table)
    params = {"iterations": 2, "depth": 2, "loss_function": loss}
    result = train(table, "y", params, group_id="query", pairs=pairs, eval_fraction=0.2, preset="best")
    assert len(result.model.stages) == 4
    assert all(value > 0 for value in result.model.metrics["eval"].values())


@pytest.mark.parametrize("y", [[0, 1], [0.5, 1.5, 4.0], [0] * 299 + [1]])
def test_rows_that_could_judge_nothing_are_all_learned_from(y):
    table = pa.table({"x": np.arange(len(y), dtype=float), "y": y})
    model = train(table, "y", {"iterations": 2}, preset="best").model
    assert (model.tree_count, {stage.trees[0].leaf_weights.sum() for stage in model.stages}) == (8, {len(y)})
    with pytest.raises(InvalidInput, match="judges validation rows"):
        train(table, "y", {"early_stopping_rounds": 5}, preset="best")


def test_an_unknown_preset_is_refused():
    with pytest.raises(InvalidInput, match="no preset 'fast'"):
        train(TABLE, "y", preset="fast")
