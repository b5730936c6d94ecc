"""Opens a back end by the name of its device."""

from typing import Literal

from gpu_core.backends.interface import Backend


def open_backend(device: Literal["cpu", "gpu"], thread_count: int = -1) -> Backend:
    """Open the back end of a device. Raises `DeviceUnavailable`, with the cause, if a GPU cannot be used."""
    if device == "gpu":
        from gpu_core.backends.cuda.backend import CudaBackend
        from gpu_core.backends.cuda.device import open_device

        return CudaBackend(open_device())
    from gpu_core.backends.cpu.backend import CpuBackend

    return CpuBackend(thread_count)
