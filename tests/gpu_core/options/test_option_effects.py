"""No option is accepted and ignored: each is changed in turn, and its effect is seen."""

import json
from functools import cache

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train
from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.backends.cpu.threads import ThreadPool
from gpu_core.dataset.roles import Roles
from gpu_core.errors import DeviceUnavailable, NotEnoughMemory
from gpu_core.options.schema import Options
from gpu_core.training.callbacks import Callback
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.documents import document_table
from tests.gpu_core.seeded_tables import mixed_table

QUICK = {"iterations": 8, "depth": 4, "learning_rate": 0.5, "model_size_reg": 0}
BINARY = {"loss_function": "Logloss"}
# Overfits within a few trees, so that the best iteration and the detectors matter.
OVERFITTING = {"iterations": 40, "learning_rate": 1, "max_ctr_complexity": 1}
UNCUT = OVERFITTING | {"use_best_model": False}

# The option's new value, and the others that it needs in order to apply.
CHANGES_THE_MODEL = {
    "loss_function": ("MAE", {}),
    "eval_metric": ("Recall", OVERFITTING | BINARY),
    "class_weights": ([1, 3], BINARY),
    "auto_class_weights": ("Balanced", BINARY),
    "scale_pos_weight": (3, BINARY),
    "threshold": ("F1", BINARY),
    "calibrate_quantiles": (False, {"loss_function": "Quantile:alpha=0.9"}),
    "cat_features": (["b"], {}),
    "text_features": (["large"], {}),
    "feature_calcers": (["BoW:top_tokens_count=5"], {"text_features": ["large"]}),
    "embedding_calcers": (["LDA", "KNN:k=3"], {"embedding_features": ["vector"]}),
    "ignored_features": (["a"], {}),
    "crossed_columns": (["a", "b"], {}),
    "monotone_constraints": ({"a": -1}, {}),
    "feature_weights": ({"gaps": 100}, {}),
    "auto_iterations": (True, {}),
    "iterations": (3, {}),
    "learning_rate": (0.4, {}),
    "depth": (3, {}),
    "deepen_after": ([3, 5], {}),
    "l2_leaf_reg": (10, {}),
    "model_shrink_rate": (0.1, {}),
    "random_seed": (1, {}),
    "boosting_type": ("Ordered", {}),
    "fold_len_multiplier": (5, {"boosting_type": "Ordered"}),
    "grow_policy": ("Depthwise", {}),
    "max_leaves": (5, {"grow_policy": "Lossguide"}),
    "min_data_in_leaf": (100, {"grow_policy": "Depthwise"}),
    "boost_from_average": (False, {}),
    "score_function": ("L2", {}),
    "random_strength": (20, {}),
    "rsm": (0.3, {}),
    "bootstrap_type": ("Bernoulli", {}),
    "subsample": (0.3, {}),
    "bagging_temperature": (3, {"bootstrap_type": "Bayesian"}),
    "mvs_reg": (1000, {}),
    "leaf_estimation_method": ("Gradient", BINARY),
    "leaf_estimation_iterations": (3, {}),
    "leaf_estimation_backtracking": ("No", BINARY),
    "bayesian_matrix_reg": (50, {"loss_function": "PairLogitPairwise"}),
    "border_count": (1000, {}),
    "feature_border_type": ("Uniform", {}),
    "nan_mode": ("Max", {"feature_weights": {"gaps": 100}}),
    "per_float_feature_quantization": (["a:border_count=2"], {}),
    "one_hot_max_size": (40, {}),
    "simple_ctr": (["Buckets:Prior=2"], {}),
    "combinations_ctr": (["Counter"], {}),
    "per_feature_ctr": (["large:Counter"], {}),
    "ctr_target_border_count": (3, {}),
    "max_ctr_complexity": (1, {}),
    "model_size_reg": (50, {}),
    "has_time": (True, {}),
    "permutation_count": (2, {}),
    "average_permutations": (False, {}),
    "fold_permutation_block": (32, {}),
    "use_best_model": (False, OVERFITTING),
    "best_model_min_trees": (30, OVERFITTING),
    "early_stopping_rounds": (2, UNCUT),
    "od_type": ("Iter", UNCUT),
    "od_wait": (2, UNCUT | {"od_type": "Iter"}),
    "od_pval": (0.99, UNCUT | {"od_type": "Wilcoxon", "od_wait": 2, "od_pval": 1e-30}),
}
# Each of these leaves the model alone, and has a test of its own below.
OTHER_EFFECTS = {
    *("custom_metric", "metric_period", "detailed_profile", "snapshot_interval", "thread_count", "task_type"),
    "data_partition",
    "embedding_features",
    *("used_ram_limit", "gpu_ram_part", "gpu_cat_features_storage"),
}
TABLE = mixed_table("RMSE", 400)


