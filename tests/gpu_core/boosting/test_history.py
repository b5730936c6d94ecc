"""Overfitting detectors and the best-model cut."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytest

from gpu_core.boosting.history import History
from gpu_core.options.parsing import parse_options
from gpu_core.options.resolution import DataFacts, resolve_options
from gpu_core.options.resolved import ResolvedOptions


def options_for(params: dict[str, Any]) -> ResolvedOptions:
    return resolve_options(parse_options(params)[0], DataFacts("RMSE", 1000, has_eval=True, eval_target_varies=True))


def follow(curve: Sequence[float | None], larger_is_better: bool = False, **params: Any) -> History:
    history = History(options_for(params), larger_is_better)
    for value in curve:
        history.add({}, {"RMSE": value})
        if history.overfitted:
            break
    return history


def test_the_first_best_iteration_is_kept() -> None:
    history = follow([3, 1, 2, 1, 4], iterations=9)
    assert (history.best_iteration, history.kept_tree_count, history.overfitted) == (1, 2, False)
    assert follow([3, 1, 2, 1, 4], larger_is_better=True).best_iteration == 4
    assert follow([3, 1, 2, 1, 4], use_best_model=False).kept_tree_count == 5


def test_min_trees_moves_the_cut_but_not_the_best_iteration() -> None:
    history = follow([1, 5, 4, 2, 3], best_model_min_trees=3)
    assert (history.best_iteration, history.kept_tree_count) == (0, 4)
    assert follow([1, 5], best_model_min_trees=3).kept_tree_count == 2


def test_early_stopping_waits_its_rounds_after_the_best() -> None:
    history = follow([3, 2, 2.5, 1, 1, 1, 0], early_stopping_rounds=2)
    assert (len(history.records), history.overfitted) == (6, True)


def test_an_undefined_metric_never_stops_training_or_cuts_the_model() -> None:
    history = follow([None] * 5, early_stopping_rounds=1)
    assert (history.overfitted, history.best_iteration, history.kept_tree_count) == (False, None, 5)


def test_wilcoxon_finds_no_drift_in_a_flat_metric() -> None:
    assert not follow([1.0] * 10, od_type="Wilcoxon", od_pval=0.5, od_wait=2).overfitted


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "detector",
    [
        {"od_type": "Iter", "od_wait": 10},
        {"od_type": "IncToDec", "od_pval": 0.7, "od_wait": 3},
        {"od_type": "IncToDec", "od_pval": 0.1},
        {"od_type": "Wilcoxon", "od_pval": 0.01, "od_wait": 5},
        {"od_type": "Wilcoxon", "od_pval": 1e-6},
    ],
)
def test_detectors_stop_where_catboosts_do(detector: dict[str, Any], seed: int) -> None:
    catboost = pytest.importorskip("catboost")
    random = np.random.default_rng(seed)
    features = random.normal(size=(400, 4))
    target = features[:, 0] + random.normal(size=400)
    model = catboost.CatBoostRegressor(
        iterations=400, depth=3, learning_rate=0.2, thread_count=1, allow_writing_files=False, **detector
    )
    model.fit(features[:200], target[:200], eval_set=(features[200:], target[200:]), verbose=False)
    curve = model.evals_result_["validation"]["RMSE"]
    history = follow(curve, **detector)
    assert (history.overfitted, len(history.records), history.kept_tree_count) == (True, len(curve), model.tree_count_)
