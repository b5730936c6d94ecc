"""A function's work as CUDA graphs, with the host's steps between them.

    upload, graph | wait | host step | upload, graph | host step | graph | wait

A graph freezes its kernels' scalars and addresses. So whatever changes between replays is in a *table*: a host array
that is read again before each launch of the graph, and uploaded if it has changed. The host waits only after a graph
that downloads, and leaves the wait after the last graph to the caller.
"""

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.cuda.array import DeviceArray
from gpu_core.backends.cuda.driver import Driver, Work
from gpu_core.backends.cuda.traffic import DeviceTraffic

ALIGNMENT = 8
_CHUNK_BYTES = 1 << 20


class Arena:
    """Hands out consecutive pieces of a large allocation, which is freed with the last of them."""

    def __init__(self, allocate: Callable[[int], DeviceArray]) -> None:
        self._allocate = allocate
        self._rest = allocate(_CHUNK_BYTES)

    def fits(self, size: int) -> bool:
        """Whether a piece of this size would follow the last one."""
        return size <= len(self._rest)

    def take(self, like: DeviceArray | NDArray[Any]) -> DeviceArray:
        size = like.nbytes + -like.nbytes % ALIGNMENT
        if not self.fits(size):
            self._rest = self._allocate(size + _CHUNK_BYTES)
        piece, self._rest = self._rest.part(0, like.shape, like.dtype), self._rest[size:]
        return piece


class _Segment:
    """The device's work between two steps of the host, and the tables that it reads."""

    def __init__(self) -> None:
        self.work: list[Work] = []
        self.counts = DeviceTraffic()
        self.tables: dict[tuple[object, ...], DeviceArray] = {}  # end to end on the device
        self.pieces: list[memoryview | bytes] = []  # their host memory, and the padding between them
        self._uploaded = b""

    def upload_tables(self, driver: Driver, traffic: DeviceTraffic, address: int) -> None:
        if (content := b"".join(self.pieces)) != self._uploaded:
            self._uploaded = content
            driver.upload(address, content)
            traffic.uploads += 1
            traffic.bytes_uploaded += len(content)


class GraphRecording:
    """Collects work without running it, and can then replay it any number of times.

    CUDA allows no allocation, wait or module load while it captures a graph. So work is only listed here, already
    checked and bound, and each list is captured in one go when it is complete.
    """

    def __init__(self, driver: Driver, traffic: DeviceTraffic, tables: Arena, downloads: Arena) -> None:
        self._driver, self._traffic, self._tables, self._downloads = driver, traffic, tables, downloads
        self._steps: list[Callable[[], object]] = []
        self._segment = _Segment()
        self._arrays: list[object] = []  # The graphs hold only their addresses.
        self.has_downloads = False  # that the host has not waited for

    def queue(self, work: Work, arrays: tuple[object, ...]) -> DeviceTraffic:
        """Add a launch, a fill or a copy on these arrays. Returns where to count it."""
        self._segment.work.append(work)
        self._arrays.append(arrays)
        return self._segment.counts

    def stage(self, table: NDArray[Any]) -> DeviceArray:
        """A read-only device array that has what `table` holds at this point of each replay."""
        if not table.flags.c_contiguous:
            raise ValueError("A recording reads a host array where it lies, so it must be contiguous.")
        key = table.ctypes.data, table.shape, table.dtype
        if key not in self._segment.tables:
            if not self._tables.fits(table.nbytes):
                self.end_graph()
            self._segment.tables[key] = self._tables.take(table)
            self._segment.pieces += table.reshape(-1).view(np.uint8).data, bytes(-table.nbytes % ALIGNMENT)
        return self._segment.tables[key]

    def download(self, array: DeviceArray) -> NDArray[Any]:
        """A host array that each replay fills. It is pinned, since a graph cannot copy to pageable memory."""
        pinned = self._downloads.take(array)
        if array.size:
            counts = self.queue(partial(self._driver.copy, pinned.address, array.address, array.nbytes), (array,))
            self.has_downloads = True
            counts.downloads += 1
            counts.bytes_downloaded += array.nbytes
        memory: Any = (ctypes.c_uint8 * array.nbytes).from_address(pinned.address)
        memory.owner = pinned  # The result may outlive the recording.
        self._arrays.append(pinned)
        return np.ndarray(array.shape, array.dtype, memory)

    def on_host(self, step: Callable[[], object]) -> None:
        """Add a step of the host, which sees all earlier downloads and may change any table."""
        self.end_graph()
        if self.has_downloads:
            self.wait()
        self._steps.append(step)

    def wait(self) -> None:
        self.end_graph()
        self._steps.append(partial(wait, self._driver, self._traffic))
        self.has_downloads = False

    def end_graph(self) -> None:
        """Capture the work so far."""
        segment, driver, traffic = self._segment, self._driver, self._traffic
        self._segment = _Segment()
        if segment.tables:
            first = next(iter(segment.tables.values()))
            self._arrays.append(first)
            self._steps.append(partial(segment.upload_tables, driver, traffic, first.address))
        if segment.work:
            self._steps += driver.capture(segment.work), partial(traffic.add_graph, segment.counts)

    def replay(self) -> None:
        for step in self._steps:
            step()


def wait(driver: Driver, traffic: DeviceTraffic) -> None:
    """Block until the device has done all its work."""
    driver.synchronize()
    traffic.waits += 1
