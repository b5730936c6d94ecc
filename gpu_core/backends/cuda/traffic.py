"""Counts of what has been asked of a device."""

from dataclasses import dataclass


@dataclass
class DeviceTraffic:
    """What has been asked of a device. The work within a graph counts each time that the graph is launched."""

    launches: int = 0
    fills_and_copies: int = 0
    graphs: int = 0
    waits: int = 0
    allocations: int = 0
    uploads: int = 0
    downloads: int = 0
    bytes_uploaded: int = 0
    bytes_downloaded: int = 0

    def add_graph(self, within: "DeviceTraffic") -> None:
        self.graphs += 1
        self.launches += within.launches
        self.fills_and_copies += within.fills_and_copies
        self.downloads += within.downloads
        self.bytes_downloaded += within.bytes_downloaded
