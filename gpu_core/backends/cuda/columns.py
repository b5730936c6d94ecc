"""The CUDA launcher of `contracts.columns`."""

from collections.abc import Sequence

import numpy as np

from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.memory import CudaMemory
from gpu_core.backends.cuda.sources import read_kernels

_KERNELS = read_kernels("columns.cu")
_WORDS_PER_BLOCK = 2048


class CudaColumns(CudaMemory):
    """Implements `ColumnKernels`."""

    def group_columns(self, columns: Sequence[DeviceArray], shape: tuple[int, int, int]) -> DeviceArray:
        device, (groups, rows, width) = self._device, shape
        grouped, quads = device.empty(shape, np.uint8), width // 4
        (addresses,) = self._work.stage(np.array([column.address for column in columns], np.uint64))
        device.launch(
            _KERNELS["group_columns"],
            (device.blocks_for(rows * quads, _WORDS_PER_BLOCK), groups),
            *(addresses, len(columns), rows, quads, grouped.part(0, (groups, rows, quads), np.uint32)),
        )
        return grouped
