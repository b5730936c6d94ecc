"""Compiled links. Our own exp gives a row the same bits alone, in any batch and on any machine."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.exact import exact_exp
from gpu_core.jit import kernel


@kernel
def exponentiate(scores: NDArray[np.float64]) -> None:
    """Replace each of `scores` [rows] with its exponential."""
    for row in range(len(scores)):
        scores[row] = exact_exp(scores[row])
