"""A run that is cut off and resumed ends with the model and the history of one that was not."""

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import Callback, InvalidInput, train
from gpu_core.boosting.snapshots import Snapshot, SnapshotError
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.resuming import StopAfter, metrics_of, snapshot_after
from tests.gpu_core.seeded_tables import mixed_table
from tests.gpu_core.sharding import run_sharded


def make_plan(loss="Logloss", rows=600, seed=0, **params):
    params = {"loss_function": loss, "iterations": 14, "learning_rate": 0.3, **params}
    return plan_training(mixed_table(loss, rows, seed, weighted=True), Roles("y", "w"), params, eval_fraction=0.2)


@pytest.mark.parametrize(
    ("loss", "params"),
    [
        ("RMSE", {}),
        ("RMSE", {"depth": 0}),
        ("RMSE", {"rows": 30, "depth": 8}),  # trees end early, and drop a split
        ("Logloss", {"boosting_type": "Ordered"}),
        ("Logloss", {"combinations_ctr": ["FloatTargetMeanValue", "FeatureFreq"], "model_size_reg": 0}),
        ("MultiClass", {"one_hot_max_size": 6}),
        ("Logloss", {"iterations": 200, "learning_rate": 1.0, "od_pval": 0.01, "od_wait": 8}),
    ],
)
def test_a_resumed_run_equals_an_undisturbed_one(loss, params, tmp_path):
    plan = make_plan(loss, **params)
    whole = run_training(plan)
    snapshot = snapshot_after(plan, 3, tmp_path)
    snapshot = snapshot_after(plan, 7, tmp_path, snapshot)
    resumed = run_training(plan, snapshot=snapshot)
    assert (resumed.model.fingerprint, resumed.stop_reason) == (whole.model.fingerprint, whole.stop_reason)
    assert metrics_of(resumed) == metrics_of(whole)
    assert (np.diff([record.elapsed_seconds for record in resumed.history.records]) > 0).all()
    again = run_training(plan, snapshot=snapshot)  # by now it holds the whole run
    assert (again.model.fingerprint, again.stop_reason) == (whole.model.fingerprint, whole.stop_reason)


def test_threads_and_shards_may_change_across_a_resume(tmp_path):
    snapshot = snapshot_after(make_plan(max_ctr_complexity=1, thread_count=1), 5, tmp_path)
    plan = make_plan(max_ctr_complexity=1, snapshot_interval=1)
    assert run_sharded(plan, 3, snapshot=snapshot).model.fingerprint == run_training(plan).model.fingerprint


@pytest.mark.parametrize("change", [{"seed": 1}, {"depth": 5}, {"random_seed": 1}])
def test_a_snapshot_is_bound_to_its_data_and_options(change, tmp_path):
    with pytest.raises(SnapshotError, match="other data or other options"):
        run_training(make_plan(**change), snapshot=snapshot_after(make_plan(), 2, tmp_path))


def test_a_snapshot_is_refused_once_one_label_is_corrected(tmp_path):
    table, path = mixed_table("Logloss", 300), tmp_path / "run"
    snapshot_after(plan_training(table, Roles("y"), {"iterations": 4}), 2, tmp_path).save(path)
    labels = table["y"].to_numpy() ^ (np.arange(300) == 299)
    corrected = plan_training(
        table.drop_columns("y").append_column("y", pa.array(labels)), Roles("y"), {"iterations": 4}
    )
    with pytest.raises(SnapshotError, match="other data or other options"):
        run_training(corrected, snapshot=Snapshot.load(path))


def test_damage_is_noticed_or_harmless(tmp_path):
    intact = snapshot_after(make_plan(depth=2), 2, tmp_path)
    intact.save(path := tmp_path / "damaged")
    data = path.read_bytes()
    flipped = (data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :] for at in range(len(data)))
    for damaged in (*flipped, b"", data[:-1], data[: len(data) // 2]):
        path.write_bytes(damaged)
        try:
            loaded = Snapshot.load(path)
        except SnapshotError:
            continue
        assert vars(loaded) == vars(intact)


def test_train_carries_on_from_its_snapshot_file(tmp_path):
    class Crash(Callback):
        def after_iteration(self, record):
            if record.iteration == 4:
                raise KeyboardInterrupt

    table, path, params = mixed_table("Logloss", 300), tmp_path / "run", {"iterations": 9}
    with pytest.raises(KeyboardInterrupt):
        train(table, "y", params | {"snapshot_interval": 0}, snapshot_file=path, callbacks=[Crash()])
    resumed = train(table, "y", params, snapshot_file=path, callbacks=[watcher := StopAfter(99)])
    assert watcher.seen == [5, 6, 7, 8]
    assert resumed.model.fingerprint == train(table, "y", params).model.fingerprint

    corrected = table.drop_columns("y").append_column(
        "y", pa.array([1 - table["y"][0].as_py(), *table["y"].to_pylist()[1:]])
    )
    with pytest.raises(InvalidInput, match="other data"):
        train(corrected, "y", params, snapshot_file=path)
    with pytest.raises(InvalidInput, match="needs a snapshot_file"):
        train(table, "y", {"snapshot_interval": 1})
