"""The losses, by name."""

from collections.abc import Mapping
from functools import lru_cache

from gpu_core.objectives.classification import CrossEntropy, Logloss, MultiClass, MultiClassOneVsAll, MultiLogloss
from gpu_core.objectives.described import read_description
from gpu_core.objectives.loss import Loss
from gpu_core.objectives.quantiles import MAE, MAPE, MultiQuantile, Quantile
from gpu_core.objectives.rates import Poisson, Tweedie
from gpu_core.objectives.regression import RMSE, Expectile, Huber, LogCosh, Lq, MultiRMSE, RMSEWithUncertainty

_ALL: tuple[type[Loss], ...] = (
    *(RMSE, MAE, Quantile, MultiQuantile, MAPE, Huber, Expectile, Lq, LogCosh),
    *(Poisson, Tweedie, RMSEWithUncertainty, MultiRMSE),
    *(Logloss, CrossEntropy, MultiClass, MultiClassOneVsAll, MultiLogloss),
)
LOSSES: Mapping[str, type[Loss]] = {loss.__name__: loss for loss in _ALL}


@lru_cache(maxsize=256)
def read_loss(description: str) -> Loss:
    return read_description(description, LOSSES, "loss")
