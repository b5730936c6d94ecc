from functools import cache

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import Callback, DeviceUnavailable, InvalidInput, load_model, train
from gpu_core.backends.selection import open_backend
from gpu_core.dataset.roles import Roles
from gpu_core.shards import histograms
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from gpu_core.trees.factory import find_grower
from tests.gpu_core.seeded_tables import mixed_table

LOSSES = ["RMSE", "Logloss", "CrossEntropy", "MultiClass"]


def fingerprint(table, params, **roles):
    return train(table, "y", {"iterations": 12} | params, **roles).model.fingerprint


@pytest.mark.parametrize("loss", LOSSES)
def test_threads_and_column_order_do_not_change_the_model(loss):
    table, params = mixed_table(loss, rows=6000), {"loss_function": loss}
    expected = fingerprint(table, params | {"thread_count": 1}, eval_fraction=0.2)
    assert fingerprint(table, params | {"thread_count": 2}, eval_fraction=0.2) == expected
    assert fingerprint(table.select(table.column_names[::-1]), params, eval_fraction=0.2) == expected
    assert fingerprint(table, params | {"random_seed": 1}, eval_fraction=0.2) != expected


def test_levels_built_in_parts_give_the_same_model(monkeypatch):
    table = mixed_table("RMSE", 2000)
    whole = fingerprint(table, {"depth": 8})
    monkeypatch.setattr(histograms, "LARGEST_LEVEL_BYTES", 100_000)
    assert fingerprint(table, {"depth": 8}) == whole


@cache
def classifier(**params):
    params = {"iterations": 30, "learning_rate": 0.2} | params
    return train(mixed_table("Logloss", 3000), "y", params, eval_fraction=0.3).model


@pytest.mark.parametrize(
    "params",
    [
        {"bootstrap_type": "No"},
        {"bootstrap_type": "Bernoulli"},
        {"bootstrap_type": "Poisson"},
        {"bootstrap_type": "Bayesian"},
        {"bootstrap_type": "Bayesian", "bagging_temperature": 3},
        {"subsample": 0.3},
        {"mvs_reg": 0},
        {"score_function": "L2"},
        {"score_function": "NewtonL2"},
        {"score_function": "NewtonCosine"},
        {"rsm": 0.5},
        {"random_strength": 5},
        {"l2_leaf_reg": 0},
        {"leaf_estimation_method": "Gradient"},
        {"permutation_count": 2},
        {"fold_permutation_block": 50},
        {"depth": 12},
    ],
    ids=str,
)
def test_each_variant_learns_another_good_model(params):
    default, variant = classifier(), classifier(**params)
    assert variant.fingerprint != default.fingerprint
    assert variant.metrics["eval"]["Logloss"] < 1.2 * default.metrics["eval"]["Logloss"] < 0.6


def test_armijo_refuses_a_step_that_barely_helps():
    """For a leaf with equal classes, the Newton step from 2.1773 lands at very nearly the same loss."""
    table = pa.table({"x": [0.0] * 4, "y": [0, 1, 0, 1], "start": [2.17731] * 4})
    params = {"iterations": 1, "learning_rate": 1, "l2_leaf_reg": 0, "leaf_estimation_iterations": 2}
    any_gain, armijo = (
        train(table, "y", params | {"leaf_estimation_backtracking": kind}, baseline="start").model.predict_raw(table)[0]
        for kind in ("AnyImprovement", "Armijo")
    )
    assert any_gain == pytest.approx(2.1773, abs=1e-3)
    assert armijo == pytest.approx(0, abs=1e-3)


def test_reported_metrics_are_those_of_the_kept_model_without_class_weights():
    metrics = pytest.importorskip("sklearn.metrics")
    learn, held_out = (mixed_table("Logloss", 1500, seed, weighted=True) for seed in (0, 1))
    params = {"iterations": 80, "learning_rate": 0.6, "class_weights": [1, 4], "custom_metric": ["AUC", "Accuracy"]}
    result = train(learn, "y", params, eval_set=held_out, weight="w")
    model, y, w = result.model, held_out["y"].to_numpy(), held_out["w"].to_numpy()
    probability = model.predict_proba(held_out)[:, 1]
    assert model.tree_count == result.history.best_iteration + 1 < 80
    assert np.array_equal(result.eval_scores, model.predict_raw(held_out))
    assert model.metrics["eval"] == pytest.approx(
        {
            "Logloss": metrics.log_loss(y, probability, sample_weight=w),
            "AUC": metrics.roc_auc_score(y, probability, sample_weight=w),
            "Accuracy": metrics.accuracy_score(y, model.predict(held_out), sample_weight=w),
        },
        rel=1e-10,
    )


