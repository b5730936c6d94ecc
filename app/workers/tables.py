from datetime import datetime

from sqlalchemy import BigInteger, String
from sqlalchemy.orm import Mapped, mapped_column

from app.database import Resource
from app.devices import Device


class Worker(Resource):
    """One worker process, which trains one job at a time. It counts as alive until its lease runs out."""

    __tablename__ = "workers"

    hostname: Mapped[str]
    pid: Mapped[int]
    device: Mapped[Device] = mapped_column(String)
    memory_bytes: Mapped[int] = mapped_column(BigInteger)  # The host's, or its container's limit.
    seen_at: Mapped[datetime]
    lease_expires_at: Mapped[datetime]