def run(params, **arguments):
    loss = params.get("loss_function")
    table = mixed_table("Logloss", 400) if loss in ("Logloss", "PairLogitPairwise") else TABLE
    if "embedding_features" in params:
        table = document_table(400, "RMSE")
    if loss == "PairLogitPairwise":
        table, arguments["group_id"] = table.append_column("query", pa.array(np.arange(400) // 10)), "query"
    return train(table[:300], "y", QUICK | params, eval_set=table[300:], **arguments)


@cache
def fingerprint_of(params):
    return run(json.loads(params)).model.fingerprint


def test_every_option_of_the_schema_is_covered():
    assert {*CHANGES_THE_MODEL, *OTHER_EFFECTS} == set(Options.model_fields)


@pytest.mark.parametrize("name", CHANGES_THE_MODEL)
def test_changing_an_option_changes_the_model(name):
    value, others = CHANGES_THE_MODEL[name]
    assert fingerprint_of(json.dumps(others | {name: value})) != fingerprint_of(json.dumps(others))


def test_embedding_features_makes_an_embedding_of_a_column_without_a_type():
    table = TABLE.append_column("vector", pa.nulls(len(TABLE)))
    assert plan_training(table, Roles("y"), {"embedding_features": "vector"}).columns[-1].kind == "embedding"


def test_custom_metric_and_metric_period_change_what_is_reported():
    plain, more, fewer = (run(params) for params in ({}, {"custom_metric": "R2"}, {"metric_period": 4}))
    assert set(more.history.records[0].eval) - set(plain.history.records[0].eval) == {"R2"}
    assert plain.history.records[1].learn and not fewer.history.records[1].learn


def test_detailed_profile_adds_a_profile():
    assert run({}).profile is None
    assert run({"detailed_profile": True}).profile is not None


@pytest.mark.parametrize(("interval", "saved"), [(0, True), (1000, False)])
def test_snapshot_interval_decides_when_progress_is_saved(tmp_path, interval, saved):
    class Watcher(Callback):
        seen = False

        def after_iteration(self, record):
            self.seen |= (tmp_path / "snapshot").exists()

    run({"snapshot_interval": interval}, snapshot_file=tmp_path / "snapshot", callbacks=[watcher := Watcher()])
    assert watcher.seen == saved


def test_thread_count_reaches_the_back_end(monkeypatch):
    asked = []
    monkeypatch.setattr("gpu_core.backends.cpu.launcher.ThreadPool", lambda count: asked.append(count) or ThreadPool(1))
    run({}), run({"thread_count": 1})
    assert asked == [-1, 1]


def test_task_type_refuses_the_other_device():
    with pytest.raises(DeviceUnavailable):
        run_training(plan_training(TABLE, Roles("y"), {"task_type": "GPU"}), backend=CpuBackend())


class FakeGpu(CpuBackend):
    """Says that it has a gigabyte of its own, and notes where it was asked to keep the codes."""

    def free_bytes(self):
        return 2**30

    def store_codes(self, codes, code_counts, pinned):
        self.pinned = pinned
        return super().store_codes(codes, code_counts, pinned)


def run_on(gpu, params):
    return run_training(plan_training(TABLE, Roles("y"), QUICK | params), backend=gpu)


@pytest.mark.parametrize("params", [{"used_ram_limit": "1kb"}, {"gpu_ram_part": 1e-6}])
def test_a_memory_limit_binds(params):
    with pytest.raises(NotEnoughMemory, match=next(iter(params))):
        run_on(FakeGpu(), params)


@pytest.mark.parametrize("storage", ["GpuRam", "CpuPinnedMemory"])
def test_gpu_cat_features_storage_reaches_the_back_end(storage):
    run_on(gpu := FakeGpu(), {"gpu_cat_features_storage": storage})
    assert gpu.pinned == (storage == "CpuPinnedMemory")
