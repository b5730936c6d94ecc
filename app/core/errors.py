"""The errors that services raise.

Bad input is the engine's `InvalidInput`. `app.http.problems` turns every error into a reply.
"""

from typing import ClassVar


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
