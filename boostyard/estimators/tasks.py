"""Choosing the loss for an estimator's labels, and refusing a loss of another kind of estimator."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.multiclass import check_classification_targets

from gpu_core import CustomObjective
from gpu_core.api.options import CLASSIFYING, Output, read_loss
from gpu_core.api.scoring import PROBABILITY_LINKS


class Task(NamedTuple):
    """A loss, and the positive label if it has one."""

    loss: Any
    positive_label: Any = None


def classification(target: NDArray[Any], loss: Any) -> Task:
    if output_of(loss) not in (None, *PROBABILITY_LINKS):
        raise ValueError(f"{loss} predicts a quantity: use BoostyardRegressor.")
    if target.ndim == 2:
        return Task(loss or "MultiLogloss")
    if output_of(loss) == "probability":
        return Task(loss)
    check_classification_targets(target)
    classes = np.unique(target).tolist()
    return Task(loss or ("MultiClass" if len(classes) > 2 else "Logloss"), classes[1] if len(classes) == 2 else None)


def regression(target: NDArray[Any], loss: Any) -> Task:
    if output_of(loss) in (*CLASSIFYING, "multilabel"):
        raise ValueError(f"{loss} predicts classes: use BoostyardClassifier.")
    return Task(loss or ("RMSE" if target.ndim == 1 else "MultiRMSE"))


def output_of(loss: object) -> Output | None:
    """The output of a loss. None for what is no loss, which training will refuse."""
    if isinstance(loss, CustomObjective):
        return loss.output
    try:
        return read_loss(loss).output if isinstance(loss, str) else None
    except ValueError:
        return None
