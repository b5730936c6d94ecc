"""With its randomness off, CatBoost's CPU trainer is an exact oracle.

The tolerance covers its float32 inputs and the last Newton steps, which we skip once they are below 1e-6.
Two splits whose scores agree to 1e-7 may be ranked either way, and the seed gives no such pair.
"""

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import train

catboost = pytest.importorskip("catboost")

EXACT = {
    "iterations": 30,
    "depth": 5,
    "bootstrap_type": "No",
    "random_strength": 0,
    "has_time": True,
    "learning_rate": 0.125,
    "l2_leaf_reg": 3,
    "border_count": 31,
    "boosting_type": "Plain",
    "max_ctr_complexity": 1,
    "leaf_estimation_backtracking": "No",
}


def make_data(loss, categorical, rows=1500, seed=1):
    """Numbers are on a grid of 24 values, so that both trainers put a border between every two."""
    rng = np.random.default_rng(seed)
    columns = {f"a{i}": rng.integers(0, 24, rows).astype(np.float32) / 8 for i in range(5)}
    signal = np.sin(2 * columns["a0"]) + (columns["a1"] - 1.5) * (columns["a2"] - 1.5) + 0.3 * columns["a3"]
    columns["a4"][rng.random(rows) < 0.1] = np.nan
    if categorical:
        codes = [rng.integers(0, size, rows) for size in (2, 5, 12, 40)]
        signal = signal + codes[0] + rng.normal(size=40)[codes[3]] + 1.5 * rng.normal(size=(5, 12))[codes[1], codes[2]]
        columns |= {f"c{i}": np.char.add("v", code.astype(str)) for i, code in enumerate(codes)}
    noisy = signal - np.median(signal) + rng.logistic(size=rows) / 2
    target = {
        "RMSE": noisy.astype(np.float32),
        "Logloss": (noisy > 0).astype(int),
        "CrossEntropy": (1 / (1 + np.exp(-noisy))).astype(np.float32),
        "MultiClass": np.digitize(noisy, [-0.7, 0.7]),
        "MultiRMSE": np.column_stack([noisy, columns["a3"] - noisy**2 / 4]).astype(np.float32),
        "MultiLogloss": np.column_stack([noisy > 0, np.abs(noisy) > 1, noisy > columns["a1"]]).astype(int),
    }.get(loss.removesuffix("OneVsAll"))
    if target is None:
        target = (np.exp(noisy / 3) if loss.startswith(("Poisson", "Tweedie")) else noisy).astype(np.float32)
    return columns, target, rng.integers(1, 9, rows) / 4


def largest_difference(loss, params, *, categorical=False, weighted=False, with_baseline=False):
    columns, target, weights = make_data(loss, categorical)
    learn = slice(1000)
    params = EXACT | {"loss_function": loss} | params
    baseline = np.nan_to_num(columns["a0"]) / 4
    targets = {f"y{index}": column for index, column in enumerate(np.atleast_2d(target.T))}
    table = pa.table(columns | targets | {"w": weights, "b": baseline})
    table = table.drop_columns([name for name, used in (("w", weighted), ("b", with_baseline)) if not used])
    roles = {"weight": "w" if weighted else None, "baseline": "b" if with_baseline else None}
    ours = train(table[learn], list(targets), params, **roles).model.predict_raw(table)

    rows = np.array(list(columns.values()), object).T
    categories = [index for index, name in enumerate(columns) if name.startswith("c")]
    pool = catboost.Pool(
        rows[learn],
        target[learn],
        cat_features=categories,
        weight=weights[learn] if weighted else None,
        baseline=baseline[learn] if with_baseline else None,
    )
    oracle = catboost.CatBoost(params | {"thread_count": 1, "verbose": 0, "allow_writing_files": False}).fit(pool)
    theirs = oracle.predict(catboost.Pool(rows, cat_features=categories), prediction_type="RawFormulaVal")
    return np.abs(ours - theirs - (baseline if with_baseline else 0)).max()


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("loss", ["MultiRMSE", "MultiLogloss"])
def test_several_targets_are_learned_as_catboost_learns_them(loss, weighted):
    assert largest_difference(loss, {"leaf_estimation_iterations": 3, "iterations": 15}, weighted=weighted) < 1e-4


@pytest.mark.parametrize("categorical", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("loss", "steps"), [("RMSE", 1), ("Logloss", 10), ("CrossEntropy", 10), ("MultiClass", 1)])
def test_predictions_match_catboost(loss, steps, weighted, categorical):
    params = {"leaf_estimation_method": "Newton", "leaf_estimation_iterations": steps}
    assert largest_difference(loss, params, categorical=categorical, weighted=weighted) < 1e-4


@pytest.mark.parametrize(
    ("loss", "params"),
    [
        ("RMSE", {"score_function": "L2"}),
        ("RMSE", {"leaf_estimation_iterations": 4, "l2_leaf_reg": 20}),
        ("RMSE", {"boost_from_average": False}),
        ("RMSE", {"nan_mode": "Max"}),
        ("RMSE", {"one_hot_max_size": 12}),
        ("RMSE", {"model_size_reg": 0}),
        ("Logloss", {"leaf_estimation_method": "Gradient", "leaf_estimation_iterations": 5}),
        ("Logloss", {"leaf_estimation_iterations": 1, "boost_from_average": True}),
        ("Logloss", {"leaf_estimation_iterations": 2, "class_weights": [1, 3]}),
        ("MultiClass", {"leaf_estimation_iterations": 3}),
        ("MultiClass", {"leaf_estimation_method": "Gradient", "leaf_estimation_iterations": 2}),
    ],
    ids=str,
)
def test_options_act_as_in_catboost(loss, params):
    assert largest_difference(loss, params, categorical=True) < 1e-4


