"""What a pull sends to its source, what it may do there, and what it holds meanwhile."""

import json
import socket
import sqlite3
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import date
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from math import inf
from pathlib import Path
from threading import Thread

import psycopg
import pyarrow as pa
import pytest

from app.core import schema
from app.core.context import Context
from app.core.settings import Settings, parse_sources
from app.sources.service import SourceFailed, pull
from boostyard.pipeline.datasets.stored import open_dataset
from tests.support.deployment import user_environment
from tests.support.servers import FreshSettings

Pull = Callable[..., pa.Table]

KEYS = {"access_key_id": "source-id", "secret_access_key": "source-secret"}
CSV = b"n\n" + b"1\n" * 16
LISTING = f"""<ListBucketResult><Contents><Key>weeks/1.csv</Key><Size>{len(CSV)}</Size>
<LastModified>2024-01-31T00:00:00.000Z</LastModified></Contents></ListBucketResult>""".encode()


@pytest.fixture
def pulled(tmp_path: Path) -> Pull:
    """Pulls the source that its keywords describe, and gives the stored rows."""

    def run(limit: int = 1 << 30, **source: object) -> pa.Table:
        sources = json.dumps({"shop": source})
        context = Context.open(Settings(data_dir=tmp_path / "data", sources=sources, max_decompressed_bytes=limit))
        schema.migrate(context)
        with open_dataset(context.storage, pull(context, "shop", "shop").id) as table:
            return table.slice(0, 1 << 20)

    return run


@pytest.fixture
def postgres(server_settings: FreshSettings) -> str:
    return server_settings()["BOOSTYARD_DATABASE_URL"]


class Bucket(ThreadingHTTPServer):
    """An S3 server with one object, which notes each request's line and headers."""

    def __init__(self, seconds_a_byte: float) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seconds_a_byte = seconds_a_byte
        self.requests: list[str] = []


class _Handler(BaseHTTPRequestHandler):
    server: Bucket

    def do_GET(self) -> None:
        self.server.requests.append(f"{self.path}\n{self.headers}")
        content, pause = (LISTING, 0.0) if "list-type" in self.path else (CSV, self.server.seconds_a_byte)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        for byte in content:
            time.sleep(pause)
            self.wfile.write(bytes([byte]))

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def bucket(seconds_a_byte: float = 0) -> Iterator[Bucket]:
    with Bucket(seconds_a_byte) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture
def services_bucket(monkeypatch: pytest.MonkeyPatch) -> Iterator[Bucket]:
    """The one that the `AWS_*` variables describe. With keys given, nothing asks a cloud's metadata service."""
    with bucket() as server:
        for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"):
            monkeypatch.setenv(name, f"services-{name}")
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        yield server


@pytest.mark.parametrize("token", [None, "source-token"])
def test_s3_source_with_its_own_endpoint_and_keys_takes_nothing_of_the_services(
    pulled: Pull, services_bucket: Bucket, token: str | None, monkeypatch: pytest.MonkeyPatch
) -> None:
    for name in ("AWS_ENDPOINT_URL_S3", "AWS_PROXY_URL"):
        monkeypatch.setenv(name, services_bucket.url)
    for name in ("AWS_SKIP_SIGNATURE", "AWS_REQUEST_PAYER", "AWS_VIRTUAL_HOSTED_STYLE_REQUEST"):
        monkeypatch.setenv(name, "true")
    monkeypatch.setenv("AWS_SERVER_SIDE_ENCRYPTION", "sse-c")
    monkeypatch.setenv("AWS_SSE_CUSTOMER_KEY_BASE64", "A" * 43 + "=")
    with bucket() as own:
        keys = KEYS | ({"session_token": token} if token else {})
        assert len(pulled(kind="s3", url="s3://lake/weeks/", endpoint=own.url, **keys)) == 16
    assert (len(own.requests), services_bucket.requests) == (2, [])
    for request in own.requests:
        assert request.startswith("/lake")
        assert "Credential=source-id/" in request
        assert ("x-amz-security-token: source-token" in request) if token else ("security-token" not in request)
        assert not any(word in request for word in ("services-", "encryption", "payer"))


@pytest.mark.parametrize("keys", [KEYS, {}], ids=["own keys", "no keys"])
def test_s3_source_at_the_services_endpoint_has_its_token_only_with_its_keys(
    pulled: Pull, services_bucket: Bucket, keys: dict[str, str]
) -> None:
    pulled(kind="s3", url="s3://lake/weeks", **keys)
    for secret in ("services-AWS_ACCESS_KEY_ID", "services-AWS_SESSION_TOKEN"):
        assert [secret in request for request in services_bucket.requests] == [not keys] * 2


@pytest.mark.parametrize("field", ["access_key_id", "secret_access_key", "session_token"])
def test_s3_source_with_a_part_of_its_keys_is_refused(field: str) -> None:
    with pytest.raises(ValueError, match="needs both"):
        parse_sources(json.dumps({"lake": {"kind": "s3", "url": "s3://lake", field: "given"}}))


@pytest.mark.slow
def test_s3_download_may_outlast_the_librarys_30_seconds(pulled: Pull) -> None:
    with bucket(seconds_a_byte=1) as slow:
        assert len(pulled(kind="s3", url="s3://lake/weeks", endpoint=slow.url, **KEYS)) == 16


def test_mistyped_sqlite_source_creates_no_file(pulled: Pull, tmp_path: Path) -> None:
    with pytest.raises(SourceFailed):
        pulled(kind="sql", url=f"sqlite:///{tmp_path}/mistyped.db", query="SELECT * FROM churn")
    assert not (tmp_path / "mistyped.db").exists()


