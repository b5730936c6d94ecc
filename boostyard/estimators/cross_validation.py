"""`cv`: the metrics after each tree, averaged over folds."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from boostyard.estimators.catboost_names import CatBoost
from boostyard.estimators.evaluation import measured_iterations
from boostyard.estimators.fitting import loss_in, merged_options
from boostyard.estimators.frames import data_frame
from boostyard.estimators.pool import Pool
from boostyard.estimators.tasks import output_of
from gpu_core.api.options import CLASSIFYING

Fold = tuple[NDArray[np.intp], NDArray[np.intp]]  # the numbers of its learn rows and of its eval rows


def cv(
    pool: Pool | None = None,
    params: Mapping[str, Any] | None = None,
    *,
    fold_count: int | None = None,
    folds: Any = None,
    type: str = "Classical",
    inverted: bool = False,
    shuffle: bool = True,
    stratified: bool | None = None,
    partition_random_seed: int = 0,
    as_pandas: bool = True,
    return_models: bool = False,
    **options: Any,
) -> Any:
    """Cross-validate, and give columns such as `test-RMSE-mean` and `train-RMSE-std`, with a row for each iteration.

    `folds` is a scikit-learn splitter, or pairs of learn and eval row numbers. Other keywords are options, which
    replace those in `params`. A fold that stops early keeps its last value.
    """
    pool, fold_count = options.pop("dtrain", pool), options.pop("nfold", fold_count)
    seed = options.pop("seed", partition_random_seed)
    options = merged_options({"use_best_model": False}, params or {}, options)
    if not isinstance(pool, Pool) or pool.label is None or pool.pairs is not None:
        raise ValueError("cv needs a Pool from boostyard.estimators, with a label and with no pairs.")
    if not loss_in(options):
        raise ValueError("cv needs a loss_function in params, so that every fold has the same.")
    if options.get("save_snapshot") or options.get("preset") == "best":
        raise ValueError("cv takes neither save_snapshot nor preset='best'. A study in the service cross-validates.")
    if type not in ("Classical", "Inverted", "TimeSeries"):
        raise ValueError(f"There is no type {type!r} of cv. Choose from Classical, Inverted, TimeSeries.")
    if folds is None:
        if stratified is None:
            stratified = output_of(loss_in(options)) in CLASSIFYING and pool.group_id is None and type != "TimeSeries"
        splitter = _splitter(3 if fold_count is None else fold_count, type, shuffle, stratified, seed)
        folds = _whole_groups(pool, splitter)
    elif fold_count is not None or stratified or type == "TimeSeries":
        raise ValueError("folds settles the folds, so leave out fold_count, stratified and type.")
    elif hasattr(folds, "split"):
        folds = folds.split(np.zeros(pool.num_row()), pool.label, pool.group_id)
    if inverted or type == "Inverted":
        folds = [(held_out, learn) for learn, held_out in folds]
    models = [CatBoost(options).fit(pool.slice(learn), eval_set=pool.slice(held_out)) for learn, held_out in folds]
    columns = _summary(models)
    scores = data_frame(columns, "as_pandas=False") if as_pandas else columns
    return (scores, models) if return_models else scores


def _splitter(count: int, kind: str, shuffle: bool, stratified: bool, seed: int) -> Any:
    if kind != "TimeSeries":
        return (StratifiedKFold if stratified else KFold)(
            count, shuffle=shuffle, random_state=seed if shuffle else None
        )
    if stratified:
        raise ValueError("Folds by time cannot be stratified.")
    return TimeSeriesSplit(count)


def _whole_groups(pool: Pool, splitter: Any) -> Iterable[Fold]:
    """Split the pool's groups, in the order in which they first appear, or without groups its rows."""
    if pool.group_id is None:
        return list(splitter.split(np.zeros(pool.num_row()), pool.label))
    if isinstance(splitter, StratifiedKFold):
        raise ValueError("Groups cannot be stratified. Give folds a StratifiedGroupKFold.")
    _, firsts, groups = np.unique(np.asarray(pool.group_id), return_index=True, return_inverse=True)
    numbers = np.argsort(np.argsort(firsts))[groups]
    return [
        (np.flatnonzero(np.isin(numbers, learn)), np.flatnonzero(np.isin(numbers, held_out)))
        for learn, held_out in splitter.split(firsts)
    ]


def _summary(models: Sequence[CatBoost]) -> dict[str, list[Any]]:
    if not models:
        raise ValueError("folds holds no fold.")
    results = [model.evals_result_ for model in models]
    count = max(len(curve) for result in results for curve in result["validation"].values())
    iterations = measured_iterations(count, models[0].model_.params["metric_period"])
    columns: dict[str, list[Any]] = {"iterations": iterations}
    for metric in results[0]["validation"]:
        for shown, part in (("test", "validation"), ("train", "learn")):
            if metric in results[0].get(part, {}):
                values = np.array([_values_at(result[part][metric], iterations) for result in results], float)
                columns[f"{shown}-{metric}-mean"] = values.mean(axis=0).tolist()
                columns[f"{shown}-{metric}-std"] = values.std(axis=0, ddof=min(1, len(models) - 1)).tolist()
    return columns


def _values_at(curve: Sequence[float | None], iterations: Sequence[int]) -> list[float | None]:
    """The curve's values, which past its end stay at the last that it has."""
    last = next((value for value in reversed(curve) if value is not None), None)
    return [curve[iteration] if iteration < len(curve) - 1 else last for iteration in iterations]
