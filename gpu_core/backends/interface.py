"""The steps of training that touch every row, which each back end implements with the same results, bit for bit.

Everything else (boosting, search, leaf and CTR logic) exists once, on the host, and calls these. A value typed
`Array` stays on the device; a NumPy array is small and lives on the host. Every sum over rows is a sum of integers,
so neither its order nor its division among threads, blocks and shards can change it.

A shard's rows are its learn rows, then its eval rows. K is the number of outputs.
"""

from typing import Literal, Protocol

from gpu_core.backends.contracts.columns import ColumnKernels
from gpu_core.backends.contracts.ctrs import CtrKernels
from gpu_core.backends.contracts.leaves import LeafEstimationKernels, LeafIndexKernels
from gpu_core.backends.contracts.memory import DeviceMemory
from gpu_core.backends.contracts.ranking import RankingKernels
from gpu_core.backends.contracts.raw_scores import RawScoreKernels
from gpu_core.backends.contracts.recording import Recording
from gpu_core.backends.contracts.sampling import SamplingKernels
from gpu_core.backends.contracts.search import NonSymmetricSearchKernels, ObliviousSearchKernels
from gpu_core.backends.contracts.sorted_sums import SortedSumKernels


class Backend(
    DeviceMemory,
    Recording,
    ColumnKernels,
    SamplingKernels,
    ObliviousSearchKernels,
    NonSymmetricSearchKernels,
    LeafIndexKernels,
    LeafEstimationKernels,
    RawScoreKernels,
    SortedSumKernels,
    RankingKernels,
    CtrKernels,
    Protocol,
):
    """The kernels of all stages, on one device. `selection.open_backend` makes one."""

    name: Literal["cpu", "gpu"]
