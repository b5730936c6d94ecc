"""Sources, pulled by a running API from folders, databases and an S3 server that the tests own."""

import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import httpx
import pytest
from moto.server import ThreadedMotoServer
from obstore.store import S3Store

from tests.app.datasets.test_datasets import parquet, rows, types
from tests.support.deployment import Api, Deployment, Json, expect, new_name
from tests.support.servers import PATIENCE_SECONDS, FreshSettings, eventually

SECRET = "dummy-secret"
ENDLESS_QUERY = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT max(n) FROM c"
SLEEPERS = "SELECT count(*) AS n FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return tmp_path_factory.mktemp("hidden")


@pytest.fixture(scope="module")
def s3() -> Iterator[dict[str, str]]:
    """With an endpoint and keys given, nothing asks a cloud's metadata service."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    httpx.put(f"{endpoint}/hidden", trust_env=False, timeout=PATIENCE_SECONDS).raise_for_status()
    keys = {"access_key_id": "dummy", "secret_access_key": SECRET}
    yield {"endpoint": endpoint, "region": "us-east-1", **keys}
    server.stop()


@pytest.fixture(scope="module")
def service(folder: Path, s3: dict[str, str], server_settings: FreshSettings) -> Iterator[Api]:
    sqlite, postgres = f"sqlite:///{folder}/shop.db", server_settings()["BOOSTYARD_DATABASE_URL"]
    typed = "SELECT n, n * 1.5 AS price, '5%:' || n AS code, DATE '2024-01-31' AS day FROM generate_series(1, 20001) n"
    sources = {
        "sqlite": {"kind": "sql", "url": sqlite, "query": "SELECT * FROM hidden", "column_types": {"day": "datetime"}},
        "postgres": {"kind": "sql", "url": postgres, "query": typed},
        "wrong-query": {"kind": "sql", "url": postgres.replace("@", f":{SECRET}@"), "query": "SELECT * FROM hidden"},
        "wrong-port": {"kind": "sql", "url": f"postgresql://127.0.0.1:{SECRET}/hidden", "query": "SELECT 1"},
        "no-rows": {"kind": "sql", "url": sqlite, "query": "SELECT 1 AS n WHERE 0"},
        "mixed": {"kind": "sql", "url": sqlite, "query": "SELECT 1 AS n UNION SELECT 'hidden'"},
        "slow-postgres": {"kind": "sql", "url": postgres, "query": "SELECT pg_sleep(600)", "timeout_seconds": 1},
        "slow-sqlite": {"kind": "sql", "url": sqlite, "query": ENDLESS_QUERY, "timeout_seconds": 0.2},
        "slow-file": {"kind": "file", "path": f"{folder}/hidden.pipe", "timeout_seconds": 0.2},
        "sleepers": {"kind": "sql", "url": postgres, "query": SLEEPERS},
        "folder": {"kind": "file", "path": f"{folder}/weeks"},
        "file": {"kind": "file", "path": f"{folder}/hidden.parquet"},
        "no-file": {"kind": "file", "path": f"{folder}/absent.csv"},
        "bucket": {"kind": "s3", "url": "s3://hidden/weeks", **s3},
        "no-bucket": {"kind": "s3", "url": "s3://hidden-too/weeks", **s3},
        "no-objects": {"kind": "s3", "url": "s3://hidden/absent", **s3},
    }
    with Deployment(folder, {"BOOSTYARD_SOURCES": json.dumps(sources)}) as deployment:
        assert deployment.run("migrate").returncode == 0
        yield deployment.listen("api")


def pull(api: Api, source: str, dataset: str, status: int = 200) -> Json:
    reply = api.post(f"/v1/sources/{source}/pull", json={"dataset": dataset})
    assert "hidden" not in reply.text
    assert SECRET not in reply.text
    return expect(status, reply)


def test_list_gives_only_names_and_kinds(service: Api) -> None:
    sources = service.items("/v1/sources", limit=5)
    assert sources[:2] == [{"name": "bucket", "kind": "s3"}, {"name": "file", "kind": "file"}]
    assert len(sources) == 16


def test_query_makes_a_version_only_when_its_rows_change(service: Api, folder: Path) -> None:
    with closing(sqlite3.connect(folder / "shop.db", isolation_level=None)) as database:
        database.execute("CREATE TABLE hidden AS SELECT 30 AS age, '2024-01-31' AS day")
        first = pull(service, "sqlite", new_name())
        assert types(first) == {"age": "numeric", "day": "datetime"}
        assert pull(service, "sqlite", first["name"]) == first
        database.execute("INSERT INTO hidden VALUES (NULL, '2024-02-01')")
        second = pull(service, "sqlite", first["name"])
    assert second["version"] == 2
    assert rows(service, second) == [{"age": 30, "day": "2024-01-31"}, {"age": None, "day": "2024-02-01"}]


def test_postgres_query_keeps_its_types_across_batches(service: Api) -> None:
    dataset = pull(service, "postgres", new_name())
    last = service.items(f"/v1/datasets/{dataset['id']}/rows", after=20_000)
    assert last == [{"n": 20_001, "price": 30_001.5, "code": "5%:20001", "day": "2024-01-31"}]


def test_folder_is_one_table_and_a_file_that_lacks_a_column_fails_it(service: Api, folder: Path) -> None:
    (folder / "weeks").mkdir()
    for name, content in {"2.csv": "zip,n\n12,2\n", "1.csv": "n,zip\n1,007\n", "_SUCCESS": ""}.items():
        (folder / "weeks" / name).write_text(content)
    dataset = pull(service, "folder", new_name())
    assert rows(service, dataset) == [{"n": 1, "zip": "007"}, {"n": 2, "zip": "12"}]
    (folder / "weeks" / "3.csv").write_text("n\n3\n")
    detail = pull(service, "folder", dataset["name"], 502)["detail"]
    assert "file 3" in detail
    assert "'zip'" in detail
    assert service.items("/v1/datasets", name=dataset["name"]) == [dataset]


def test_damaged_file_is_reported_without_its_path(service: Api, folder: Path) -> None:
    content = parquet(n=[1, 2])
    (folder / "hidden.parquet").write_bytes(content)
    assert pull(service, "file", new_name())["rows"] == 2
    (folder / "hidden.parquet").write_bytes(content[:-20])
    assert "damaged" in pull(service, "file", new_name(), 502)["detail"]


def test_s3_prefix_is_one_table(service: Api, s3: dict[str, str]) -> None:
    bucket = S3Store("hidden", config=s3, client_options={"allow_http": True})
    bucket.put("weeks/2024/2 b.parquet", parquet(n=[2.5]))
    bucket.put("weeks/2024/1.parquet", parquet(n=[1]))
    bucket.put("weeks-of-others/1.parquet", parquet(n=[9]))
    dataset = pull(service, "bucket", new_name())
    assert rows(service, dataset) == [{"n": 1.0}, {"n": 2.5}]
    assert pull(service, "bucket", dataset["name"]) == dataset


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("wrong-query", "ProgrammingError"),
        ("wrong-port", "port"),
        ("no-rows", "no rows"),
        ("mixed", "Column 'n'"),
        ("no-file", "FileNotFoundError"),
        ("no-bucket", "could not be read"),
        ("no-objects", "no files"),
    ],
)
def test_failing_source_gives_a_cause_but_no_path_query_or_secret(service: Api, source: str, cause: str) -> None:
    assert cause in pull(service, source, new_name(), 502)["detail"]


def test_only_a_configured_name_can_be_pulled(service: Api) -> None:
    pull(service, "unknown", new_name(), 404)
    expect(422, service.post("/v1/sources/sqlite/pull", json={"dataset": new_name(), "query": "SELECT 1"}))


def test_wrong_setting_is_explained_without_its_secret(tmp_path: Path) -> None:
    sources = json.dumps({"shop": {"kind": "sql", "url": f"sqlite:///{SECRET}"}})
    with Deployment(tmp_path, {"BOOSTYARD_SOURCES": sources}) as deployment:
        error = deployment.run("migrate").stderr
    assert "shop: sql: query: Field required" in error
    assert SECRET not in error


def test_a_pulled_version_can_be_retyped(service: Api) -> None:
    pulled = pull(service, "postgres", new_name())
    change = {"column_types": {"n": "categorical"}}
    retyped = expect(201, service.post(f"/v1/datasets/{pulled['id']}/retype", json=change))
    assert (retyped["rows"], types(retyped)) == (20001, types(pulled) | {"n": "categorical"})
    before, after = (service.get(f"/v1/datasets/{each['id']}/rows").json()["items"][0] for each in (pulled, retyped))
    assert after == before | {"n": "1"}


@pytest.mark.parametrize("source", ["slow-postgres", "slow-sqlite"])
def test_query_that_outlasts_its_limit_fails_and_is_cancelled(service: Api, source: str) -> None:
    assert "timeout_seconds" in pull(service, source, new_name(), 502)["detail"]
    eventually(lambda: rows(service, pull(service, "sleepers", new_name())) == [{"n": 0}], "no query sleeps")


def test_file_that_never_opens_fails_at_its_limit(service: Api, folder: Path) -> None:
    os.mkfifo(folder / "hidden.pipe")
    assert "more than 0.2 s" in pull(service, "slow-file", new_name(), 502)["detail"]