@pytest.mark.parametrize("url", ["sqlite:///{}", "sqlite:///file:{}?uri=true&mode=rwc"])
def test_sqlite_source_is_read_only(pulled: Pull, tmp_path: Path, url: str) -> None:
    path = tmp_path / ("shop.db" if "uri" in url else "our #1 shop.db")
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode=WAL; CREATE TABLE churn AS SELECT 1 AS n")
    with pytest.raises(SourceFailed):
        pulled(kind="sql", url=url.format(path), query="DROP TABLE churn")
    assert pulled(kind="sql", url=url.format(path), query="SELECT * FROM churn").to_pydict() == {"n": [1]}


def test_postgres_source_is_read_only(pulled: Pull, postgres: str) -> None:
    with psycopg.connect(postgres, autocommit=True) as database:
        database.execute("CREATE SEQUENCE numbers")  # A rollback does not take a number back.
        with pytest.raises(SourceFailed):
            pulled(kind="sql", url=postgres, query="SELECT nextval('numbers')")
        assert database.execute("SELECT nextval('numbers')").fetchone() == (1,)


@pytest.mark.parametrize("given_in", ["nowhere", "url", "file"])
def test_postgres_source_gets_its_own_password_and_never_the_services(
    pulled: Pull, given_in: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    def ask_for_a_password() -> bytes:
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(b"R" + struct.pack("!ii", 8, 3))  # AuthenticationCleartextPassword
            return client.recv(4096)

    passwords = tmp_path / "pgpass"
    passwords.touch(0o600)
    passwords.write_text("*:*:*:*:its-own" if given_in == "file" else "")
    monkeypatch.setenv("PGPASSFILE", str(passwords))
    monkeypatch.setenv("PGPASSWORD", "the-services")
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        answer, user = pool.submit(ask_for_a_password), "reader:its-own" if given_in == "url" else "reader"
        url = f"postgresql://{user}@127.0.0.1:{listener.getsockname()[1]}/shop?sslmode=disable&gssencmode=disable"
        with pytest.raises(SourceFailed):
            pulled(kind="sql", url=url, query="SELECT 1")
    assert b"the-services" not in answer.result()
    assert (b"its-own" in answer.result()) == (given_in != "nowhere")


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("numeric", "1.5, NaN", [1.5, None]),
        ("numeric", "NaN, 9007199254740993", [None, "9007199254740993"]),  # An identifier keeps its digits.
        ("numeric", "1.14, Infinity, -Infinity, NaN", [1.14, inf, -inf, None]),
        ("float8", "1.5, Infinity, NaN", [1.5, inf, None]),
        ("date", "2024-01-31, infinity, -infinity", [date(2024, 1, 31), None, None]),
    ],
)
@pytest.mark.parametrize("copies", [1, 100], ids=["in one batch", "in several"])
def test_postgres_values_that_are_not_finite_are_read(
    pulled: Pull, postgres: str, kind: str, values: str, expected: list[object], copies: int
) -> None:
    query = f"""SELECT x FROM unnest('{{{values}}}'::{kind}[]) WITH ORDINALITY AS listed(x, place),
        generate_series(1, {copies}) ORDER BY place"""
    stored = pulled(kind="sql", url=postgres, query=query)["x"]
    stored = stored.cast(pa.date32()) if kind == "date" else stored
    assert stored.to_pylist() == [value for value in expected for _ in range(copies)]


def test_postgres_times_that_are_infinite_are_missing(pulled: Pull, postgres: str) -> None:
    query = "SELECT x::timestamp AS plain, x::timestamptz AS zoned FROM unnest('{2024-01-31, infinity}'::text[]) x"
    assert [column.null_count for column in pulled(kind="sql", url=postgres, query=query).columns] == [1, 1]


def counting(columns: str, rows: int) -> str:
    return f"WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < {rows}) SELECT {columns} FROM c"


def test_column_takes_the_type_that_holds_all_its_batches(pulled: Pull) -> None:
    query = counting("CASE WHEN n = 30000 THEN 0.5 WHEN n > 100 THEN n END AS x", 30_000)
    stored = pulled(kind="sql", url="sqlite://", query=query)["x"].to_pylist()
    assert stored == [*[None] * 100, *range(101, 30_000), 0.5]
    with pytest.raises(SourceFailed, match="Field x has incompatible types"):
        pulled(kind="sql", url="sqlite://", query=counting("CASE WHEN n > 100 THEN 'word' ELSE n END AS x", 200))


def test_endless_query_stops_at_the_size_limit_and_leaves_no_file(pulled: Pull, tmp_path: Path) -> None:
    with pytest.raises(SourceFailed, match="Unpacked"):
        pulled(limit=100_000, kind="sql", url="sqlite://", query=counting("n", 1 << 60), timeout_seconds=10)
    assert not list(tmp_path.glob("data/files/scratch/*"))


PEAK_OF_A_PULL = """
from app.core import schema
from app.core.context import Context
from app.core.settings import Settings
from app.sources.service import pull

context = Context.open(Settings())
schema.migrate(context)
pull(context, "shop", "shop")
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="The peak is read from /proc.")
def test_memory_of_a_pull_does_not_grow_with_its_rows(postgres: str, tmp_path: Path) -> None:
    def peak_bytes(rows: int) -> int:
        query = f"SELECT n, repeat('x', 1000) AS note FROM generate_series(1, {rows}) n"
        sources = json.dumps({"shop": {"kind": "sql", "url": postgres, "query": query}})
        variables = user_environment() | {"BOOSTYARD_SOURCES": sources}
        return 1024 * int(subprocess.check_output([sys.executable, "-c", PEAK_OF_A_PULL], env=variables, cwd=tmp_path))

    assert peak_bytes(900_000) - peak_bytes(300_000) < 600_000 * 1000 / 3
