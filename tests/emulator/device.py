"""The product's `Device`, with all its checks and counts, on an emulated GPU."""

from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.driver import Limits
from tests.emulator.driver import DEFAULT_MEMORY_BYTES, EmulatedDriver, Order

# An H100's shared memory, but few multiprocessors: small inputs then make kernels stride, as large ones do on a GPU.
DEFAULT_LIMITS = Limits(multiprocessors=2, shared_bytes=227 * 1024)


class EmulatedDevice(Device):
    def __init__(
        self, order: Order = Order.SHUFFLED, limits: Limits = DEFAULT_LIMITS, memory_bytes: int = DEFAULT_MEMORY_BYTES
    ) -> None:
        super().__init__(EmulatedDriver(limits, order, memory_bytes))
