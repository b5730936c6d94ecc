"""The target as CTRs see it."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import scale_for, term_limit
from gpu_core.data.borders import choose_borders
from gpu_core.data.features import choose_offset
from gpu_core.model.ctr_tables import CtrTargets


def ctr_targets(target: NDArray[np.float64], class_count: int | None) -> CtrTargets:
    """Classes are a classifier's own; any other target is cut where its rows are most evenly divided."""
    if class_count is None:
        shifted = (target - choose_offset(target)).astype(np.float32)
        borders = choose_borders(shifted, 1, "MinEntropy")
        classes, class_count = np.searchsorted(borders, shifted).astype(np.int32), max(2, len(borders) + 1)
    else:
        classes = target.astype(np.int32)
    scale = scale_for(float(np.abs(target).max()), term_limit(len(target)))
    return CtrTargets(classes, class_count, np.rint(target * scale).astype(np.int64), 1 / scale)
