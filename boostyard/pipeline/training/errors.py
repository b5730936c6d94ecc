"""What can go wrong in the training process, and what each error means for its job.

Clients read the messages, so they name no address, path or secret.
"""

import os

from boostyard.pipeline.redaction import Redactor
from boostyard.pipeline.storage import is_disk_full
from boostyard.pipeline.training.messages import Crash, ErrorCode, Failure
from gpu_core.errors import (
    DeviceUnavailable,
    InvalidInput,
    NotEnoughMemory,
    PluginError,
    ShardLost,
    is_device_out_of_memory,
)

_MEMORY_ADVICE = "Use fewer rows or columns, or a lower depth or border_count."


class ClusterError(Exception):
    """A failure of a job's Dask cluster. The message is a clause, such as `shard 2 of 4 was lost`."""

    code: ErrorCode

    @property
    def sentence(self) -> str:
        return f"{str(self)[:1].upper()}{str(self)[1:]}."


class ClusterUnavailable(ClusterError):
    """The job cannot have the workers that it needs."""

    code = "cluster_unavailable"


class ClusterMismatch(ClusterError):
    """The workers are there, but have other code or other files than the job."""

    code = "cluster_mismatch"


class ClusterLost(ClusterError):
    """The job had its workers, and another attempt may have them again."""

    code = "cluster_lost"


def explain(error: Exception) -> Failure | Crash:
    """Classify an error as a Failure, which ends the job, or a Crash, after which it is tried again."""
    if isinstance(error, InvalidInput):
        return Failure("invalid_input", str(error))
    if isinstance(error, ClusterError):
        return Crash(str(error), error.code) if isinstance(error, ClusterLost) else Failure(error.code, error.sentence)
    if isinstance(error, ShardLost):
        return Crash("the connection between two shards was lost", ClusterLost.code)
    if isinstance(error, PluginError):
        return Failure("plugin_failed", reason_of(error))
    if isinstance(error, DeviceUnavailable):
        return Failure("device_unavailable", reason_of(error))
    if is_device_out_of_memory(error):
        return Failure("gpu_out_of_memory", f"The GPU ran out of memory. {error} The CPU trains the same model.")
    if type(error).__module__.startswith("cupy"):
        return Failure("device_unavailable", f"The GPU failed with {type(error).__name__}: {reason_of(error)}")
    if isinstance(error, MemoryError):
        if isinstance(error, NotEnoughMemory):  # The engine's own message says what to change.
            return Failure("out_of_memory", str(error))
        detail = f" ({error})" if str(error) else ""
        return Failure("out_of_memory", f"Training ran out of memory{detail}. {_MEMORY_ADVICE}")
    if is_disk_full(error):
        return Failure("disk_full", "There is no space left for the job's files. Free some, and submit it again.")
    if isinstance(error, OSError) and not isinstance(error, FileNotFoundError):
        return Crash(f"the job's files could not be read or written ({reason_of(error)})", "storage_unavailable")
    return Failure("internal_error", f"Training failed with {type(error).__name__}: {reason_of(error)}")


def reason_of(error: Exception) -> str:
    """An error's message without the paths and secrets that the system and libraries name, since clients read it."""
    if isinstance(error, OSError):
        return os.strerror(error.errno) if error.errno else "the storage failed"
    return Redactor(os.environ).clean(str(error))