def test_baseline_acts_as_in_catboost():
    assert largest_difference("RMSE", {}, with_baseline=True) < 1e-4


def test_backtracking_halves_the_steps_that_catboost_halves():
    """From a start far off, a full Newton step overshoots. With backtracking we skip steps below 5e-4."""
    columns, target, _ = make_data("Logloss", categorical=False)
    baseline = np.full(len(target), 5.0)
    params = EXACT | {"loss_function": "Logloss", "iterations": 1, "l2_leaf_reg": 0.5, "leaf_estimation_iterations": 5}
    table, rows = pa.table(columns | {"y": target, "b": baseline}), np.array(list(columns.values())).T
    plain = train(table, "y", params, baseline="b").model.predict_raw(table)
    params["leaf_estimation_backtracking"] = "AnyImprovement"
    ours = train(table, "y", params, baseline="b").model.predict_raw(table)
    oracle = catboost.CatBoost(params | {"verbose": 0, "allow_writing_files": False})
    theirs = oracle.fit(rows, target, baseline=baseline).predict(rows, prediction_type="RawFormulaVal") + baseline
    assert np.abs(ours - theirs).max() < 1e-3
    assert np.abs(plain - theirs).max() > 0.1


@pytest.mark.parametrize("boosting", ["Plain", "Ordered"])
@pytest.mark.parametrize("complexity", [2, 4])
@pytest.mark.parametrize(
    ("loss", "steps", "weighted"),
    [("RMSE", 1, False), ("RMSE", 1, True), ("Logloss", 10, True)],
)
def test_combinations_and_ordered_boosting_match_catboost(loss, steps, weighted, complexity, boosting):
    params = {"max_ctr_complexity": complexity, "boosting_type": boosting, "leaf_estimation_iterations": steps}
    assert largest_difference(loss, params, categorical=True, weighted=weighted) < 1e-4


@pytest.mark.parametrize(
    "params",
    [
        {"model_size_reg": 0},
        {"model_size_reg": 0, "one_hot_max_size": 5, "depth": 7},
        {"boosting_type": "Ordered", "fold_len_multiplier": 1.5},
        {"boosting_type": "Ordered", "leaf_estimation_method": "Gradient", "leaf_estimation_iterations": 2},
        {"ctr_target_border_count": 3},
        {"simple_ctr": ["Buckets:Prior=0.25", "Counter:CtrBorderCount=7"], "ctr_target_border_count": 2},
        {"simple_ctr": ["Borders:Prior=-1:Prior=2:CtrBorderCount=40"], "max_ctr_complexity": 1},
        {"simple_ctr": ["Borders:Prior=0.5:TargetBorderCount=2:TargetBorderType=Uniform"]},
        {"per_feature_ctr": ["8:Counter:Prior=0", "7:Borders:Prior=3"]},
    ],
    ids=str,
)
def test_ctr_options_act_as_in_catboost(params):
    assert largest_difference("RMSE", {"max_ctr_complexity": 4} | params, categorical=True) < 1e-4


def test_multiclass_combinations_match_catboost():
    assert largest_difference("MultiClass", {"max_ctr_complexity": 4}, categorical=True) < 1e-4


NEWTON = {"leaf_estimation_method": "Newton", "leaf_estimation_iterations": 2}
FROM_ZERO = NEWTON | {"boost_from_average": False}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("loss", "params"),
    [
        ("Huber:delta=1.5", FROM_ZERO),
        ("Expectile:alpha=0.8", FROM_ZERO),
        ("Lq:q=3", FROM_ZERO),
        ("Poisson", FROM_ZERO),
        ("Tweedie:variance_power=1.4", FROM_ZERO),
        ("RMSEWithUncertainty", NEWTON),
        ("MultiClassOneVsAll", NEWTON),
        ("LogCosh", FROM_ZERO | {"leaf_estimation_method": "Gradient"}),
    ],
    ids=str,
)
def test_smooth_losses_match_catboost(loss, params, weighted):
    assert largest_difference(loss, params | {"iterations": 20, "depth": 4}, weighted=weighted) < 1e-4


# Gradients of two values make ties between splits common after the first tree. CatBoost's Exact leaves ignore weights.
@pytest.mark.parametrize("method", ["Exact", "Gradient"])
@pytest.mark.parametrize("loss", ["MAE", "Quantile:alpha=0.9", "MultiQuantile:alpha=0.25,0.5,0.9", "MAPE"])
def test_a_tree_of_a_quantile_loss_matches_catboost(loss, method):
    # The average puts one row exactly delta from its score, where rounding decides whether it has a gradient.
    params = {"leaf_estimation_method": method, "boost_from_average": method == "Exact", "iterations": 1, "depth": 3}
    assert largest_difference(loss, params) < 1e-4
