"""What `BOOSTYARD_SOURCES` may hold."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, TypeAdapter, ValidationError, model_validator

from app.names import Name
from gpu_core.api.tables import ReadOptions, SettableType


class _Source(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    column_types: dict[str, SettableType] = {}
    timeout_seconds: float = Field(default=600, gt=0, le=86_400)


class SqlSource(_Source):
    kind: Literal["sql"]
    url: SecretStr
    query: str


class FileSource(_Source):
    kind: Literal["file"]
    path: str = Field(pattern="^/")
    read_options: ReadOptions = ReadOptions()


class S3Source(_Source):
    kind: Literal["s3"]
    url: str = Field(pattern="^s3://")
    endpoint: str | None = Field(default=None, pattern="^https?://")
    region: str | None = None
    access_key_id: str | None = None
    secret_access_key: SecretStr | None = None
    session_token: SecretStr | None = None
    read_options: ReadOptions = ReadOptions()

    @model_validator(mode="after")
    def _whole_keys(self) -> Self:
        keys = (self.access_key_id, self.secret_access_key)
        if (any(keys) or self.session_token) and not all(keys):
            raise ValueError("a source with credentials of its own needs both access_key_id and secret_access_key")
        return self


Source = Annotated[SqlSource | FileSource | S3Source, Field(discriminator="kind")]


def parse_sources(text: str) -> dict[str, Source]:
    try:
        return TypeAdapter(dict[Name, Source]).validate_json(text)
    except ValidationError as error:
        # Without the values, which may hold a password.
        reasons = (": ".join([*map(str, item["loc"]), item["msg"]]) for item in error.errors())
        raise ValueError("; ".join(reasons)) from None
