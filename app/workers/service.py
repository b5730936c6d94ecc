from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.context import Context
from app.database import now
from app.devices import Device
from app.jobs.tables import Job
from app.paging import Page, PageRequest, newest_first
from app.workers.schemas import WorkerRead
from app.workers.tables import Worker


def count_live(session: Session, device: Device) -> int:
    live = select(func.count()).where(Worker.device == device, Worker.lease_expires_at > now(session))
    return session.scalars(live).one()


def list_live(context: Context, page: PageRequest) -> Page[WorkerRead]:
    with context.database.read() as session:
        workers, cursor = newest_first(session, Worker, page, Worker.lease_expires_at > now(session))
        running = {
            row.worker_id: row.id for row in session.execute(select(Job.worker_id, Job.id).filter_by(status="running"))
        }
    return Page(items=[WorkerRead(**vars(worker), job_id=running.get(worker.id)) for worker in workers], next=cursor)
