from datetime import datetime

from pydantic import BaseModel, Field

from app.devices import Device


class WorkerRead(BaseModel):
    id: str
    hostname: str
    pid: int
    device: Device = Field(description="A GPU worker also takes jobs that ask for the CPU.")
    memory_bytes: int = Field(description="The memory of its machine, or its container's limit.")
    created_at: datetime
    seen_at: datetime
    job_id: str | None = Field(description="The job it is training; null while it is idle.")
