"""The built-in losses, and finding a loss by its description, such as `Huber:delta=1`.

To add a loss that treats each row and output alone, follow `Huber` through these steps:

1. `backends/constants.py`: add a `LossKind` before `SOFTMAX`, and renumber those after it.
2. `backends/cpu/losses.py`: write its row function, which returns a row's cost, negative gradient and Hessian, and add
   its branch to `_evaluate_output`. Use `exact_exp` and `exact_log`, never the C library's.
3. `backends/cuda/losses.cuh`: add the kind at the same place in the enum, the same function operation for operation,
   and its `case`. The two back ends must give the same bits.
4. `regression.py` or `classification.py`: subclass `Loss` (see `loss.py`), and list the class in `_ALL` below. That
   makes it a value of `loss_function` and a metric, under every grow policy. Give a required parameter `examples`.
   Use CatBoost's name, or set `in_catboost = False`. Set `unit` if its value has one.
5. In `tests/gpu_core/`, list it in `objectives/test_losses.py` (finite differences, convergence) and `random_jobs.py`.
   In `objectives/test_metrics.py` add it to `AS_IN_CATBOOST`, or compare it with NumPy, as LogCosh is.
6. Add it to the manual's tables of losses and metrics, and if CatBoost has it, to `benchmarks/loss_cases.py`.
   If it estimates a mean or a quantile, say so in the dashboard's `pages/models/outputs.js`.
7. Run `pytest tests/gpu_core -k NAME`. That includes `test_row_kernels.py` and `test_every_loss.py`, which find the
   loss by themselves and hold CUDA equal to the CPU.

A loss that reuses a row function, as `MAE` reuses `Quantile`'s, starts at step 4. A ranking loss subclasses `GroupLoss`
in `ranking.py`, and has a `GroupKind` in place of a `LossKind`. A plug-in loss needs no change here: see
`CustomObjective` in `plugins.py`.
"""

from collections.abc import Mapping
from functools import lru_cache

from gpu_core.objectives.classification import CrossEntropy, Logloss, MultiClass, MultiClassOneVsAll, MultiLogloss
from gpu_core.objectives.descriptions import name_in, read_description, unsupported_error
from gpu_core.objectives.loss import Loss
from gpu_core.objectives.plugin_adapters import PluginLoss, as_loss, counterpart_name
from gpu_core.objectives.plugins import CustomObjective, PluginText, find_plugin, installed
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
    """The loss, built-in or plug-in, that a description names. Raises ValueError with a clause on what is wrong."""
    # Two objects may have one description.
    return _read(description) if isinstance(description, PluginText) else _read_cached(description)


def trained_as(description: str) -> str:
    """The name of the built-in loss whose growers this one uses: for a plug-in, the one with the same output."""
    loss = read_loss(description)
    return counterpart_name(loss) if isinstance(loss, PluginLoss) else loss.name


def _read(description: str) -> Loss:
    name = name_in(description)
    if name in LOSSES and not isinstance(description, PluginText):
        return read_description(description, LOSSES, "loss")
    if plugin := find_plugin(description, CustomObjective):
        return as_loss(name, plugin)
    raise unsupported_error(name, "loss", [*LOSSES, *installed(CustomObjective.group)])


_read_cached = lru_cache(maxsize=256)(_read)
