"""ChimeraBoost. At its defaults it holds rows out, stops early and refits. Given a tree count, it only grows those."""

from typing import Any

import chimeraboost
from numpy.typing import NDArray

from benchmarks.contenders.peer import Features, Peer, Predict, Queries
from benchmarks.trials import Outcome, Trial, Unavailable


def run(trial: Trial) -> Outcome:
    if trial.device == "gpu":
        raise Unavailable("has no GPU trainer")
    if trial.case.group_id:
        raise Unavailable("has no ranking loss")
    chimeraboost.warmup()  # It compiles or loads its Numba kernels, off the clock like ours.
    return Peer(_fit, ValueError, order="C").run(trial)


def _fit(trial: Trial, features: Features, target: NDArray[Any], queries: Queries) -> Predict:
    case = trial.case
    params: dict[str, object] = {"random_state": trial.seed, "thread_count": trial.threads}
    if case.trees is not None:
        params |= {"n_estimators": case.trees, "early_stopping": False}
    if case.depth is not None:
        params["depth"] = case.depth
    if case.bins is not None:
        params["max_bins"] = case.bins
    estimator = chimeraboost.ChimeraBoostClassifier if case.has_classes else chimeraboost.ChimeraBoostRegressor
    model = estimator(**params).fit(features, target, cat_features=list(case.categorical) or None)
    predict: Predict = model.predict_proba if case.has_classes else model.predict
    return predict
