"""The requests and replies of `/v1/keys`."""

from datetime import datetime

from pydantic import BaseModel, Field, field_validator

from app.core.actors import ActorName
from app.keys.tables import Role
from boostyard.pipeline.validation import RequestBody


class KeyCreate(RequestBody):
    role: Role = Field(description="Each role may do all that those before it may.")
    name: str | None = Field(None, min_length=1, max_length=100, description="Who or what the key is for.")

    @field_validator("name")
    @classmethod
    def _one_line(cls, name: str | None) -> str | None:
        if name and not name.isprintable():
            raise ValueError("a key's name is one line of printable text")
        return name


class KeyRead(BaseModel):
    id: str
    name: str | None
    role: Role
    created_at: datetime
    created_by: ActorName
    revoked_at: datetime | None
    seeded: bool = Field(description="Whether it came from BOOSTYARD_ADMIN_KEY.")
    is_own: bool = Field(description="Whether this request was made with it.")


class KeyCreated(KeyRead):
    key: str = Field(description="Send it as `Authorization: Bearer KEY`. No other reply holds it.")
    warnings: list[str]
