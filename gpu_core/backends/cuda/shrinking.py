"""Launches shrinking.cu."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "shrinking.cu")
_ENTRIES_PER_BLOCK = 2048


def shrink_scores(work: Workspace, scores: DeviceArray, origins: NDArray[np.float64], factor: float) -> None:
    outputs, entries = scores.shape
    grid = work.device.blocks_for(entries, _ENTRIES_PER_BLOCK), outputs
    work.device.launch(_KERNELS["shrink_scores"], grid, scores, entries, *work.stage(origins), factor)
