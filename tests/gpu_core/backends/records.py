"""The records that kernels take, filled in by hand."""

from typing import Any

import numpy as np

from gpu_core.arrays import new_record
from gpu_core.backends.contracts.ctrs import KeyStep
from gpu_core.backends.contracts.sampling import Sampling
from gpu_core.backends.interface import Backend
from gpu_core.randomness import stream_key


def record_of(of_class: Any, **fields: Any) -> Any:
    record = new_record(of_class)
    for name, value in fields.items():
        record[name] = value
    return record


def sampling_of(gradient_scale: float = 1.0, weight_scale: float = 1.0, **fields: Any) -> Sampling:
    keys = {"key": stream_key(7), "noise_key": stream_key(8), "rsm_key": stream_key(9)}
    return record_of(Sampling, gradient_scale=gradient_scale, weight_scale=weight_scale, **keys, **fields)


def key_step(parent: int, feature: int, **test: int) -> KeyStep:
    return record_of(KeyStep, wanted=True, parent=parent, feature=feature, **test)


def lane_locations(backend: Backend, bins: Any) -> Any:
    """The locations of the columns of a device array [rows, width]."""
    width = bins.shape[1]
    return np.array([(backend.address(bins) + lane, width) for lane in range(width)], np.uint64)
