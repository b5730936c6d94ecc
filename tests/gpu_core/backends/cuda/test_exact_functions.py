from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gpu_core.backends.cuda.device import Device
from gpu_core.backends.cuda.sources import kernels_in
from gpu_core.exact import exact_exp, exact_log, from_fixed, to_fixed
from gpu_core.jit import kernel
from gpu_core.randomness import random_normal, random_uniform, stream_key


@kernel
def exact_functions(inputs: NDArray[np.float64], positives: NDArray[np.float64], key: np.uint64) -> NDArray[np.float64]:
    results = np.empty((5, len(inputs)))
    for i in range(len(inputs)):
        results[0, i] = exact_exp(inputs[i])
        results[1, i] = exact_log(positives[i])
        results[2, i] = from_fixed(to_fixed(inputs[i] * 4.0))
        results[3, i] = random_uniform(key, i)
        results[4, i] = random_normal(key, i)
    return results


def test_exp_log_rounding_and_random_numbers_have_the_same_bits_as_numba(device: Device) -> None:
    random = np.random.default_rng(0)
    ties = np.arange(-20, 20) / 8
    inputs = np.concatenate([random.normal(0, 3, 200_000), random.uniform(-800, 800, 200_000), ties])
    positives = np.exp(np.clip(inputs, -700, 700))
    key = stream_key(1, 2)
    results = device.empty((5, len(inputs)), np.float64)

    on_device = kernels_in(Path(__file__).with_name("exact_functions.cu"))["exact_functions"]
    device.launch(on_device, 8, device.upload(inputs), device.upload(positives), len(inputs), key, results)

    expected = exact_functions(inputs, positives, key)
    np.testing.assert_array_equal(device.download(results).view(np.int64), expected.view(np.int64))
