"""The CUDA side of `contracts.memory`, and the scratch memory that all launchers share."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import Any, TypeVar
from weakref import WeakSet

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gpu_core.backends.contracts.recording import Recorder
from gpu_core.backends.cpu.launcher import Launcher
from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.graphs import ALIGNMENT, Arena, GraphRecording

R = TypeVar("R")

_STAGING_BYTES = 1 << 20


class CudaMemory:
    """Implements `DeviceMemory` and `Recording`. Every stage's launchers extend it, for its device and workspace."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._work = Workspace(device)
        self._host = Launcher(1)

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
        return GraphRecorder(self._work)

    @contextmanager
    def one_wait(self) -> Iterator[None]:
        self._work.defers_waits = True
        try:
            yield
        finally:
            self._work.defers_waits = False
        self._device.synchronize()

    def on_host(self, kernel: Callable[..., None], *arguments: Any) -> None:
        if recording := self._device.recording:
            recording.on_host(self._host.bind(kernel, *arguments))
        else:
            kernel(*arguments)


class GraphRecorder:
    """The `Recorder` of this back end."""

    def __init__(self, work: "Workspace") -> None:
        self._work = work
        # By name, since a bound method would make a cycle, and keep the rows alive after training.
        self._recordings: dict[Hashable, tuple[GraphRecording, Any]] = {}

    def __call__(self, function: Callable[..., R], /, *arguments: Hashable) -> R:
        key = function.__name__, arguments
        if (recorded := self._recordings.get(key)) is None:
            with self._work.device.record(*self._work.arenas) as recording:
                recorded = self._recordings[key] = recording, function(*arguments)
        recorded[0].replay()
        if recorded[0].has_downloads and not self._work.defers_waits:
            self._work.device.synchronize()
        result: R = recorded[1]
        return result

    def forget(self) -> None:
        """Drop the recordings, and with them the memory that only they hold."""
        self._recordings.clear()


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
        self.defers_waits = False  # see `one_wait`
        self.arenas = [Arena(partial(device.empty, dtype=np.uint8, pinned=pinned)) for pinned in (False, True)]
        self._recorders: WeakSet[GraphRecorder] = WeakSet()

    def new_forgetful_recorder(self) -> GraphRecorder:
        """A recorder for work on large scratch arrays. It starts again when one grows, so that the old one is freed."""
        recorder = GraphRecorder(self)
        self._recorders.add(recorder)
        return recorder

    def in_turn(self, function: Callable[..., object], *arguments: Any) -> None:
        """Call a function that reads host arrays: now, or if this is being recorded, at this point of each replay."""
        if recording := self.device.recording:
            recording.on_host(partial(function, *arguments))
        else:
            function(*arguments)

    def scratch(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        """An uninitialised array, good until the next call with this name."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if name in self._scratch and self._scratch[name].nbytes < size:
            del self._scratch[name]  # freed first, so that the two never exist together
            for recorder in self._recorders:
                recorder.forget()
        if name not in self._scratch:
            self._scratch[name] = self.device.empty(size, np.uint8)
        return self._scratch[name].part(0, shape, dtype)

    def zeroed(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        array = self.scratch(name, shape, dtype)
        self.device.zero(array)
        return array

    def stage(self, *tables: NDArray[Any]) -> list[DeviceArray]:
        """Put small host arrays on the device, read-only and good until the next call.

        They go up in one copy, or in none if the same bytes went up lately, as a column layout does at every level.
        A replay reads the same arrays again, so pass the caller's own or views of them, and never a copy.
        """
        if recording := self.device.recording:
            return [recording.stage(table) for table in tables]
        pieces = [table.tobytes() + bytes(-table.nbytes % ALIGNMENT) for table in tables]
        position = self._place(b"".join(pieces))
        views = []
        for table, piece in zip(tables, pieces, strict=True):
            views.append(self._staging.part(position, table.shape, table.dtype))
            position += len(piece)
        return views

    def download_together(self, arrays: Sequence[DeviceArray]) -> list[NDArray[Any]]:
        """Small arrays are laid end to end on the device, so that the host waits once."""
        *starts, size = accumulate((array.nbytes + -array.nbytes % ALIGNMENT for array in arrays), initial=0)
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
