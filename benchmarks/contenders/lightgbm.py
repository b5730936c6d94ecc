"""LightGBM. Where a case sets the depth, a tree may have as many leaves as a full one of that depth."""

from typing import Any

import lightgbm
import numpy as np
from numpy.typing import NDArray

from benchmarks.contenders.peer import Features, Peer, Predict, Queries
from benchmarks.trials import Trial, default_trees

_OBJECTIVES = {"RMSE": "regression", "Logloss": "binary", "MultiClass": "multiclass", "YetiRank": "lambdarank"}


def _fit(trial: Trial, features: Features, target: NDArray[Any], queries: Queries) -> Predict:
    case = trial.case
    params = {
        "objective": _OBJECTIVES[case.loss],
        "seed": trial.seed,
        "num_threads": trial.threads,
        "device_type": "cuda" if trial.device == "gpu" else "cpu",
        "verbosity": -1,
    }
    if case.loss == "MultiClass":
        params["num_class"] = int(target.max()) + 1
    if case.depth is not None:
        params |= {"max_depth": case.depth, "num_leaves": 2**case.depth}
    if case.bins is not None:
        params["max_bin"] = case.bins
    rows = lightgbm.Dataset(features, target, group=None if queries is None else np.bincount(queries))
    booster = lightgbm.train(params, rows, case.trees or default_trees("lightgbm"))
    return lambda rows: np.asarray(booster.predict(rows))


run = Peer(_fit, lightgbm.basic.LightGBMError, order="C").run
