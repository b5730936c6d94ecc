"""A service in the test's own process, which does a step only when the test says so."""

import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import uvicorn
from sqlalchemy import update

from app.cleanup.retention import prune_versions
from app.core import schema
from app.core.context import Context
from app.core.removals import Removal
from app.core.settings import FileSource, Settings
from app.main import create_app
from app.schedules.scheduler import advance_runs
from app.schedules.tables import Run, Schedule
from tests.support.deployment import Api, Json, expect
from tests.support.servers import PATIENCE_SECONDS, FreshSettings
from tests.support.weeks import PARAMS, begin_run
from workers.job_store import JobStore
from workers.supervisor import Supervisor


@contextmanager
def routes_alone(context: Context) -> Iterator[Api]:
    """With no lifespan, the application starts none of its threads."""
    server = uvicorn.Server(uvicorn.Config(create_app(context), lifespan="off", log_config=None))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        pool.submit(server.run, [listener])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        try:
            with Api(base_url=address, timeout=PATIENCE_SECONDS, trust_env=False) as api:
                yield api
        finally:
            server.should_exit = True


def age_removals(context: Context) -> None:
    """As if the grace period of every file on record had passed."""
    with context.database.write() as session:
        session.execute(update(Removal).values(recorded_at=datetime(2020, 1, 1, tzinfo=UTC)))


@dataclass(frozen=True)
class Service:
    context: Context
    api: Api
    supervisor: Supervisor
    export: Path  # what the source `warehouse` reads

    def finish(self, run: str) -> Json:
        advance_runs(self.context, prune_versions)
        self.supervisor.run_queued_jobs()
        advance_runs(self.context, prune_versions)
        return expect(200, self.api.get(run))

    def run(self, schedule: str) -> Json:
        return self.finish(begin_run(self.api, schedule))

    def edit(self, table: type[Schedule | Run], path: str, **values: object) -> None:
        with self.context.database.write() as session:
            session.execute(update(table).filter_by(id=Path(path).name).values(values))

    def train_by_hand(self, name: str, **fields: object) -> Json:
        job = self.api.submit({"id": name}, id_column="customer", params=PARAMS, **fields)
        self.supervisor.run_queued_jobs()
        return expect(200, self.api.get(f"/v1/models/{self.api.job(job)['model_id']}"))

    def crown(self, model: Json) -> None:
        path = f"/v1/models/{model['name']}/aliases/champion"
        expect(200, self.api.put(path, json={"version": model["version"]}))


@contextmanager
def stepped_service(settings: FreshSettings, folder: Path) -> Iterator[Service]:
    export = folder / "export.csv"
    sources = {"warehouse": FileSource(kind="file", path=str(export))}
    database_url = settings().get("BOOSTYARD_DATABASE_URL")
    context = Context.open(Settings(data_dir=folder, database_url=database_url, sources=sources))
    schema.migrate(context)
    supervisor = Supervisor(context, JobStore(context, "cpu"), "cpu")
    with routes_alone(context) as api:
        yield Service(context, api, supervisor, export)
    supervisor.close()
    context.database.engine.dispose()
