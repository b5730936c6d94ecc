"""An API or worker whose Postgres refuses or hangs, and an API whose disk is full."""

import asyncio
import errno
import itertools
import socket
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace
from unittest.mock import Mock

import httpx
import pytest
from sqlalchemy import delete, make_url, update
from sqlalchemy.exc import OperationalError

from app.core.context import Context
from app.core.errors import Unavailable
from app.core.schema import migrate
from app.core.settings import Settings
from app.core.storage import StorageError
from app.health import routes as health
from app.main import create_app
from app.models.cache import KnownReferences
from app.models.tables import Alias, ModelVersion
from app.schedules import scheduler
from app.schedules.tables import Run
from tests.support.deployment import ENDLESS, Api, Deployment, Json, churn_csv, expect
from tests.support.interruptions import has_ended, trainer_of
from tests.support.servers import FreshSettings, eventually

ROWS = {"rows": [{"age": 30, "plan": "basic", "zip": "011", "joined": "2024-01-01"}]}


class Line:
    """Carries connections to Postgres. It can hold every byte, as a frozen server does, or drop every connection."""

    def __init__(self, database_url: str) -> None:
        self._target = make_url(database_url)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=500)
        self.url = str(self._target.set(port=self._listener.getsockname()[1]))
        self._flowing, self._refusing = Event(), False
        self._flowing.set()
        Thread(target=self._accept, daemon=True).start()

    @contextmanager
    def hanging(self) -> Iterator[None]:
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    @contextmanager
    def refusing(self) -> Iterator[None]:
        self._refusing = True
        try:
            yield
        finally:
            self._refusing = False

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, near: socket.socket) -> None:
        with suppress(OSError), near, socket.create_connection(("127.0.0.1", self._target.port)) as far:
            Thread(target=self._carry, args=(far, near), daemon=True).start()
            self._carry(near, far)

    def _carry(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while (data := source.recv(1 << 16)) and self._flowing.wait() and not self._refusing:
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@pytest.fixture
def line(server_settings: FreshSettings) -> Iterator[Line]:
    line = Line(server_settings()["BOOSTYARD_DATABASE_URL"])
    yield line
    line.close()


def test_last_known_meaning_follows_the_database_and_lasts_the_stated_time(
    line: Line, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr("app.models.cache.time", SimpleNamespace(monotonic=lambda: clock.now))
    context = Context.open(Settings(data_dir=tmp_path, database_url=line.url, outage_seconds=100))
    migrate(context)
    with context.database.write() as session:
        for version in (1, 2, 3):
            fields = {"name": "churn", "version": version, "details": {}, "created_at": datetime.now(UTC)}
            session.add(ModelVersion(id=f"mdl_{version}", **fields))
        session.flush()
        session.add(Alias(name="churn", alias="live", model_id="mdl_1"))
    assert [context.shared(KnownReferences).resolve(name).id for name in ("churn@live", "churn@3")] == [
        "mdl_1",
        "mdl_3",
    ]

    clock.now = 1000
    with context.database.write() as session:  # as another process would
        session.execute(update(Alias).values(model_id="mdl_2"))
        session.execute(delete(ModelVersion).filter_by(id="mdl_3"))
    context.shared(KnownReferences).refresh()

    with line.refusing():
        clock.now = 1099
        context.shared(KnownReferences).refresh()
        assert context.shared(KnownReferences).resolve("churn@live").id == "mdl_2"
        for deleted_or_never_used in ("churn@3", "churn@1"):
            with pytest.raises(OperationalError):
                context.shared(KnownReferences).resolve(deleted_or_never_used)
        clock.now = 1100
        with pytest.raises(OperationalError):
            context.shared(KnownReferences).resolve("churn@live")
    assert context.shared(KnownReferences).resolve("churn@live").id == "mdl_2"
    context.database.engine.dispose()


def test_readiness_names_a_part_that_hangs(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    context, released = Context.open(Settings(data_dir=tmp_path)), Event()
    migrate(context)
    monkeypatch.setattr(context.storage, "check", released.wait)
    monkeypatch.setattr(health, "_PATIENCE_SECONDS", 0.2)
    with ExitStack() as cleanup:
        cleanup.callback(released.set)
        with pytest.raises(Unavailable, match=r"Not ready: .*storage"):
            health.check_ready(context)


@pytest.mark.parametrize("files_that_fit", [0, 1])
def test_upload_to_a_full_disk_is_a_507_and_leaves_nothing(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch, files_that_fit: int
) -> None:
    context = Context.open(Settings(data_dir=tmp_path))
    migrate(context)
    scratch, written = context.storage.scratch, itertools.count()

    @contextmanager
    def on_a_full_disk() -> Iterator[Path]:
        with scratch() as path:
            if next(written) >= files_that_fit:
                path.symlink_to("/dev/full")
            yield path

    async def upload() -> tuple[httpx.Response, httpx.Response]:
        transport = httpx.ASGITransport(create_app(context))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await client.post("/v1/datasets", content=churn_csv()), await client.get("/v1/datasets")

    monkeypatch.setattr(context.storage, "scratch", on_a_full_disk)
    refused, listed = asyncio.run(upload())
    assert "full" in expect(507, refused)["detail"]
    assert str(tmp_path) not in refused.text
    assert expect(200, listed)["items"] == []
    assert not [*context.storage.files("datasets"), *context.storage.files("scratch")]


def test_model_whose_file_is_missing_names_the_likely_cause(tmp_path: Path) -> None:
    context = Context.open(Settings(data_dir=tmp_path))
    migrate(context)
    with context.database.write() as session:
        session.add(ModelVersion(id="mdl_1", name="churn", version=1, details={}, created_at=datetime.now(UTC)))

    async def ask() -> httpx.Response:
        transport = httpx.ASGITransport(create_app(context))
        async with httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1") as client:
            return await client.post("/v1/models/churn/predict", json=ROWS)

    detail = expect(500, asyncio.run(ask()))["detail"]
    assert "BOOSTYARD_STORAGE_URL" in detail
    assert str(tmp_path) not in detail


def test_run_is_left_to_be_taken_over_twice_before_lost_storage_fails_it(
    tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    context = Context.open(Settings(data_dir=tmp_path))
    monkeypatch.setattr(scheduler, "start_run", Mock(side_effect=StorageError(errno.EIO, "The S3 storage failed.")))
    for takeovers in (0, 1):
        with pytest.raises(StorageError):
            scheduler._step(context, Run(takeovers=takeovers))
    assert scheduler._step(context, Run(takeovers=2)) == "The S3 storage failed."


@pytest.mark.slow
def test_predictions_outlast_a_database_that_refuses_or_hangs(line: Line, tmp_path: Path) -> None:
    with Deployment(tmp_path, {"BOOSTYARD_DATABASE_URL": line.url}) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        dataset = api.upload(churn_csv())
        first, second = (api.train(dataset, model_name="churn")["model_id"] for _ in range(2))
        for outage, version, model_id in [(line.refusing, 2, second), (line.hanging, 1, first)]:
            # The second time, the move is all that this process has seen of the alias's new model.
            expect(200, api.put("/v1/models/churn/aliases/live", json={"version": version}))
            if outage == line.refusing:
                expected = predict(api)["predictions"]
            with outage(), ThreadPoolExecutor(60) as clients:  # more than the API has threads
                others = [clients.submit(api.get, "/v1/jobs") for _ in range(50)]
                for reply in clients.map(predict, [api] * 20):
                    assert (reply["model_id"], reply["predictions"]) == (model_id, expected)
                for reply in [*(other.result() for other in others), api.post("/v1/models/churn@2/predict", json=ROWS)]:
                    expect(503, reply)
                    assert reply.headers["Retry-After"]
                assert "Not ready: database" in expect(503, api.get("/readyz"))["detail"]
            eventually(lambda: api.get("/readyz").is_success, "the API is ready again")
        report = expect(200, api.get("/v1/models/churn/monitor"))
        assert (report["rows"], report["lost_rows"]) == (41, 0)


@pytest.mark.slow
def test_worker_stops_cleanly_while_its_database_hangs(server_settings: FreshSettings, tmp_path: Path) -> None:
    settings = server_settings()
    with closing(Line(settings["BOOSTYARD_DATABASE_URL"])) as line, Deployment(tmp_path, settings) as deployment:
        assert deployment.run("migrate").returncode == 0
        api = deployment.listen("api")
        worker = deployment.add_worker(api, BOOSTYARD_DATABASE_URL=line.url)
        api.under_way(api.submit(api.upload(churn_csv()), params=ENDLESS))
        trainer = trainer_of(worker.pid)
        with line.hanging():
            worker.terminate()
            assert worker.wait(30) == 0
            assert has_ended(trainer)


def predict(api: Api) -> Json:
    return expect(200, api.post("/v1/models/churn@live/predict", json=ROWS))
