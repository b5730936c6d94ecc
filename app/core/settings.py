"""What an operator can set, as `BOOSTYARD_*` environment variables. With none, everything lives in one folder."""

import re
import sys
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    TypeAdapter,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import URL, make_url

from app.core.limits import Limits
from boostyard.pipeline.names import Name
from gpu_core.api.tables import ReadOptions, SettableType


class _Source(BaseModel):
    """An entry of `BOOSTYARD_SOURCES`."""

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


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="BOOSTYARD_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("boostyard-data")
    database_url: str | None = Field(default=None, pattern=r"^(postgresql(\+psycopg)?|sqlite)://")
    broker_url: str | None = Field(default=None, pattern=r"^rediss?://")
    storage_url: str | None = Field(default=None, pattern=r"^((file://)?/|s3://[\w.-]+(/|$))")
    dask_scheduler: str | None = Field(default=None, pattern=r"^(tcp|tls)://([\w.-]+|\[[\da-fA-F:]+\]):\d+$")
    admin_key: SecretStr | None = None
    lease_seconds: float = Field(default=30, ge=1)
    outage_seconds: float = Field(default=900, ge=0)
    orphan_seconds: float = Field(default=86_400, ge=3600)
    model_cache_size: int = Field(default=16, ge=1)
    api_processes: int = Field(default=1, ge=1, le=256)
    sources: Annotated[dict[str, Source], NoDecode] = {}
    webhook_hosts: Annotated[frozenset[str], NoDecode] = frozenset()
    webhook_timeout_seconds: float = Field(default=10, gt=0, le=60)
    webhook_retry_seconds: float = Field(default=5, gt=0, le=3600)

    @field_validator("admin_key")
    @classmethod
    def _fit_for_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not re.fullmatch(r"[!-~]{16,}", key.get_secret_value()):
            raise ValueError("give 16 or more ASCII characters with no spaces, as `openssl rand -hex 24` makes")
        return key

    @field_validator("api_processes")
    @classmethod
    def _can_share_a_port(cls, count: int) -> int:
        if count > 1 and sys.platform != "linux":
            raise ValueError("only Linux shares a port's connections; run several `boostyard api` behind a proxy")
        return count

    @field_validator("sources", mode="before")
    @classmethod
    def _from_json(cls, sources: object) -> object:
        return parse_sources(sources) if isinstance(sources, str) else sources

    @field_validator("webhook_hosts", mode="before")
    @classmethod
    def _from_list(cls, hosts: object) -> object:
        return hosts.lower().replace(",", " ").split() if isinstance(hosts, str) else hosts

    @field_validator("webhook_hosts")
    @classmethod
    def _only_hosts(cls, hosts: frozenset[str]) -> frozenset[str]:
        if any(sign in host for host in hosts for sign in "/*@"):
            raise ValueError("give each as `host` or `host:port`, with no scheme, path or wildcard")
        return hosts

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @property
    def database(self) -> URL:
        if self.database_url:
            return make_url(self.database_url)
        return URL.create("sqlite", database=str(self.data_dir / "boostyard.db"))

    @property
    def storage(self) -> str:
        return self.storage_url or (self.data_dir / "files").as_uri()

    @property
    def heartbeat_seconds(self) -> float:
        """How often a lease is renewed. Several heartbeats fit in one, so that a late one costs nothing."""
        return self.lease_seconds / 6
