"""Telling a card that is out of memory from other failures."""

from gpu_core.errors import NotEnoughMemory

_CUDA_OUT_OF_MEMORY = 2  # The status in both the runtime's and the driver's errors.


class DeviceOutOfMemory(NotEnoughMemory):
    """It is the card's memory that is short, and not the host's."""


def is_device_out_of_memory(error: Exception) -> bool:
    """CuPy is optional, so its errors are known by their module."""
    if type(error).__module__.startswith("cupy"):
        return isinstance(error, MemoryError) or getattr(error, "status", None) == _CUDA_OUT_OF_MEMORY
    return isinstance(error, DeviceOutOfMemory)
