"""Our own exp and log over arrays. A metric picks the best iteration, so it too has the same bits everywhere."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.exact import exact_exp, exact_log
from gpu_core.jit import kernel

Floats = NDArray[np.float64]


def exps(values: Floats) -> Floats:
    return _map(np.array(values, np.float64).ravel(), False).reshape(values.shape)


def logs(values: Floats) -> Floats:
    return _map(np.array(values, np.float64).ravel(), True).reshape(values.shape)


@kernel
def _map(values: Floats, log: bool) -> Floats:
    if log:
        for i in range(len(values)):
            values[i] = exact_log(values[i])
    else:
        for i in range(len(values)):
            values[i] = exact_exp(values[i])
    return values
