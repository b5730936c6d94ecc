"""XGBoost's histogram trainer, set up as its scikit-learn estimators set it up."""

import json
from typing import Any

import xgboost
from numpy.typing import NDArray

from benchmarks.contenders.peer import Features, Peer, Predict, Queries
from benchmarks.trials import Trial, Unavailable, default_trees

_OBJECTIVES = {
    "RMSE": "reg:squarederror",
    "Logloss": "binary:logistic",
    "MultiClass": "multi:softprob",
    "YetiRank": "rank:ndcg",
}


def _fit(trial: Trial, features: Features, target: NDArray[Any], queries: Queries) -> Predict:
    case = trial.case
    device = "cuda" if trial.device == "gpu" else "cpu"
    params = {"objective": _OBJECTIVES[case.loss], "seed": trial.seed, "nthread": trial.threads, "device": device}
    if case.loss == "MultiClass":
        params["num_class"] = int(target.max()) + 1
    if case.depth is not None:
        params["max_depth"] = case.depth
    if case.bins is not None:
        params["max_bin"] = case.bins
    matrix = xgboost.QuantileDMatrix(
        features, target, qid=queries, max_bin=case.bins, enable_categorical=True, nthread=trial.threads
    )
    booster = xgboost.train(params, matrix, case.trees or default_trees("xgboost"))
    # With no GPU or no CUDA build, XGBoost only warns and trains on the CPU.
    if not json.loads(booster.save_config())["learner"]["generic_param"]["device"].startswith(device):
        raise Unavailable("cannot use a GPU: it trained on the CPU")
    return lambda rows: booster.predict(xgboost.DMatrix(rows, enable_categorical=True))


run = Peer(_fit, xgboost.core.XGBoostError, order="C").run
