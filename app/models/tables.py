from typing import Any

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from app.versions import Versioned


class ModelVersion(Versioned):
    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("name", "version"),)

    job_id: Mapped[str]
    dataset_id: Mapped[str]
    details: Mapped[dict[str, Any]]  # a ModelDetails