def test_regression_and_multiclass_metrics_match_scikit_learn():
    metrics = pytest.importorskip("sklearn.metrics")
    learn, held_out = mixed_table("RMSE", 800), mixed_table("RMSE", 400, seed=1)
    model = train(learn, "y", {"iterations": 20, "custom_metric": ["MAE", "R2"]}, eval_set=held_out).model
    pair = held_out["y"].to_numpy(), model.predict(held_out)
    expected = [metrics.root_mean_squared_error(*pair), metrics.mean_absolute_error(*pair), metrics.r2_score(*pair)]
    assert list(model.metrics["eval"].values()) == pytest.approx(expected, rel=1e-10)

    learn, held_out = mixed_table("MultiClass", 800), mixed_table("MultiClass", 400, seed=1)
    params = {"loss_function": "MultiClass", "iterations": 20, "custom_metric": "Accuracy"}
    model, y = train(learn, "y", params, eval_set=held_out).model, held_out["y"].to_numpy()
    expected = [metrics.log_loss(y, model.predict_proba(held_out)), np.mean(model.predict(held_out) == y)]
    assert list(model.metrics["eval"].values()) == pytest.approx(expected, rel=1e-10)


def test_auc_of_one_class_is_null_and_picks_no_best_iteration():
    learn = mixed_table("Logloss", 400)
    held_out = learn.filter(np.array(learn["y"]) == 1)
    result = train(learn, "y", {"iterations": 5, "eval_metric": "AUC"}, eval_set=held_out)
    assert result.model.metrics["eval"]["AUC"] is None
    assert (result.history.best_iteration, result.model.tree_count) == (None, 5)


def test_early_stopping_waits_then_keeps_the_best_model():
    params = {"learning_rate": 0.9, "early_stopping_rounds": 7}
    result = train(mixed_table("RMSE", 400), "y", params, eval_fraction=0.3)
    assert result.stop_reason == "early_stopping"
    assert len(result.history.records) - 7 == result.model.tree_count == result.history.best_iteration + 1


def test_callback_sees_every_tree_and_can_stop_training():
    class StopAtThree(Callback):
        def __init__(self):
            self.seen = []

        def after_iteration(self, record):
            self.seen.append(record.iteration)
            return record.iteration == 2

    callback = StopAtThree()
    result = train(mixed_table("RMSE", 200), "y", callbacks=[callback])
    assert (callback.seen, result.stop_reason, result.model.tree_count) == ([0, 1, 2], "callback", 3)


def test_saved_model_predicts_the_same(tmp_path):
    table = mixed_table("MultiClass", 500)
    model = train(table, "y", {"iterations": 10, "loss_function": "MultiClass"}).model
    model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    assert loaded.fingerprint == model.fingerprint
    assert np.array_equal(loaded.predict_raw(table), model.predict_raw(table))


def test_leaf_weights_are_the_weights_of_the_rows_in_each_leaf():
    table = pa.table({"x": [1, 1, 2, 2, 2], "y": [0.0, 1.0, 5.0, 6.0, 7.0], "w": [1, 2, 0.5, 0.25, 4]})
    tree = train(table, "y", {"iterations": 1}, weight="w").model.stages[0].trees[0]
    assert tree.leaf_weights.tolist() == [3, 4.75]


def test_constant_features_give_the_mean_and_a_warning():
    result = train(pa.table({"x": [1.0] * 4, "c": ["a"] * 4, "y": [1.0, 2.0, 3.0, 6.0]}), "y", {"iterations": 3})
    assert result.model.predict({"x": [5.0], "c": ["b"]}) == pytest.approx([3.0])
    assert any("constant" in warning for warning in result.warnings)


@pytest.mark.parametrize(("factor", "offset"), [(2.0**-60, 0), (2.0**100, 0), (1, 1e9)])
def test_scale_and_offset_of_the_target_do_not_matter(factor, offset):
    table = mixed_table("RMSE", 1000)
    moved = table.set_column(table.schema.get_field_index("y"), "y", [np.array(table["y"]) * factor + offset])
    plain, scaled = (train(data, "y", {"iterations": 20}).model.predict(table) for data in (table, moved))
    assert (scaled - offset) / factor == pytest.approx(plain, abs=1e-4)


def test_one_enormous_target_does_not_blur_the_leaves_of_the_others():
    x = np.arange(20_000) % 2
    y = np.where(x, 0.25, -0.5) + np.random.default_rng(0).normal(size=len(x))
    table = pa.table({"x": np.append(x, 2), "y": np.append(y, 1e6)})
    params = {"iterations": 1, "depth": 2, "learning_rate": 1, "l2_leaf_reg": 0, "boost_from_average": False}
    model = train(table, "y", params | {"random_strength": 0, "bootstrap_type": "No"}).model
    assert model.predict({"x": [0, 1]}) == pytest.approx([y[x == 0].mean(), y[x == 1].mean()], abs=1e-8)


def test_unsupported_pair_names_both_and_lists_what_is_supported():
    with pytest.raises(InvalidInput, match=r"PairLogitPairwise with grow_policy Lossguide. Use SymmetricTree"):
        find_grower("PairLogitPairwise", "Lossguide")


def test_gpu_job_never_trains_on_the_cpu():
    plan = plan_training(mixed_table("RMSE", 50), Roles("y"), {"task_type": "GPU"})
    with pytest.raises(DeviceUnavailable, match="GPU"):
        run_training(plan, backend=open_backend("cpu"))
