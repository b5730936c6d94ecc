"""XGBoost's Dask trainer on one thread a worker. Each worker reads its own share of the rows."""

import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import dask.array
import numpy as np
import pyarrow.parquet as pq
from distributed import Client, wait
from numpy.typing import NDArray
from xgboost import dask as xgboost_dask
from xgboost.callback import TrainingCallback
from xgboost.collective import Config


class _Clock(TrainingCallback):  # type: ignore[misc]
    """Times the trees. It runs in the workers, so the time comes back in the model."""

    def before_training(self, model: Any) -> Any:
        self._started = time.perf_counter()
        return model

    def after_training(self, model: Any) -> Any:
        model.set_attr(seconds=str(time.perf_counter() - self._started))
        return model


def time_training(address: str, file: Path, target: str, trees: int, depth: int) -> tuple[float, float]:
    """The seconds from reading the file to having the model, and those of one tree."""
    rows, features = pq.read_metadata(file).num_rows, [name for name in pq.read_schema(file).names if name != target]
    with Client(address) as client:
        workers = sorted(client.nthreads())
        spans = list(pairwise(np.linspace(0, rows, len(workers) + 1).astype(int).tolist()))

        def load(names: list[str]) -> Any:
            futures = [
                client.submit(_read, file, names, *span, workers=[worker])
                for worker, span in zip(workers, spans, strict=True)
            ]
            wait(futures)
            shapes = [(end - start, len(names)) for start, end in spans]
            return dask.array.concatenate(
                [
                    dask.array.from_delayed(future, shape, np.float32)
                    for future, shape in zip(futures, shapes, strict=True)
                ]
            )

        started = time.perf_counter()
        matrix = xgboost_dask.DaskQuantileDMatrix(client, load(features), load([target]))
        params = {"objective": "binary:logistic", "max_depth": depth, "nthread": 1, "tree_method": "hist"}
        tracker = Config(tracker_host_ip="127.0.0.1")
        trained = xgboost_dask.train(client, params, matrix, trees, callbacks=[_Clock()], coll_cfg=tracker)
        seconds = time.perf_counter() - started
        if len(matrix.worker_map) != len(workers):
            raise RuntimeError("Dask left one of XGBoost's workers without rows.")
    return seconds, float(trained["booster"].attr("seconds")) / trees


def _read(file: Path, names: list[str], start: int, end: int) -> NDArray[np.float32]:
    with pq.ParquetFile(file) as parquet:
        edges = np.cumsum([0, *(parquet.metadata.row_group(n).num_rows for n in range(parquet.num_row_groups))])
        groups = [n for n in range(parquet.num_row_groups) if edges[n] < end and edges[n + 1] > start]
        table = parquet.read_row_groups(groups, names, use_threads=False).slice(start - edges[groups[0]], end - start)
    return np.stack([column.to_numpy() for column in table.columns], axis=1, dtype=np.float32)
