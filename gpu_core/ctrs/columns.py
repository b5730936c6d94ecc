"""The CTR columns that a key gets, and where their splits lie."""

import numpy as np

from gpu_core.backends.interface import PACK_WIDTH, CtrGrid, CtrKind
from gpu_core.model.structure import Ctr, CtrSplit, CtrType, Tensor
from gpu_core.trees.candidates import Choice

_BORDER_COUNT = 15
_KINDS = {"Borders": CtrKind.BORDERS, "Buckets": CtrKind.BUCKETS, "Counter": CtrKind.COUNTER}


class CtrColumns:
    """Borders with three priors for each cut between classes, and Counter."""

    def __init__(self, class_count: int) -> None:
        self.ctrs = [_on_grid("Borders", cut, prior) for cut in range(class_count - 1) for prior in (0.0, 0.5, 1.0)]
        self.ctrs.append(_on_grid("Counter", 0, 0.0))
        self.pack_count = -(-len(self.ctrs) // PACK_WIDTH)
        self.bin_counts = [_BORDER_COUNT + 1] * len(self.ctrs) + [1] * (-len(self.ctrs) % PACK_WIDTH)
        self.grid = CtrGrid(
            np.array([(_KINDS[ctr.type], ctr.target_class, _BORDER_COUNT) for ctr in self.ctrs], np.int32),
            np.array([(ctr.prior, ctr.prior_weight, ctr.shift, ctr.scale) for ctr in self.ctrs], np.float32),
        )

    def choice(self, tensor: Tensor, column: int, bin: int) -> Choice:
        # A bin is the value's floor, so it is above `bin` from the next whole number on.
        border = np.nextafter(np.float32(bin + 1), np.float32(0))
        return Choice(CtrSplit(tensor, self.ctrs[column], float(border)), bin)


def _on_grid(type: CtrType, target_class: int, prior: float) -> Ctr:
    low, high = min(0.0, prior), max(1.0, prior)
    return Ctr(type, target_class, prior, 1.0, 0.0 - low, float(np.float32(_BORDER_COUNT / (high - low))))
