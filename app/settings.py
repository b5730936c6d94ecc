"""What an operator can set, as `BOOSTYARD_*` environment variables. With none, everything lives in one folder."""

from pathlib import Path

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import URL, make_url


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="BOOSTYARD_", env_ignore_empty=True, frozen=True)

    data_dir: Path = Path("boostyard-data")
    database_url: str | None = Field(default=None, pattern=r"^(postgresql(\+psycopg)?|sqlite)://")
    broker_url: str | None = Field(default=None, pattern=r"^rediss?://")
    storage_url: str | None = Field(default=None, pattern=r"^(file://)?/")
    lease_seconds: float = Field(default=30, ge=1)
    model_cache_size: int = Field(default=16, ge=1)

    @field_validator("data_dir")
    @classmethod
    def _absolute(cls, folder: Path) -> Path:
        return folder.expanduser().absolute()

    @property
    def database(self) -> URL:
        return make_url(self.database_url) if self.database_url else self._sqlite("boostyard.db")

    @property
    def embedded_broker(self) -> URL | None:
        """The queue's own SQLite file, unless Redis is set."""
        return None if self.broker_url else self._sqlite("queue.db")

    @property
    def storage(self) -> str:
        return self.storage_url or (self.data_dir / "files").as_uri()

    @property
    def heartbeat_seconds(self) -> float:
        """Several heartbeats fit in a lease, so that one late beat costs nothing."""
        return self.lease_seconds / 6

    def _sqlite(self, name: str) -> URL:
        return URL.create("sqlite", database=str(self.data_dir / name))
