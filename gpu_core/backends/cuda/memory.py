"""The CUDA side of `contracts.memory`, and the scratch memory that all launchers share."""

import math
import operator
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.backends.contracts.recording import Recorder
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import Device

_ALIGNMENT = 8
_STAGING_BYTES = 1 << 20


class CudaMemory:
    """Implements `DeviceMemory` and `Recording`. Every stage's launchers extend it, for its device and workspace."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._work = Workspace(device)

    def upload(self, values: NDArray[Any]) -> DeviceArray:
        return self._device.upload(values)

    def upload_into(self, array: DeviceArray, values: NDArray[Any]) -> None:
        self._device.upload(values, array)

    def download(self, array: DeviceArray) -> NDArray[Any]:
        return self._device.download(array)

    def download_together(self, *arrays: DeviceArray) -> list[NDArray[Any]]:
        return self._work.download_together(arrays)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self._device.empty(shape, dtype)

    def address(self, array: DeviceArray) -> int:
        return array.address

    def synchronize(self) -> None:
        self._device.synchronize()

    def free_bytes(self) -> int:
        return self._device.free_bytes()

    def peak_bytes(self) -> int:
        return self._device.usage.peak

    def new_recorder(self) -> Recorder:
        """Nothing is recorded: launchers read host arrays, so each call runs in full."""
        return operator.call

    def on_host(self, kernel: Callable[..., None], *arguments: Any) -> None:
        kernel(*arguments)


class Workspace:
    """Device memory that is reused from call to call, so that the boosting loop allocates nothing once it is warm.

    Reuse is safe without waiting, because the device runs copies and kernels in the order they were queued.
    """

    def __init__(self, device: Device) -> None:
        self.device = device
        self._scratch: dict[str, DeviceArray] = {}
        self._staging = device.empty(_STAGING_BYTES, np.uint8)
        self._staged: dict[bytes, int] = {}
        self._staged_bytes = 0

    def scratch(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        """An uninitialised array, good until the next call with this name."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name not in self._scratch or self._scratch[name].nbytes < size:
            self._scratch.pop(name, None)  # freed first, so that the two never exist together
            self._scratch[name] = self.device.empty(size, np.uint8)
        return self._scratch[name].part(0, shape, dtype)

    def zeroed(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        array = self.scratch(name, shape, dtype)
        self.device.zero(array)
        return array

    def stage(self, *tables: NDArray[Any]) -> list[DeviceArray]:
        """Put small host arrays on the device, read-only and good until the next call.

        They go up in one copy, or in none if the same bytes went up lately, as a column layout does at every level.
        """
        pieces = [table.tobytes() + bytes(-table.nbytes % _ALIGNMENT) for table in tables]
        position = self._place(b"".join(pieces))
        views = []
        for table, piece in zip(tables, pieces, strict=True):
            views.append(self._staging.part(position, table.shape, table.dtype))
            position += len(piece)
        return views

    def download_together(self, arrays: Sequence[DeviceArray]) -> list[NDArray[Any]]:
        """Small arrays are laid end to end on the device, so that the host waits once."""
        *starts, size = accumulate((array.nbytes + -array.nbytes % _ALIGNMENT for array in arrays), initial=0)
        parcel = self.scratch("parcel", (size,), np.uint8)
        for array, start in zip(arrays, starts, strict=True):
            self.device.copy(array, parcel.part(start, array.shape, array.dtype))
        content = self.device.download(parcel)
        return [np.ndarray(array.shape, array.dtype, content, at) for array, at in zip(arrays, starts, strict=True)]

    def _place(self, content: bytes) -> int:
        if content not in self._staged:
            if self._staged_bytes + len(content) > self._staging.nbytes:
                self._staged, self._staged_bytes = {}, 0
            if len(content) > self._staging.nbytes:
                self._staging = self.device.empty(2 * len(content), np.uint8)
            start = self._staged[content] = self._staged_bytes
            self._staged_bytes += len(content)
            self.device.upload(np.frombuffer(content, np.uint8), self._staging[start : self._staged_bytes])
        return self._staged[content]
