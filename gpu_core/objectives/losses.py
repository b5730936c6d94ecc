"""The losses, by name."""

from collections.abc import Mapping
from functools import lru_cache

from gpu_core.objectives.classification import CrossEntropy, Logloss, MultiClass, MultiClassOneVsAll, MultiLogloss
from gpu_core.objectives.descriptions import name_in, read_description
from gpu_core.objectives.loss import Loss
from gpu_core.objectives.plugin_adapters import PluginLoss, as_loss, relative_of
from gpu_core.objectives.plugins import CustomObjective, PluginText, find_plugin, installed, not_found
from gpu_core.objectives.ranking import PairLogit, PairLogitPairwise, QueryRMSE, QuerySoftMax, YetiRank
from gpu_core.objectives.regression import (
    MAE,
    MAPE,
    RMSE,
    Expectile,
    Huber,
    LogCosh,
    Lq,
    MultiQuantile,
    MultiRMSE,
    Poisson,
    Quantile,
    RMSEWithUncertainty,
    Tweedie,
)

_ALL: tuple[type[Loss], ...] = (
    *(RMSE, MAE, Quantile, MultiQuantile, MAPE, Huber, Expectile, Lq, LogCosh),
    *(Poisson, Tweedie, RMSEWithUncertainty, MultiRMSE),
    *(Logloss, CrossEntropy, MultiClass, MultiClassOneVsAll, MultiLogloss),
    *(QueryRMSE, QuerySoftMax, PairLogit, PairLogitPairwise, YetiRank),
)
LOSSES: Mapping[str, type[Loss]] = {loss.__name__: loss for loss in _ALL}


def read_loss(description: str) -> Loss:
    """Raises ValueError with a clause that says what is wrong."""
    # Two objects may have one description.
    return _read(description) if isinstance(description, PluginText) else _remembered(description)


def trained_as(description: str) -> str:
    """The name of the loss whose trainers it takes, which for a plug-in is the built-in loss with the same output."""
    loss = read_loss(description)
    return relative_of(loss) if isinstance(loss, PluginLoss) else loss.name


def _read(description: str) -> Loss:
    name = name_in(description)
    if name in LOSSES and not isinstance(description, PluginText):
        return read_description(description, LOSSES, "loss")
    if plugin := find_plugin(description, CustomObjective):
        return as_loss(name, plugin)
    raise not_found(name, "loss", [*LOSSES, *installed(CustomObjective.group)])


_remembered = lru_cache(maxsize=256)(_read)
