"""The route that lists the live workers."""

from datetime import datetime

from fastapi import APIRouter
from pydantic import BaseModel, Field
from sqlalchemy import select

from app.core.database import now
from app.core.paging import Page, newest_first
from app.http.dependencies import AppContext, Paging
from app.jobs.tables import Job, Worker
from boostyard.pipeline.devices import Device

router = APIRouter(prefix="/workers", tags=["workers"])


class WorkerRead(BaseModel):
    id: str
    hostname: str
    pid: int
    device: Device = Field(description="A GPU worker also takes jobs that ask for the CPU.")
    gpu_problem: str | None = Field(description="Why it cannot use its machine's GPU, and the remedy; otherwise null.")
    memory_bytes: int = Field(description="The memory of its machine, or its container's limit.")
    created_at: datetime
    seen_at: datetime
    job_id: str | None = Field(description="The job it is training; null while it is idle.")


@router.get("")
def list_workers(context: AppContext, page: Paging) -> Page[WorkerRead]:
    """The workers that are alive, and what each is training."""
    with context.database.read() as session:
        workers, cursor = newest_first(session, Worker, page, Worker.lease_expires_at > now(session))
        running = dict(session.execute(select(Job.worker_id, Job.id).filter_by(status="running")).all())
    return Page(items=[WorkerRead(**vars(worker), job_id=running.get(worker.id)) for worker in workers], next=cursor)
