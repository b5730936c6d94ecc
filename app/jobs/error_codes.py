"""Why a job can fail. The training process names one without loading the database's code."""

from typing import Literal

ErrorCode = Literal[
    "invalid_input",
    "device_unavailable",
    "out_of_memory",
    "gpu_out_of_memory",
    "disk_full",
    "storage_unavailable",
    "plugin_failed",
    "cluster_unavailable",
    "cluster_mismatch",
    "cluster_lost",
    "hung",
    "crashed",
    "internal_error",
]
