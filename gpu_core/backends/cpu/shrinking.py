"""Shrinking the model so far."""

from gpu_core.arrays import Floats
from gpu_core.jit import kernel


@kernel
def shrink_scores(scores: Floats, origins: Floats, factor: float) -> None:
    for k in range(len(origins)):
        origin, own = origins[k], scores[k]
        for entry in range(len(own)):
            own[entry] = origin + (own[entry] - origin) * factor
