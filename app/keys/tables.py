"""The rows of API keys."""

import hashlib
from datetime import datetime
from typing import Literal

from sqlalchemy import CheckConstraint, String
from sqlalchemy.orm import Mapped, mapped_column

from app.core.audit import Attributed
from app.core.database import Resource

Role = Literal["predict", "read", "write", "admin"]  # Each may do all that those before it may.


class Key(Resource, Attributed):
    """An API key, stored as its digest.

    A revoked key keeps its row: a service that has ever had a key never goes back to needing none.
    """

    __tablename__ = "api_keys"
    __table_args__ = (CheckConstraint("role IN ('predict', 'read', 'write', 'admin')", name="role"),)

    name: Mapped[str | None]
    role: Mapped[Role] = mapped_column(String)
    digest: Mapped[str] = mapped_column(unique=True)
    seeded: Mapped[bool] = mapped_column(default=False)  # It came from BOOSTYARD_ADMIN_KEY.
    revoked_at: Mapped[datetime | None]


def digest_of(secret: str) -> str:
    """Hash a key. A fast hash is enough, since a key is random and too long to guess."""
    return hashlib.sha256(secret.encode()).hexdigest()
