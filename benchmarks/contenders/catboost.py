"""CatBoost, given the very options that Boostyard gets."""

from typing import Any

import catboost
from numpy.typing import NDArray

from benchmarks.contenders.peer import Features, Peer, Predict, Queries
from benchmarks.trials import Trial


def _fit(trial: Trial, features: Features, target: NDArray[Any], queries: Queries) -> Predict:
    model = catboost.CatBoost(trial.catboost_params() | {"verbose": False, "allow_writing_files": False})
    model.fit(features, target, group_id=queries)
    kind = "Probability" if trial.case.has_classes else "RawFormulaVal"
    return lambda rows: model.predict(rows, prediction_type=kind)


run = Peer(_fit, catboost.CatBoostError, order="F", missing_category="(missing)").run
