"""The points at which Shapley values are integrated."""

from functools import cache

import numpy as np
from numpy.typing import NDArray


@cache
def quadrature(player_count: int) -> NDArray[np.float64]:
    """Points in (0, 1) and weights that are exact for a polynomial of a degree below `player_count`."""
    points, weights = np.polynomial.legendre.leggauss(max((player_count + 1) // 2, 1))
    return np.array([(points + 1) / 2, weights / 2])
