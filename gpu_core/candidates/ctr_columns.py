"""Which CTRs (target statistics) each feature gets, the target as they see it, and where their splits lie.

This only describes them. `ctr_packs` computes them, for `simple_ctrs` and `tree_ctrs`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import MOST_COUPLED_CLASSES, PACK_WIDTH, CtrKind
from gpu_core.backends.contracts.ctrs import CtrGrid
from gpu_core.backends.fixed_point import scale_for, term_limit
from gpu_core.candidates.batches import Candidate
from gpu_core.features.borders import choose_borders
from gpu_core.features.space import choose_offset
from gpu_core.model.ctr_tables import CtrTargets
from gpu_core.model.trees import Ctr, CtrSplit, Tensor
from gpu_core.options.ctr_descriptions import ON_GRID, CtrDescription, CtrType
from gpu_core.options.resolved import ResolvedOptions

# How a target that has no classes of its own is cut: the number of borders, and the way they are placed.
Cutting = tuple[int, str]

# For each column that is not on the grid, its borders for one tensor.
Borders = tuple[NDArray[np.float32], ...]

# A bin of the grid is the value's floor, so the value is above it from the next whole number on.
_GRID_BORDERS: list[float] = np.nextafter(np.arange(1, 257, dtype=np.float32), np.float32(0)).tolist()

# A column for each class, with a sum for each class, would cost the square of their number. Borders after neighbouring
# classes say nearly the same, so many classes get only so many, evenly spaced, with each prior in turn.
_FOR_MANY_CLASSES = 15

_KINDS = {"Borders": CtrKind.BORDERS, "Buckets": CtrKind.BUCKETS, "Counter": CtrKind.COUNTER}


class CtrColumns:
    """The columns that CTR descriptions give a tensor: one for each type, target class and prior.

    Those on the fixed grid come first, then those whose borders are chosen from their values.
    """

    def __init__(
        self, descriptions: Sequence[CtrDescription], cuts: Mapping[Cutting, list[int]], many_classes: bool = False
    ) -> None:
        # A statistic that is described twice gets one column, as its last description says.
        described = {
            ctr: description
            for description in sorted(descriptions, key=lambda description: description.type not in ON_GRID)
            for ctr in _ctrs(description, cuts, many_classes)
        }
        self.ctrs = list(described)
        self.descriptions = list(described.values())
        self.pack_count = -(-len(self.ctrs) // PACK_WIDTH)
        self.bin_counts = [description.border_count + 1 for description in self.descriptions]
        self.bin_counts += [1] * (-len(self.ctrs) % PACK_WIDTH)
        on_grid = [ctr for ctr in self.ctrs if ctr.type in ON_GRID]
        self.grid_count = len(on_grid)
        self.has_own_borders = len(on_grid) < len(self.ctrs)
        # For each column, and for those that pad the last pack.
        types = [ctr.type for ctr in self.ctrs] + [self.ctrs[-1].type] * (-len(self.ctrs) % PACK_WIDTH)
        self.type_numbers = np.array([get_args(CtrType).index(each) for each in types], np.int64)
        self.grid = CtrGrid(
            np.array([(_KINDS[ctr.type], ctr.target_class, described[ctr].border_count) for ctr in on_grid], np.int32),
            np.array([(ctr.prior, ctr.prior_weight, ctr.shift, ctr.scale) for ctr in on_grid], np.float32),
        )

    def candidate(self, tensor: Tensor, borders: Borders, column: int, bin: int) -> Candidate:
        """The split above a bin of one of the tensor's columns."""
        border = _GRID_BORDERS[bin] if column < self.grid_count else float(borders[column - self.grid_count][bin])
        return Candidate(CtrSplit(tensor, self.ctrs[column], border), bin)


@dataclass(frozen=True)
class CtrCatalog:
    """All the CTRs of a training: their target, the columns of simple CTRs, and those of tree CTRs."""

    targets: CtrTargets
    simple: list[tuple[CtrColumns, list[int]]]  # with the features that get those columns
    combinations: CtrColumns | None  # those of every tree CTR, if there are to be any


def catalog_ctrs(
    options: ResolvedOptions,
    features: Sequence[tuple[int, str]],
    target: NDArray[np.float64],
    class_count: int | None,
) -> CtrCatalog:
    """Work out the CTR columns from the options. `features` are those that get CTRs, by number and column name."""
    sharing: dict[tuple[CtrDescription, ...], list[int]] = {}
    for feature, column in features:
        sharing.setdefault(options.simple_ctrs(column), []).append(feature)
    combined = options.combination_ctrs()
    cuttings = {description.cutting for group in (*sharing, combined) for description in group if description.cutting}
    targets, cuts = ctr_targets(target, class_count, cuttings)
    many = (class_count or 0) > MOST_COUPLED_CLASSES and not options.begun_by_0_1_0
    simple = [(CtrColumns(descriptions, cuts, many), features) for descriptions, features in sharing.items()]
    return CtrCatalog(targets, simple, CtrColumns(combined, cuts, many) if combined else None)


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


def _ctrs(description: CtrDescription, cuts: Mapping[Cutting, list[int]], many_classes: bool) -> list[Ctr]:
    """The statistics that one description asks for."""
    classes = [0]
    if description.cutting:
        classes = cuts[description.cutting]
    if description.type == "Buckets":
        classes = [*classes, classes[-1] + 1]
    ctrs = []
    for target_class in classes:
        for prior, weight in description.priors:
            low, high = min(0.0, prior / weight), max(1.0, prior / weight)
            on_grid = description.type in ON_GRID
            shift, scale = (0.0 - low, description.border_count / (high - low)) if on_grid else (0.0, 1.0)
            ctrs.append(
                Ctr(description.type, target_class, *np.array([prior, weight, shift, scale], np.float32).tolist())
            )
    if many_classes and description.type == "Borders":
        priors, stride = len(description.priors), -(-len(classes) // _FOR_MANY_CLASSES)
        return [ctrs[cut * priors + turn % priors] for turn, cut in enumerate(range(0, len(classes), stride))]
    return ctrs
