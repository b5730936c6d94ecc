"""Launches group_terms.cu."""

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.constants import GroupKind
from gpu_core.backends.contracts.ranking import DeviceGroups, GroupLossSpec
from gpu_core.backends.contracts.raw_scores import RawScores
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import WARP
from gpu_core.backends.cuda.sources import FOLDER, kernels_in
from gpu_core.backends.cuda.workspace import Workspace

_KERNELS = kernels_in(FOLDER / "group_terms.cu")


def compute_group_terms(
    work: Workspace,
    loss: GroupLossSpec,
    groups: DeviceGroups,
    raw_scores: RawScores,
    runs: NDArray[np.int64],
    values: NDArray[np.float64],
    terms: DeviceArray,
) -> None:
    kernel, entries = _KERNELS["compute_group_terms"], terms.shape[1]
    sorted_entries = (entries if loss.kind == GroupKind.YETI_RANK else 0,)
    parameters, *tables = work.stage(loss.parameters, runs, values)
    # The largest group takes the longest, and should have a thread for every few rows.
    threads = min(kernel.threads, WARP * max(1, groups.largest // (4 * WARP)))
    work.device.launch(
        kernel,
        (work.device.blocks_for(int((runs[:, 1] - runs[:, 0]).max()), 1, per_multiprocessor=32), len(runs)),
        *(loss.kind, parameters, len(parameters), loss.key, loss.curvature),
        *(groups.starts, groups.ranges, groups.partners, groups.pair_weight, groups.first_row),
        *(
            raw_scores.scores,
            raw_scores.targets,
            raw_scores.weight,
            raw_scores.leaves,
            *tables,
            values.shape[1],
            terms,
            entries,
        ),
        work.scratch("group scores", (entries,), np.float64),
        work.scratch("group odds", (entries,), np.float64),
        work.scratch("group keys", sorted_entries, np.int64),
        work.scratch("group order", sorted_entries, np.int32),
        threads=threads,
    )
