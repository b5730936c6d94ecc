"""What a contender is asked to do, and what it hands back."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Loss = Literal["RMSE", "Logloss", "MultiClass", "YetiRank"]
Device = Literal["cpu", "gpu"]


def default_trees(contender: str) -> int:
    """The trees that a contender grows if it is not told, or for one that stops early the most."""
    return {"lightgbm": 100, "xgboost": 100, "chimeraboost": 2000, "engine": 3000}.get(contender, 1000)


@dataclass(frozen=True)
class Case:
    """Rows to train on and rows to test on, as Parquet. What is left as None is each contender's default."""

    name: str
    train: Path
    test: Path
    target: str
    loss: Loss
    categorical: tuple[str, ...] = ()
    trees: int | None = None
    depth: int | None = None
    texts: tuple[str, ...] = ()
    embeddings: tuple[str, ...] = ()
    bins: int | None = None
    group_id: str | None = None  # a query's rows are adjacent
    subsample: float | None = None  # for Boostyard and CatBoost

    @property
    def has_classes(self) -> bool:
        return self.loss in ("Logloss", "MultiClass")


@dataclass(frozen=True)
class Trial:
    case: Case
    device: Device
    threads: int
    seed: int

    def catboost_params(self) -> dict[str, object]:
        """The options under CatBoost's names, which are also Boostyard's."""
        params = {
            "loss_function": self.case.loss,
            "iterations": self.case.trees,
            "depth": self.case.depth,
            "border_count": self.case.bins and self.case.bins - 1,
            "subsample": self.case.subsample,
            "cat_features": list(self.case.categorical) or None,
            "text_features": list(self.case.texts) or None,
            "embedding_features": list(self.case.embeddings) or None,
            "random_seed": self.seed,
            "thread_count": self.threads,
            "task_type": self.device.upper(),
        }
        return {name: value for name, value in params.items() if value is not None}


@dataclass(frozen=True)
class Outcome:
    seconds: float
    peak_bytes: int | None
    predictions: NDArray[np.float64]  # of the test rows: values [n], or probabilities [n, len(classes)]
    classes: tuple[object, ...] = ()


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int | None
    error: float


class Unavailable(Exception):
    """A contender cannot run on this machine. The report names it and gives the reason."""
