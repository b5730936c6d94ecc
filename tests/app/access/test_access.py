"""Who may do what: with keys, with none, and while the database is down."""

import asyncio
import re
import socket
import time

import httpx
import psycopg
import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from app.access import keyring as keyring_module
from app.access.keyring import Keyring
from app.core import schema
from app.core.context import Context
from app.core.errors import Unavailable
from app.core.settings import Settings
from app.keys import service
from app.keys.schemas import KeyCreate
from app.keys.tables import Key
from app.main import create_app
from boostyard import BoostyardError, Client, launcher
from tests.support.deployment import ENDLESS, Deployment, churn_csv, expect
from tests.support.servers import eventually

ADMIN = 'an-admin-key;"of=the-operator'
ROLES = ("predict", "read", "write", "admin")

OPEN = {"/healthz", "/readyz", "/docs", "/openapi.json", "/sign-in", "/static/plotly.js"}
OPEN_FOLDERS = {"/static", "/static-offline-docs"}
PREDICT = {"POST /v1/models/{}/predict", "POST /v1/models/{}/explain", "GET /v1/models/{}"}
READ = {"POST /v1/models/{}/evaluate", "POST /v1/models/{}/preview", "POST /sign-in", "DELETE /sign-in"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def new_key(api, role):
    return expect(201, api.post("/v1/keys", json={"role": role}))


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("guarded"), {"BOOSTYARD_ADMIN_KEY": ADMIN}) as deployment:
        yield deployment


@pytest.fixture(scope="module")
def admin(deployment):
    api = deployment.listen("serve", "--device=cpu")
    api.headers.update(bearer(ADMIN))
    return api


@pytest.fixture(scope="module")
def keys(admin):
    return {role: new_key(admin, role)["key"] for role in ROLES}


@pytest.fixture
def stranger(admin):
    with httpx.Client(base_url=admin.base_url, trust_env=False, timeout=admin.timeout) as client:
        yield client


@pytest.fixture
def context(tmp_path):
    context = Context.open(Settings(data_dir=tmp_path))
    schema.migrate(context)
    return context


def least_role(method, path):
    if path.startswith("/v1/keys"):
        return "admin"
    if f"{method} {path}" in PREDICT:
        return "predict"
    if "/v1/webhooks" in path or path.endswith("/monitor/rows"):
        return "write"
    return "read" if f"{method} {path}" in READ or method == "GET" else "write"


def test_every_route_is_guarded_by_its_role(stranger, keys, context):
    routes = [(route.path, route.methods) for route in iter_route_contexts(create_app(context).routes)]
    assert {path for path, methods in routes if not methods} == OPEN_FOLDERS
    walked = {(method, re.sub("{.*?}", "{}", path)) for path, methods in routes for method in methods or ()}
    assert {("DELETE", "/v1/keys/{}"), ("GET", "/metrics"), ("GET", "/jobs/{}")} < walked
    for method, path in sorted(walked):
        verb, address = method.replace("HEAD", "GET"), path.replace("{}", "absent")
        if verb == "GET" and path in OPEN:
            assert stranger.request(method, address).status_code == 200, path
            continue
        for headers in ({}, bearer("byk_wrong")):
            refused = stranger.request(method, address, headers=headers)
            assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer"), (method, path)
        needed = ROLES.index(least_role(verb, path))
        for role in ROLES[: needed + 1]:
            status = stranger.request(method, address, headers=bearer(keys[role])).status_code
            assert status == 403 if role != ROLES[needed] else status not in (401, 403, 500), (method, path, role)
        stranger.cookies.clear()


@pytest.mark.parametrize("path", ["/v1/keys%0A", "/v1/%6Beys", "/v1/keys/"])
def test_another_spelling_of_a_path_needs_the_same_role(stranger, keys, path):
    assert "`admin`" in expect(403, stranger.get(path, headers=bearer(keys["write"])))["detail"]


def test_openapi_names_each_routes_role(stranger):
    paths = stranger.get("/openapi.json").json()["paths"]
    assert paths["/v1/jobs"]["post"]["security"] == [{"key": ["write"]}]
    assert {"401", "403"} <= paths["/v1/jobs"]["post"]["responses"].keys()
    assert "security" not in paths["/healthz"]["get"]


