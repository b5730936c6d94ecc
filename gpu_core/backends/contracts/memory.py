"""Moving arrays to and from a device."""

from typing import Any, Protocol, TypeAlias

from numpy.typing import DTypeLike, NDArray

# A C-contiguous device array. Shared code may read its `shape`, and index or slice its first axis; nothing else.
Array: TypeAlias = Any


class DeviceMemory(Protocol):
    """Allocates arrays on the device, and copies them to and from the host."""

    def upload(self, values: NDArray[Any]) -> Array:
        """Put values on the device. The caller gives the array up: the CPU does not copy it."""

    def upload_into(self, array: Array, values: NDArray[Any]) -> None:
        """Overwrite a device array with values of its shape.

        This can be recorded only if `values` is what `upload` made the array from, since the CPU then has one array.
        """

    def download(self, array: Array) -> NDArray[Any]:
        """Fetch values, for reading only and at once: the CPU does not copy them."""

    def download_together(self, *arrays: Array) -> list[NDArray[Any]]:
        """`download` several small arrays, waiting for the device once."""

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> Array:
        """Allocate an uninitialised array."""

    def address(self, array: Array) -> int:
        """Where an array starts on the device, so that one kernel can read columns of different arrays.

        A column's *location* is two uint64: the address of the first row's bin, and the bytes a row (1 or 4). A *test*
        is a location, then `low` and `high`. A row passes it if low <= its bin <= high.
        """

    def synchronize(self) -> None:
        """Wait until the device has done all that was asked of it."""

    def free_bytes(self) -> int | None:
        """What is left of the device's own memory, or None if it has none."""

    def peak_bytes(self) -> int | None:
        """The most device memory that this back end has held at once, or None if the device has none of its own."""
