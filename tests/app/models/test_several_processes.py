"""What one API process changes applies at once in another, however that one answers from memory."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from app.core import schema
from app.core.context import Context
from app.core.settings import Settings
from app.models import scoring_routes
from gpu_core import train
from tests.support.deployment import Api, Deployment, expect
from tests.support.servers import FreshSettings, eventually
from tests.support.stepped_service import routes_alone

ROWS = {"rows": [{"x": 1}]}
LIVE = "/v1/models/m@live/predict"


@pytest.fixture(scope="module")
def model_file(tmp_path_factory: pytest.TempPathFactory) -> bytes:
    path = tmp_path_factory.mktemp("model") / "model"
    train({"x": range(20), "y": [row / 2 for row in range(20)]}, "y", {"iterations": 3}).model.save(path)
    return path.read_bytes()


@pytest.fixture
def pair(settings: FreshSettings, tmp_path: Path) -> Iterator[list[Api]]:
    """Two APIs on one database. With no periodic threads, only a request can tell either what the other did."""
    own = Settings(data_dir=tmp_path, database_url=settings().get("BOOSTYARD_DATABASE_URL"))
    contexts = [Context.open(own), Context.open(own)]
    schema.migrate(contexts[0])
    with ExitStack() as running:
        for context in contexts:
            running.callback(context.database.engine.dispose)
        yield [running.enter_context(routes_alone(context)) for context in contexts]


def add_version(api: Api, model_file: bytes) -> str:
    return expect(201, api.post("/v1/models?name=m", content=model_file))["id"]


def point(api: Api, version: int) -> None:
    expect(200, api.put("/v1/models/m/aliases/live", json={"version": version}))


def model_of(api: Api, route: str = LIVE) -> str:
    return expect(200, api.post(route, json=ROWS))["model_id"]


def test_moves_versions_deletions_and_revocations_apply_at_once_elsewhere(
    pair: list[Api], model_file: bytes, monkeypatch: pytest.MonkeyPatch
) -> None:
    changing, asked = pair
    admin = expect(201, changing.post("/v1/keys", json={"role": "admin"}))
    changing.headers["Authorization"] = f"Bearer {admin['key']}"
    caller = expect(201, changing.post("/v1/keys", json={"role": "predict"}))
    asked.headers["Authorization"] = f"Bearer {caller['key']}"

    first = add_version(changing, model_file)
    point(changing, 1)
    routes = [LIVE, "/v1/models/m/predict", "/v1/models/m@1/predict", f"/v1/models/{first}/predict"]
    expected = [expect(200, asked.post(route, json=ROWS)) for route in routes]
    with monkeypatch.context() as patch, ThreadPoolExecutor(8) as clients:
        patch.delattr(scoring_routes, "run_in_threadpool")  # By now they are all answered from memory.
        assert list(clients.map(lambda route: expect(200, asked.post(route, json=ROWS)), routes * 5)) == expected * 5

    second = add_version(changing, model_file)
    assert [model_of(asked, route) for route in routes] == [first, second, first, first]
    for version, model_id in [(2, second), (1, first), (2, second)]:
        point(changing, version)
        assert model_of(asked) == model_id
    expect(204, changing.delete("/v1/models/m/aliases/live"))
    expect(204, changing.delete(f"/v1/models/{first}"))
    assert [asked.post(route, json=ROWS).status_code for route in routes] == [404, 200, 404, 404]
    expect(204, changing.delete(f"/v1/keys/{caller['id']}"))
    expect(401, asked.post(routes[1], json=ROWS))


@pytest.mark.slow
def test_one_setting_starts_processes_that_share_a_port_and_their_metrics(tmp_path: Path, model_file: bytes) -> None:
    with Deployment(tmp_path, {"BOOSTYARD_API_PROCESSES": "2"}) as deployment:
        assert deployment.run("migrate").returncode == 0
        api = deployment.listen("api")
        parent = psutil.Process(deployment.server.pid)

        def listening_child() -> psutil.Process | None:
            children = (child for child in parent.children() if child.status() != psutil.STATUS_ZOMBIE)
            return next((each for each in children if "LISTEN" in [one.status for one in each.net_connections()]), None)

        first = eventually(listening_child, "the second process listens")
        first.kill()
        child = eventually(lambda: None if first.is_running() else listening_child(), "it is started again")
        assert "--port" in deployment.run("api", f"--port={api.base_url.port}").stderr

        model_id = add_version(api, model_file)
        point(api, 1)
        with ExitStack() as connections:
            clients = [Api(base_url=api.base_url, trust_env=False, verify=False, timeout=None) for _ in range(30)]
            assert {model_of(connections.enter_context(client)) for client in clients} == {model_id}
            assert all(len(each.net_connections()) > 2 for each in (parent, child))
            counts = {re.search(r'_count{route="predict".*} (\S+)', each.get("/metrics").text)[1] for each in clients}
        assert counts == {"30.0"}
    assert not child.is_running()