def test_key_is_shown_once_stored_hashed_and_refused_once_revoked(admin, stranger, deployment):
    made = new_key(admin, "read")
    expect(200, stranger.get("/v1/jobs", headers=bearer(made["key"])))
    assert made["key"] not in admin.get("/v1/keys").text + admin.get(f"/v1/keys/{made['id']}").text
    assert made["key"] not in str(expect(404, admin.delete(f"/v1/keys/{made['key']}")))
    stored = b"".join(file.read_bytes() for file in deployment.folder.glob("*/boostyard.db*"))
    assert made["id"].encode() in stored
    assert made["key"].encode() not in stored
    assert ADMIN.encode() not in stored
    expect(204, admin.delete(f"/v1/keys/{made['id']}"))
    assert "revoked" in expect(401, stranger.get("/v1/jobs", headers=bearer(made["key"])))["detail"]
    assert expect(200, admin.get(f"/v1/keys/{made['id']}"))["revoked_at"]


def test_list_marks_the_callers_key_and_the_seeded_one(admin, stranger):
    made = new_key(admin, "admin")
    keys = expect(200, stranger.get("/v1/keys", headers=bearer(made["key"])))["items"]
    assert [key["id"] for key in keys if key["is_own"]] == [made["id"]]
    assert [key["name"] for key in keys if key["seeded"]] == ["BOOSTYARD_ADMIN_KEY"]


@pytest.mark.parametrize("body", [{}, {"role": "root"}, {"role": "read", "name": "a\0b"}])
def test_key_needs_a_known_role_and_a_printable_name(admin, body):
    expect(422, admin.post("/v1/keys", json=body))


def test_key_from_another_process_works_at_once_and_is_soon_refused_when_revoked_there(stranger, deployment):
    context = Context.open(Settings(data_dir=deployment.folder / "boostyard-data"))
    made = service.create(context.database, KeyCreate(role="read"))
    expect(200, stranger.get("/v1/jobs", headers=bearer(made.key)))
    service.revoke(context.database, context.storage, made.id)
    eventually(lambda: stranger.get("/v1/jobs", headers=bearer(made.key)).status_code == 401, "the key is refused")


def test_cookie_serves_the_dashboards_own_pages_alone(stranger, admin):
    visit = stranger.get("/jobs?status=failed", headers={"Accept": "text/html"})
    assert (visit.status_code, visit.headers["location"]) == (303, "/sign-in?next=%2Fjobs%3Fstatus%3Dfailed")
    cookie = stranger.post("/sign-in", headers=bearer(ADMIN) | {"Origin": "https://a.test"}).headers["set-cookie"]
    assert {"HttpOnly", "SameSite=lax", "Secure"} <= set(cookie.split("; "))
    expect(204, stranger.post("/sign-in", headers=bearer(ADMIN)))
    expect(422, stranger.post("/v1/jobs", headers={"Origin": str(admin.base_url).rstrip("/")}))
    expect(422, stranger.post("/v1/jobs", headers={"Origin": "https://proxy.test", "Sec-Fetch-Site": "same-origin"}))
    for origin in ("https://elsewhere.test", "http://127.0.0.1:1", "null"):
        expect(403, stranger.post("/v1/jobs", headers={"Origin": origin}))
    expect(204, stranger.delete("/sign-in"))
    expect(401, stranger.get("/v1/jobs"))
    expect(200, admin.get("/v1/jobs", headers={"Host": "boostyard.test", "Origin": "https://elsewhere.test"}))


def test_predict_key_scores_its_own_rows_but_no_stored_dataset(admin, keys, monkeypatch):
    dataset = admin.upload(churn_csv(), name="churn")
    admin.train(dataset)
    monkeypatch.setenv("BOOSTYARD_API_KEY", keys["predict"])
    with Client(str(admin.base_url)) as client:
        row = {"age": 30, "plan": "basic", "zip": "011", "joined": "2024-01-01"}
        assert client.model("churn").predict([row])[0] in ("yes", "no")
        with pytest.raises(BoostyardError, match="`read` role"):
            list(client.datasets())
    for verb in ("predict", "explain"):
        request = {"url": f"/v1/models/churn/{verb}?keep=zip", "json": {"dataset": "churn"}}
        expect(403, admin.post(**request, headers=bearer(keys["predict"])))
        expect(200, admin.post(**request, headers=bearer(keys["read"])))


def test_revoking_a_key_ends_its_event_stream(admin):
    job, made = admin.submit(admin.upload(churn_csv()), params=ENDLESS), new_key(admin, "read")
    with admin.stream("GET", f"/v1/jobs/{job['id']}/events", headers=bearer(made["key"])) as stream:
        lines = stream.iter_lines()
        assert next(lines) == "event: status"
        expect(204, admin.delete(f"/v1/keys/{made['id']}"))
        list(lines)
    assert admin.job(job)["status"] in ("queued", "running")
    expect(202, admin.post(f"/v1/jobs/{job['id']}/cancel"))


