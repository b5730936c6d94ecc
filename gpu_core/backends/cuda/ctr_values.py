"""Launches ctr_values.cu."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.contracts.ctrs import CtrInputs
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.ctrs import find_runs
from gpu_core.backends.cuda.device import WARP
from gpu_core.backends.cuda.keys import CudaKeys, sort_by_ids
from gpu_core.backends.cuda.sorting import sum_prefixes
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "ctr_values.cu")
_ROWS_PER_BLOCK = 1024


def compute_ctr_values(
    work: Workspace,
    keys: CudaKeys,
    inputs: CtrInputs,
    permutation: int,
    mean: bool,
    prior: tuple[float, float],
    values: DeviceArray,
) -> int:
    device, row_count, learn_count = work.device, len(values), len(inputs.values)
    blocks, word_count = device.blocks_for(row_count, _ROWS_PER_BLOCK), -(-row_count // WARP)
    lists = sort_by_ids(work, keys, inputs.orders[permutation], row_count)
    starts, sizes, summaries = find_runs(work, lists, learn_count)

    # Once the runs are known, the keys' memory is free to hold sums.
    within, words = lists.keys, work.scratch("target sums", (1, word_count), np.uint64)
    if mean:
        device.launch(
            _KERNELS["sum_targets"],
            blocks,
            *(lists.rows, row_count, inputs.values, learn_count, word_count, within, words),
        )
        sum_prefixes(device, words)
    device.launch(
        _KERNELS["compute_ctr_values"],
        blocks,
        *(lists.rows, row_count, learn_count, starts, sizes, mean, within, words, inputs.unit, *prior),
        values.part(0, values.shape, np.uint32),
    )
    return int(device.download(summaries)[0, 0])


def bin_ctr_values(
    work: Workspace, values: DeviceArray, borders: NDArray[np.float32], pack: DeviceArray, lane: int
) -> None:
    work.device.launch(
        _KERNELS["bin_ctr_values"],
        work.device.blocks_for(len(values), _ROWS_PER_BLOCK),
        *(values.part(0, values.shape, np.uint32), len(values)),
        *work.stage(borders.astype(np.float32, casting="no").view(np.uint32)),
        *(len(borders), lane, pack.part(0, values.shape, np.uint32)),
    )
