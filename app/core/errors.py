"""The errors that services raise, and the codes with which a job can fail.

Bad input is the engine's `InvalidInput`. `app.http.problems` turns every error into a reply.
"""

from typing import ClassVar, Literal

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


class ServiceError(Exception):
    status: ClassVar[int]


class NotFound(ServiceError):
    status = 404


class NotAcceptable(ServiceError):
    status = 406


class Conflict(ServiceError):
    status = 409


class TooMany(ServiceError):
    status = 429


class Unavailable(ServiceError):
    status = 503
