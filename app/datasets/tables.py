from typing import Any

from sqlalchemy import BigInteger, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.idempotency import Idempotent
from app.versions import Versioned


class Dataset(Versioned, Idempotent):
    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("name", "version"),)

    rows: Mapped[int] = mapped_column(BigInteger)
    columns: Mapped[list[Any]]
    warnings: Mapped[list[Any]]
    digest: Mapped[str]  # Of the typed table, so the same rows have the same one.
