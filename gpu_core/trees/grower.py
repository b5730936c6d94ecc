"""x"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpu_core.candidates.batches import Candidate


class TreeUpdate(NamedTuple):
    candidates: Sequence[Candidate]
    shape: Sequence[int]  # how the choices make a tree, in the booster's own terms
    values: NDArray[np.float64]  # [score sets, leaves, K], with the learning rate applied
    weights: NDArray[np.float64]  # [leaves]
