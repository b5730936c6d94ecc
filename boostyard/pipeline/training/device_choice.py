"""Which device a worker, or a training with no server, uses."""

from boostyard.pipeline.devices import Device
from boostyard.pipeline.training.errors import reason_of
from gpu_core.api.training import gpu_count
from gpu_core.errors import DeviceUnavailable


def choose_device(wanted: Device | None) -> tuple[Device, str | None]:
    """The device, and why it is the CPU if a GPU is there but cannot be used. None takes a GPU if it can."""
    try:
        if wanted != "cpu" and gpu_count():
            return "gpu", None
    except DeviceUnavailable as error:
        if wanted == "gpu":
            raise
        return "cpu", reason_of(error)
    if wanted == "gpu":
        raise DeviceUnavailable("This machine has no GPU that CuPy can use. Install boostyard[cuda12] or [cuda13].")
    return "cpu", None
