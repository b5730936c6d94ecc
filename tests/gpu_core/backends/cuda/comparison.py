"""Runs the same steps on both back ends."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.cpu.backend import CpuBackend
from gpu_core.backends.cuda.backend import CudaBackend
from gpu_core.backends.cuda.device import Device
from gpu_core.backends.interface import Backend

# Takes a back end and a freshly seeded generator, and yields what is to be compared.
Steps = Callable[[Backend, np.random.Generator], Iterable[NDArray[Any]]]


def assert_same_bits(device: Device, steps: Steps) -> None:
    expected, actual = (
        [output.copy() for output in steps(backend, np.random.default_rng(0))]
        for backend in (CpuBackend(), CudaBackend(device))
    )
    assert any(output.any() for output in expected)
    for position, (on_cpu, on_cuda) in enumerate(zip(expected, actual, strict=True)):
        np.testing.assert_array_equal(on_cuda, on_cpu, err_msg=f"output {position}", strict=True)
        assert on_cuda.tobytes() == on_cpu.tobytes(), f"output {position} differs in the sign of a zero"
