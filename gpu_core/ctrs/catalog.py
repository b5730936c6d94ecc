"""Which CTR columns each feature gets, and which the combinations do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpu_core.ctrs.columns import CtrColumns
from gpu_core.ctrs.targets import ctr_targets
from gpu_core.model.ctr_tables import CtrTargets
from gpu_core.options.ctr_descriptions import CtrDescription
from gpu_core.options.resolved import ResolvedOptions


@dataclass(frozen=True)
class CtrCatalog:
    targets: CtrTargets
    simple: list[tuple[CtrColumns, list[int]]]  # with the features that get those columns
    combinations: CtrColumns | None


def catalog_ctrs(
    options: ResolvedOptions,
    features: Sequence[tuple[int, str]],
    target: NDArray[np.float64],
    class_count: int | None,
) -> CtrCatalog:
    """`features` are those that get CTRs, by number and column name."""
    sharing: dict[tuple[CtrDescription, ...], list[int]] = {}
    for feature, column in features:
        sharing.setdefault(options.simple_ctrs(column), []).append(feature)
    combined = options.combination_ctrs()
    cuttings = {description.cutting for group in (*sharing, combined) for description in group if description.cutting}
    targets, cuts = ctr_targets(target, class_count, cuttings)
    simple = [(CtrColumns(descriptions, cuts), features) for descriptions, features in sharing.items()]
    return CtrCatalog(targets, simple, CtrColumns(combined, cuts) if combined else None)
