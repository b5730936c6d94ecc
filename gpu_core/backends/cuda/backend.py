"""The CUDA back end: the launchers of all stages, on one device."""

from typing import Literal

from gpu_core.backends.cuda.columns import CudaColumns
from gpu_core.backends.cuda.ctrs import CudaCtrs
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.leaves import CudaLeaves
from gpu_core.backends.cuda.ranking import CudaRanking
from gpu_core.backends.cuda.raw_scores import CudaRawScores
from gpu_core.backends.cuda.sampling import CudaSampling
from gpu_core.backends.cuda.search import LEAST_SHARED_BYTES, CudaSearch
from gpu_core.backends.cuda.sorted_sums import CudaSortedSums
from gpu_core.errors import DeviceUnavailable


class CudaBackend(
    CudaColumns, CudaSampling, CudaSearch, CudaLeaves, CudaRawScores, CudaSortedSums, CudaRanking, CudaCtrs
):
    """`Backend` on a GPU. The contracts document its methods."""

    name: Literal["cpu", "gpu"] = "gpu"

    def __init__(self, device: Device) -> None:
        if device.limits.shared_bytes < LEAST_SHARED_BYTES:
            raise DeviceUnavailable(
                f"This GPU gives a block {device.limits.shared_bytes} bytes of shared memory, and training needs "
                f"{LEAST_SHARED_BYTES}. Use a GPU of compute capability 7.0 or later."
            )
        super().__init__(device)
