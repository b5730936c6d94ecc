"""The CTR columns that a key gets, and where their splits lie."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import PACK_WIDTH, CtrKind
from gpu_core.backends.interface import CtrGrid
from gpu_core.ctrs.targets import Cutting
from gpu_core.model.structure import Ctr, CtrSplit, Tensor
from gpu_core.options.ctr_descriptions import ON_GRID, CtrDescription
from gpu_core.trees.candidates import Candidate

# For each column that is not on the grid, its borders for one tensor.
Borders = tuple[NDArray[np.float32], ...]

_KINDS = {"Borders": CtrKind.BORDERS, "Buckets": CtrKind.BUCKETS, "Counter": CtrKind.COUNTER}


class CtrColumns:
    """Those on the fixed grid come first, then those whose borders are chosen from their values."""

    def __init__(self, descriptions: Sequence[CtrDescription], cuts: Mapping[Cutting, list[int]]) -> None:
        # A statistic that is described twice gets one column, as its last description says.
        described = {
            ctr: description
            for description in sorted(descriptions, key=lambda description: description.type not in ON_GRID)
            for ctr in _ctrs(description, cuts)
        }
        self.ctrs = list(described)
        self.descriptions = list(described.values())
        self.pack_count = -(-len(self.ctrs) // PACK_WIDTH)
        self.bin_counts = [description.border_count + 1 for description in self.descriptions]
        self.bin_counts += [1] * (-len(self.ctrs) % PACK_WIDTH)
        on_grid = [ctr for ctr in self.ctrs if ctr.type in ON_GRID]
        self.grid_count = len(on_grid)
        self.grid = CtrGrid(
            np.array([(_KINDS[ctr.type], ctr.target_class, described[ctr].border_count) for ctr in on_grid], np.int32),
            np.array([(ctr.prior, ctr.prior_weight, ctr.shift, ctr.scale) for ctr in on_grid], np.float32),
        )

    def candidate(self, tensor: Tensor, borders: Borders, column: int, bin: int) -> Candidate:
        if column < self.grid_count:
            # A bin is the value's floor, so it is above `bin` from the next whole number on.
            border = np.nextafter(np.float32(bin + 1), np.float32(0))
        else:
            border = borders[column - self.grid_count][bin]
        return Candidate(CtrSplit(tensor, self.ctrs[column], float(border)), bin)


def _ctrs(description: CtrDescription, cuts: Mapping[Cutting, list[int]]) -> list[Ctr]:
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
    return ctrs