def test_client_manages_keys_and_never_prints_one(admin):
    url = str(admin.base_url)
    with Client(url, api_key=f"{ADMIN}\n") as client:
        made = client.create_key("read", "reports")
        assert made.key not in repr(made)
        client.revoke_key(made.id)
        newest = next(client.keys())
        assert (newest.name, newest.key, bool(newest.revoked_at)) == ("reports", None, True)
    with pytest.raises(BoostyardError, match=r"^The API key holds characters that no key has\. Copy it again\.$"):
        Client(url, api_key="two\nlines")


def test_service_with_no_keys_serves_this_machine_until_the_first_and_never_reopens(tmp_path, context):
    with Deployment(tmp_path, {"BOOSTYARD_DATA_DIR": str(tmp_path)}) as deployment:
        api = deployment.listen("api")
        port = api.base_url.port
        for host in (f"localhost:{port}", f"[::1]:{port}", "127.0.0.1"):
            expect(200, api.get("/v1/jobs", headers={"Host": host, "Origin": f"http://{host}"}))
        for path in ("/v1/jobs", "/", "/docs"):
            for host in ("elsewhere.test", f"localhost.elsewhere.test:{port}", "127.0.0.1.elsewhere.test"):
                assert "Host" in expect(403, api.get(path, headers={"Host": host}))["detail"]
        for origin in ("https://elsewhere.test", "http://127.0.0.1:1", "null"):
            assert "Origin" in expect(403, api.post("/v1/keys", headers={"Origin": origin}))["detail"]
        first = new_key(api, "admin")
        assert "first key" in first["warnings"][0]
        expect(401, api.get("/v1/jobs"))
        expect(204, api.delete(f"/v1/keys/{first['id']}", headers=bearer(first["key"])))
        expect(401, api.get("/v1/jobs"))


def test_service_faces_the_network_only_with_a_key(context, monkeypatch):
    served = []
    monkeypatch.setattr(launcher, "open_migrated", lambda folder: context)
    monkeypatch.setattr(launcher, "_run_api", lambda *arguments: served.append(arguments))
    with socket.socket() as unbound:  # Its address reads as 0.0.0.0, though it listens nowhere.
        monkeypatch.setattr(launcher, "_listen", lambda host, port: unbound)
        with pytest.raises(SystemExit, match="BOOSTYARD_ADMIN_KEY"):
            launcher.api(None, "0.0.0.0", 8000)
        service.create(context.database, KeyCreate(role="read"))
        launcher.api(None, "0.0.0.0", 8000)
    assert len(served) == 1


def test_short_admin_key_is_refused_without_being_printed(monkeypatch):
    monkeypatch.setenv("BOOSTYARD_ADMIN_KEY", "hunter2")
    with pytest.raises(SystemExit, match="BOOSTYARD_ADMIN_KEY") as refusal, launcher.explained():
        Settings()
    assert "hunter2" not in str(refusal.value)


def test_new_admin_key_replaces_the_seeded_one_which_never_comes_back(context):
    made = service.create(context.database, KeyCreate(role="admin"))
    for secret in ("first", "first", "second", "first"):
        service.seed(context.database, secret)
    keyring = Keyring(context)
    keyring.refresh()
    assert [keyring.last_known_role(each) for each in ("first", "second", made.key)] == [None, "admin", "admin"]
    with context.database.read() as session:
        assert len(session.scalars(select(Key)).all()) == 3


def test_known_keys_outlast_postgres_for_the_stated_time(server_settings, tmp_path, monkeypatch):
    url = server_settings()["BOOSTYARD_DATABASE_URL"]
    context = Context.open(Settings(data_dir=tmp_path, database_url=url, outage_seconds=3600))
    schema.migrate(context)
    secret = service.create(context.database, KeyCreate(role="predict")).key
    keyring = Keyring(context)
    keyring.refresh()
    server, _, name = url.rpartition("/")
    with psycopg.connect(f"{server}/postgres", autocommit=True) as connection, asyncio.Runner() as loop:
        connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        connection.execute("SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE datname = %s", [name])
        keyring.refresh()
        assert loop.run(keyring.role_of(secret)) == "predict"
        with pytest.raises(Unavailable):  # It may be a new one, so it is not called wrong.
            loop.run(keyring.role_of("unknown"))
        monkeypatch.setattr(keyring_module, "monotonic", lambda: time.monotonic() + 3601)
        with pytest.raises(Unavailable):
            loop.run(keyring.role_of(secret))
        connection.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        keyring.refresh()
        assert loop.run(keyring.role_of(secret)) == "predict"
