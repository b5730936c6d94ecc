"""Gradient boosting of oblivious trees, with the same bits on the CPU and on CUDA.

These names are the library's public surface. Its modules are not.
"""

from gpu_core.boosting.history import IterationRecord
from gpu_core.errors import DataWarning, DeviceUnavailable, InvalidInput, NotEnoughMemory, PluginError
from gpu_core.machine import limit_thread_pools
from gpu_core.objectives.plugins import CustomMetric, CustomObjective
from gpu_core.trained_model import Model, load_model
from gpu_core.training.callbacks import Callback, TrainingResult
from gpu_core.training.library import train

__all__ = [
    "Callback",
    "CustomMetric",
    "CustomObjective",
    "DataWarning",
    "DeviceUnavailable",
    "InvalidInput",
    "IterationRecord",
    "Model",
    "NotEnoughMemory",
    "PluginError",
    "TrainingResult",
    "load_model",
    "train",
]

limit_thread_pools()
