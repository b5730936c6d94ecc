"""The rows of dataset versions, and of the folders that versions share."""

from typing import Any

from sqlalchemy import BigInteger, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from app.core.database import Base
from app.core.idempotency import Idempotent
from app.core.versions import Versioned
from gpu_core.api.tables import SettableType, Spellings


class Dataset(Versioned, Idempotent):
    __tablename__ = "datasets"
    __table_args__ = (UniqueConstraint("name", "version"),)

    rows: Mapped[int] = mapped_column(BigInteger)
    columns: Mapped[list[Any]]
    warnings: Mapped[list[Any]]
    digest: Mapped[str]  # Of the typed table, so the same rows have the same one.
    format: Mapped[str | None]  # Of the upload, if that one file holds all the rows.
    read_options: Mapped[dict[str, Any]] = mapped_column(default=dict, server_default="{}")

    @property
    def types(self) -> dict[str, SettableType]:
        """Each column's type. A column that had no values has none yet."""
        return {column["name"]: column["type"] for column in self.columns if column["missing"] < self.rows}

    @property
    def vector_lengths(self) -> dict[str, int]:
        return {column["name"]: column["vector_length"] for column in self.columns if column.get("vector_length")}

    @property
    def spellings(self) -> Spellings:
        def settled(key: str) -> dict[str, Any]:
            return {column["name"]: column[key] for column in self.columns if column.get(key)}

        return Spellings(
            decimal_marks=settled("decimal_mark"),
            date_orders=settled("date_order"),
            first_years=settled("first_year"),
            missing_values=self.read_options.get("missing_values", []),
            yes_no_columns=list(settled("is_yes_no")),
        )


class BorrowedFolder(Base):
    """A version's folder whose rows later versions read too. It is kept while any version in its range is left.

    A version builds only on the latest one, so the versions that read a folder follow each other with no gap.
    """

    __tablename__ = "borrowed_folders"

    id: Mapped[str] = mapped_column(primary_key=True)  # Of the version that wrote it, which may have been deleted.
    name: Mapped[str] = mapped_column(index=True)
    first_version: Mapped[int]
    last_version: Mapped[int]
