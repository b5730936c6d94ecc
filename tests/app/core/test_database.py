"""The schema, and the rules that keep two workers from training or finishing one job."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import func, select, update

from app.core import schema
from app.core.context import Context
from app.core.database import Base, now
from app.core.settings import Settings
from app.jobs.lifecycle import expire_leases
from app.jobs.tables import Job, JobMetric
from app.main import create_app
from app.models.tables import ModelVersion
from boostyard.pipeline.devices import Device
from boostyard.pipeline.names import new_id
from boostyard.pipeline.training.messages import Failure, Success
from gpu_core.boosting.history import IterationRecord
from tests.support.servers import FreshSettings
from workers.job_store import JobStore

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def context(settings: FreshSettings, tmp_path: Path) -> Iterator[Context]:
    urls = settings()
    database_url, broker_url = urls.get("BOOSTYARD_DATABASE_URL"), urls.get("BOOSTYARD_BROKER_URL")
    folder = tmp_path / "a folder?%20"
    context = Context.open(Settings(data_dir=folder, database_url=database_url, broker_url=broker_url))
    assert not schema.is_migrated(context)
    schema.migrate(context)
    yield context
    context.database.engine.dispose()


def add_job(context: Context, required_device: Device | None = None) -> str:
    job = Job(id=new_id("job"), created_at=LONG_AGO, woken_at=LONG_AGO, required_device=required_device)
    job.request, job.resolved_params, job.warnings, job.dataset_id, job.model_name = {}, {}, [], "ds_0", "model"
    with context.database.write() as session:
        session.add(job)
    return job.id


def claim_all(store: JobStore) -> list[str]:
    return [job.id for job in iter(store.claim, None)]


def test_migrations_make_exactly_the_declared_tables(context: Context) -> None:
    create_app(context)  # Its routes import every table.
    schema.migrate(context)
    assert schema.is_migrated(context)
    with context.database.read() as session:
        assert compare_metadata(MigrationContext.configure(session.connection()), Base.metadata) == []


def test_racing_workers_claim_each_job_once(context: Context) -> None:
    queued = [add_job(context) for _ in range(60)]
    with ThreadPoolExecutor(4) as pool:
        claims = pool.map(claim_all, [JobStore(context, "cpu") for _ in range(4)])
    assert sorted(job_id for claimed in claims for job_id in claimed) == queued


def test_cpu_worker_claims_oldest_first_and_leaves_gpu_jobs(context: Context) -> None:
    gpu, cpu, anywhere = add_job(context, "gpu"), add_job(context, "cpu"), add_job(context)
    assert claim_all(JobStore(context, "cpu")) == [cpu, anywhere]
    assert claim_all(JobStore(context, "gpu")) == [gpu]


def test_worker_that_lost_its_lease_can_write_nothing(context: Context) -> None:
    add_job(context)
    frozen, successor = JobStore(context, "cpu"), JobStore(context, "cpu")
    records = [IterationRecord(0, 0.1, 0.9, {"RMSE": 1.0}, {})]
    stale = frozen.claim()
    assert stale
    assert frozen.report(stale, records)
    with context.database.write() as session:
        session.execute(update(Job).values(lease_expires_at=LONG_AGO))
        expire_leases(session, now(session))
    assert successor.claim()

    assert not frozen.report(stale, records)
    assert not frozen.succeed(stale, records, Success({}, "cpu", None, "iterations", (), None))
    frozen.fail(stale, records, Failure("internal_error", "Too late."))
    frozen.requeue(stale)
    with context.database.read() as session:
        assert tuple(session.execute(select(Job.status, Job.attempt)).one()) == ("running", 2)
        assert [session.scalar(select(func.count()).select_from(table)) for table in (JobMetric, ModelVersion)] == [
            0,
            0,
        ]
