"""The target as CTRs see it."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.fixed_point import scale_for, term_limit
from gpu_core.data.borders import choose_borders
from gpu_core.data.features import choose_offset
from gpu_core.model.ctr_tables import CtrTargets

# How a target that has no classes of its own is cut: the number of borders, and the way they are placed.
Cutting = tuple[int, str]


def ctr_targets(
    target: NDArray[np.float64], class_count: int | None, cuttings: Iterable[Cutting]
) -> tuple[CtrTargets, dict[Cutting, list[int]]]:
    """The learn rows' classes, and for each cutting the classes after which it cuts.

    A classifier's classes are its own. Any other target is cut at the borders of all the cuttings together, so that
    one table of counts serves them all.
    """
    if class_count is None:
        shifted = (target - choose_offset(target)).astype(np.float32)
        own = {cutting: choose_borders(shifted, *cutting) for cutting in cuttings}
        borders = np.unique(np.concatenate([np.empty(0, np.float32), *own.values()]))
        classes, class_count = np.searchsorted(borders, shifted).astype(np.int32), max(2, len(borders) + 1)
        cuts = {cutting: np.searchsorted(borders, own[cutting]).tolist() or [0] for cutting in own}
    else:
        classes, cuts = target.astype(np.int32), {cutting: list(range(class_count - 1)) for cutting in cuttings}
    scale = scale_for(float(np.abs(target).max()), term_limit(len(target)))
    return CtrTargets(classes, class_count, np.rint(target * scale).astype(np.int64), 1 / scale), cuts
