"""What the peers share: their input, the warm-up and the clock."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray

from benchmarks.columns import read_column, read_columns
from benchmarks.memory import peak_bytes
from benchmarks.trials import Case, Outcome, Trial, Unavailable

Features = Any  # a float32 matrix, or a DataFrame when some columns are not numbers
Queries = NDArray[np.int64] | None  # each row's query, numbered in order from 0
Predict = Callable[[Features], NDArray[Any]]


@dataclass(frozen=True)
class Peer:
    fit: Callable[[Trial, Features, NDArray[Any], Queries], Predict]  # classes arrive as numbers from 0
    failure: type[Exception]  # what the library raises when it cannot use a GPU
    order: Literal["C", "F"]  # of the matrix, so that the library need not copy it
    missing_category: str | None = None  # for a library that refuses nulls in categorical columns

    def run(self, trial: Trial) -> Outcome:
        case = trial.case
        self._warm_up(trial)
        features = self._read_features(case, case.train)
        target, classes = read_column(case.train, case.target).to_numpy(), ()
        if case.has_classes:
            labels, target = np.unique(target, return_inverse=True)
            classes = tuple(labels.tolist())
        queries = _queries(case)

        start = perf_counter()
        predict = self.fit(trial, features, target, queries)
        seconds, peak = perf_counter() - start, peak_bytes(os.getpid())

        predictions = np.asarray(predict(self._read_features(case, case.test)), np.float64)
        if classes and predictions.ndim == 1:
            predictions = np.column_stack([1 - predictions, predictions])
        return Outcome(seconds, peak, predictions, classes)

    def _warm_up(self, trial: Trial) -> None:
        """Keep thread pools and the GPU's context off the clock, as they are for Boostyard."""
        features = np.random.default_rng(0).standard_normal((1000, 4), dtype=np.float32)
        tiny = replace(trial, case=replace(trial.case, loss="RMSE", categorical=(), texts=(), embeddings=(), trees=2))
        try:
            self.fit(tiny, features, features[:, 0].copy(), None)
        except self.failure as error:
            if trial.device == "cpu":
                raise
            raise Unavailable(f"cannot use a GPU: {str(error).splitlines()[0]}") from error

    def _read_features(self, case: Case, file: Path) -> Features:
        columns = ((name, column) for name, column in read_columns(file) if name not in (case.target, case.group_id))
        if case.categorical or case.texts or case.embeddings:
            return pd.DataFrame({name: self._series(case, name, column) for name, column in columns}, copy=False)
        metadata = pq.read_metadata(file)
        matrix = np.empty((metadata.num_rows, metadata.num_columns - 1 - bool(case.group_id)), np.float32, self.order)
        for index, (_, column) in enumerate(columns):
            matrix[:, index] = column.to_numpy()
        return matrix

    def _series(self, case: Case, name: str, column: Any) -> Any:
        if name in case.texts or name in case.embeddings:
            return column.to_pandas()
        if name not in case.categorical:
            return column.to_numpy().astype(np.float32)
        if self.missing_category is not None:
            return pd.Categorical(column.cast("string").fill_null(self.missing_category).to_pandas())
        # Train and test must agree on the codes. A category that training never saw becomes missing.
        known = sorted(read_column(case.train, name).drop_null().unique().to_pylist())
        return pd.Categorical(column.to_pandas()).set_categories(known)


def _queries(case: Case) -> Queries:
    if case.group_id is None:
        return None
    ids = read_column(case.train, case.group_id).to_numpy()
    return np.cumsum(np.append(False, ids[1:] != ids[:-1]), dtype=np.int64)
