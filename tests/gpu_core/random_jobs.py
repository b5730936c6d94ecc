"""Seeded random tables, roles and options, for comparing two ways of training that must agree."""

import random
from contextlib import suppress

import numpy as np
import pyarrow as pa

from gpu_core import InvalidInput
from gpu_core.dataset.roles import Roles
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core import example_plugin
from tests.gpu_core.rankings import RANKING_LOSSES, pairs_of

LOSSES = [
    *("RMSE", "MAE", "Quantile:alpha=0.8", "MultiQuantile:alpha=0.2,0.7", "MAPE", "Huber:delta=1", "Lq:q=3"),
    *("Expectile:alpha=0.3", "LogCosh", "Poisson", "Tweedie:variance_power=1.5", "RMSEWithUncertainty", "MultiRMSE"),
    *("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll", "MultiLogloss", "Focal", *RANKING_LOSSES),
    "PairLogit:max_pairs=3",
]
METRICS = ["AUC", "F1", "Accuracy", "R2", "MAE", "MedianAbsoluteError", "RMSE:use_weights=false", "NDCG", "PairLogit"]
OPTIONS = {
    "depth": [0, 1, 2, 5],
    "boosting_type": ["Ordered"],
    "grow_policy": ["Depthwise", "Lossguide"],
    "max_leaves": [2, 5],
    "min_data_in_leaf": [4],
    "max_ctr_complexity": [1, 1, 2],
    "data_partition": ["DocParallel", "FeatureParallel", "FeatureParallel"],
    "score_function": ["L2", "NewtonL2", "NewtonCosine"],
    "bootstrap_type": ["No", "Bayesian", "Bernoulli", "Poisson", "MVS"],
    "subsample": [0.3],
    "random_strength": [0],
    "rsm": [0.2, 0.7],
    "l2_leaf_reg": [0, 30],
    "leaf_estimation_method": ["Newton", "Gradient", "Exact"],
    "leaf_estimation_iterations": [1, 3],
    "leaf_estimation_backtracking": ["No", "Armijo"],
    "model_shrink_rate": [0.2],
    "border_count": [1, 7, 600],
    "nan_mode": ["Max"],
    "one_hot_max_size": [0, 6, 255],
    "simple_ctr": [["Buckets", "Counter"], ["FloatTargetMeanValue"], ["FeatureFreq:CtrBorderCount=3"]],
    "per_feature_ctr": [["large:Buckets"], ["small:Counter"]],
    "ctr_target_border_count": [3],
    "model_size_reg": [0, 5],
    "has_time": [True],
    "permutation_count": [1, 2],
    "monotone_constraints": [{"a": 1}, {"a": -1, "gaps": 1}, {"constant": 1}],
    "feature_weights": [{"a": 0}, {"small": 3}, {"gaps": 0.5, "flag": 2}, {"large": 0.1}],
    "auto_class_weights": ["Balanced"],
    "boost_from_average": [False],
    "early_stopping_rounds": [1],
    "use_best_model": [False],
    "metric_period": [2],
    "custom_metric": METRICS,
    "eval_metric": METRICS,
    "used_ram_limit": ["1mb"],
    "detailed_profile": [True],
}


class Focal(example_plugin.Focal):
    """Unlike its base, it can be imported, and so pickled."""


def random_plan(seed, stored=lambda table: table):
    """None if the table is refused. Options that are refused are left out."""
    choose = random.Random(seed)
    loss, rows = choose.choice(LOSSES), choose.choice([2, 5, 12, 60, 60, 300, 700])
    names = choose.sample(sorted(_features(np.random.default_rng(0), 1)), choose.choice([1, 2, 4, 7, 11]))
    grouped = loss.split(":")[0] in RANKING_LOSSES or choose.random() < 0.15
    several = loss in ("MultiRMSE", "MultiLogloss")
    roles = {"group_id": "query"} if grouped else {}
    for role, column in (("group_weight", "gw") if grouped else ("weight", "w"), ("time_column", "time")):
        if choose.random() < 0.3:
            roles[role] = column
    has_baseline = not loss.startswith(("Multi", "RMSEWith")) and choose.random() < 0.2
    names += [*roles.values(), "y", *["z"] * several, *["start"] * has_baseline]
    roles = Roles(("y", "z") if several else "y", baseline=("start",) * has_baseline, **roles)

    table = _table(seed, rows, loss)
    named = choose.choice([{}, {"eval_fraction": 0.3}, {"eval_set": choose.choice([1, 3, 90])}])
    if "eval_set" in named:
        named = {"eval_set": stored(_table(seed + 1, named["eval_set"], loss).select(names))}
    if loss in ("PairLogit", "PairLogitPairwise") and choose.random() < 0.5:
        named["pairs"] = pa.table(pairs_of(table, choose.choice([0.05, 0.5])))
    table = stored(table.select(names))
    base = {"loss_function": Focal() if loss == "Focal" else loss, "iterations": 4, "depth": 3, "learning_rate": 0.4}
    params = {name: choose.choice(values) for name, values in OPTIONS.items() if choose.random() < 0.25}
    if choose.random() < 0.15:
        with suppress(InvalidInput):
            named["init_model"] = run_training(plan_training(table, roles, base, **named)).model
    while True:
        try:
            return plan_training(table, roles, base | params, **named)
        except InvalidInput as error:
            refused = [name for name in params for each in error.problems if each.field == f"params.{name}"]
            if not params:
                return None
            del params[refused[0] if refused else next(iter(params))]


def _features(rng, rows):
    def words(count):
        return pa.array(rng.integers(0, count, rows).astype(str), mask=rng.random(rows) < 0.05 * (count > 2))

    a = rng.normal(size=rows)
    return {
        "a": a,
        "twin": a,
        "gaps": pa.array(rng.integers(0, 9, rows), mask=np.arange(rows) < rows // 3),
        "constant": np.ones(rows),
        "missing": pa.nulls(rows, pa.float64()),
        "day": pa.array(rng.integers(0, 900, rows, np.int32), pa.date32()),
        **{name: words(count) for name, count in {"one": 1, "flag": 2, "small": 5, "large": 40, "huge": 600}.items()},
    }


def _table(seed, rows, loss):
    rng = np.random.default_rng(seed)
    columns = _features(rng, rows)
    codes = [np.array([int(word or 0) for word in columns[name].to_pylist()]) for name in ("flag", "small", "large")]
    y = columns["a"] + codes[0] + np.sin(codes[1] * 2) + (codes[1] + codes[2]) % 2 + rng.normal(size=rows) / 2 - 1
    z = y + rng.normal(size=rows)
    if loss in ("Logloss", "MultiLogloss", "Focal"):
        y, z = (y > 0) * 1, (z > 0) * 1
    elif loss == "CrossEntropy":
        y = 1 / (1 + np.exp(-y))
    elif loss.startswith(("MultiClass", "Poisson", "Tweedie", *RANKING_LOSSES)):
        y = np.digitize(y, [-0.5, 0.7])
    query = rng.integers(0, 1 + rows // rng.choice([2, 8, 100]), rows)
    weight = rng.exponential(size=rows) * (np.arange(rows) >= rng.choice([0, rows // 2]))
    roles = {"query": query, "gw": (query + 1) % 3 / 2, "w": weight, "time": query * 7 % 11, "start": rng.random(rows)}
    return pa.table(columns | roles | {"y": y, "z": z})
