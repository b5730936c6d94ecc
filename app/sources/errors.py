from app.core.errors import ServiceError


class SourceFailed(ServiceError):
    """A source gave no usable rows. Clients read the message, so it holds no path, query or secret."""

    status = 502


class UnknownSource(SourceFailed):
    """Also a failure, because a schedule's source may since have left the settings."""

    status = 404

    def __init__(self, name: str) -> None:
        super().__init__(f"The operator has configured no source {name!r}; GET /v1/sources lists them.")
