"""A folder and a bucket behave alike, and a service runs on a bucket with no disk in common."""

import errno
import io
import os
import random
import time
from collections.abc import Iterator
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import httpx
import pyarrow as pa
import pytest

from boostyard.pipeline.datasets.stored import TableWriter, open_dataset, store_dataset
from boostyard.pipeline.storage import Storage, StorageError, is_disk_full
from boostyard.pipeline.storage.bucket import LazyCopy
from tests.support.buckets import BUCKET, SECRET, s3_server, s3_variables
from tests.support.deployment import Deployment, churn_csv, expect, new_name
from tests.support.servers import FreshSettings


def store_table(storage, table):
    with storage.scratch() as path:
        with TableWriter(path, None) as writer:
            writer.add(table)
        store_dataset(storage, "ds_1", path, None)


@pytest.fixture(scope="module")
def s3() -> Iterator[dict[str, str]]:
    with s3_server() as variables:
        yield variables


@pytest.fixture(autouse=True)
def own_environment(s3: dict[str, str], tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    """No key or endpoint of the developer's is used, and no scratch folder of another run is seen."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in s3.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("boostyard.pipeline.storage.gettempdir", lambda: str(tmp_path))


@pytest.fixture(params=["folder", "bucket"])
def storage(request: pytest.FixtureRequest, tmp_path: Path) -> Storage:
    return Storage(str(tmp_path) if request.param == "folder" else f"s3://{BUCKET}/{new_name()}")


def write(storage: Storage, key: str, content: bytes = b"content") -> None:
    with storage.writing(key) as path:
        path.write_bytes(content)


def keys(storage: Storage, prefix: str) -> set[str]:
    return {file.key for file in storage.files(prefix)}


@pytest.mark.parametrize("size", [0, 5, 17 << 20], ids=["empty", "small", "in parts"])
def test_file_comes_back_as_it_was_put(storage: Storage, tmp_path: Path, size: int) -> None:
    content = random.Random(0).randbytes(size)
    write(storage, "a/b/file", content)
    with storage.open("a/b/file") as file, storage.open_for_arrow("a/b/file") as seekable:
        assert file.read() == content
        assert seekable.read_at(size // 2, size // 4) == content[size // 4 :][: size // 2]
    assert not list(tmp_path.rglob("boostyard-scratch-*"))


def test_write_that_fails_leaves_the_file_as_it_was(storage: Storage) -> None:
    write(storage, "a/file", b"old")
    with ExitStack() as stack:
        stack.enter_context(pytest.raises(OSError, check=is_disk_full))
        stack.enter_context(storage.writing("a/file")).write_bytes(b"half of the n")
        Path("/dev/full").write_bytes(b"ew")
    with storage.reading("a/file") as path:
        assert path.read_bytes() == b"old"


def test_missing_key_is_no_failure_of_the_store(storage: Storage) -> None:
    for opener in (storage.open, storage.open_for_arrow):
        with pytest.raises(FileNotFoundError):
            opener("a/absent")
    with storage.reading("a/absent") as path:
        assert not path.exists()


def test_deleting_spares_names_that_only_begin_alike(storage: Storage) -> None:
    for key in ("job/attempt-1/a", "job/attempt-1/deep/b", "job/attempt-10/a", "job/attempt-10/ab"):
        write(storage, key)
    for _ in range(2):
        storage.delete("job/attempt-1")
        storage.delete("job/attempt-10/a")
    assert keys(storage, "job") == {"job/attempt-10/ab"}


def test_scratch_is_cleared_only_once_nothing_has_been_written_to_it(storage: Storage) -> None:
    with storage.scratch() as abandoned, storage.scratch() as long_upload:
        abandoned.touch()
        long_upload.touch()
        for path in (abandoned, abandoned.parent, long_upload.parent):
            os.utime(path, (0, 0))
        storage.clear_scratch(before=time.time() - 3600)
        assert (abandoned.parent.exists(), long_upload.exists()) == (False, True)


def test_dataset_is_read_by_column_and_by_row(storage: Storage, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("boostyard.pipeline.storage.bucket.BLOCK_BYTES", 50_000)
    table = pa.table({"a": range(20_000), "b": [str(row % 7) for row in range(20_000)]})
    store_table(storage, table)
    with open_dataset(storage, "ds_1") as stored:
        assert stored.column("b") == table["b"]
        assert stored.slice(19_990, 20) == table.slice(19_990)
        assert pa.Table.from_batches(stored.to_batches(7000)) == table


def test_bucket_lost_while_a_dataset_is_read_is_a_storage_error(monkeypatch: pytest.MonkeyPatch) -> None:
    """The error has to cross Arrow's C++ reader, and must not come out as a damaged file."""
    monkeypatch.setattr("boostyard.pipeline.storage.bucket.BLOCK_BYTES", 50_000)
    bucket = f"{os.environ['AWS_ENDPOINT_URL']}/{(name := new_name())}"
    httpx.put(bucket, trust_env=False).raise_for_status()
    storage = Storage(f"s3://{name}")
    store_table(storage, pa.table({"a": range(50_000), "b": range(50_000)}))
    with open_dataset(storage, "ds_1") as stored:
        storage.delete("datasets")
        httpx.delete(bucket, trust_env=False).raise_for_status()
        for read in (lambda: stored.column("a"), lambda: stored.slice(0, 5), lambda: list(stored.to_batches(7000))):
            with pytest.raises(StorageError, match="NoSuchBucket"):
                read()


def test_lazy_copy_fetches_only_what_is_read_and_only_once(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("boostyard.pipeline.storage.bucket.BLOCK_BYTES", 10)
    chance, fetched = random.Random(0), []
    content = chance.randbytes(95)

    def fetch(start: int, end: int) -> bytes:
        fetched.append(start)
        return content[start:end]

    with LazyCopy(len(content), fetch) as copy, io.BytesIO(content) as oracle:
        copy.seek(-8, os.SEEK_END)
        assert (copy.read(), fetched) == (content[-8:], [80, 90])
        for _ in range(200):
            start, size = chance.randrange(100), chance.randrange(25)
            assert (copy.seek(start), copy.read(size)) == (oracle.seek(start), oracle.read(size))
    assert sorted(fetched) == list(range(0, 95, 10))


def test_folder_that_cannot_be_written_names_the_cause_and_no_path(tmp_path: Path) -> None:
    (tmp_path / "models").touch()
    with pytest.raises(StorageError, match="Not a directory") as failure:
        write(Storage(str(tmp_path)), "models/a/file")
    assert str(tmp_path) not in str(failure.value)


def test_missing_bucket_is_not_taken_for_a_missing_file() -> None:
    storage = Storage("s3://absent-bucket")
    for action in (storage.check, lambda: storage.open("a/file"), lambda: keys(storage, "a")):
        with pytest.raises(StorageError, match="NoSuchBucket"):
            action()


def test_bucket_without_credentials_is_refused_before_any_request(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")  # The secret stays, so that even a lost check could not reach for a role.
    with pytest.raises(StorageError, match="AWS_ACCESS_KEY_ID"):
        Storage(f"s3://{BUCKET}")


@pytest.mark.parametrize(("status", "number"), [(403, errno.EACCES), (507, errno.ENOSPC)])
def test_refusal_keeps_its_kind_and_quotes_nothing(status: int, number: int, monkeypatch: pytest.MonkeyPatch) -> None:
    class Refusing(BaseHTTPRequestHandler):
        def do_PUT(self) -> None:
            self.send_response(status)
            self.end_headers()
            self.wfile.write(f"<Error><Code>Refused</Code><Key>{SECRET}</Key></Error>".encode())

    with HTTPServer(("127.0.0.1", 0), Refusing) as server, ExitStack() as cleanup:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        cleanup.callback(server.shutdown)
        for name, value in s3_variables(f"http://127.0.0.1:{server.server_port}").items():
            monkeypatch.setenv(name, value)
        with pytest.raises(StorageError) as failure:
            Storage(f"s3://{BUCKET}/507").check()  # The library's message quotes this, and it is no status.
    assert failure.value.errno == number
    assert not any(word in str(failure.value) for word in (SECRET, BUCKET, "127.0.0.1"))


@pytest.mark.slow
def test_service_runs_on_a_bucket_and_rides_out_its_loss(tmp_path: Path, server_settings: FreshSettings) -> None:
    url, rows = f"s3://{BUCKET}/{new_name()}", {"rows": [{"age": 30, "plan": "basic", "zip": "011", "joined": None}]}
    with ExitStack() as stack:
        bucket = stack.enter_context(ExitStack())
        settings = {**server_settings(), **bucket.enter_context(s3_server()), "BOOSTYARD_STORAGE_URL": url}

        def host(name: str) -> Deployment:
            (folder := tmp_path / name).mkdir()
            return stack.enter_context(Deployment(folder, {**settings, "TMPDIR": str(folder)}))

        front = host("api")
        assert front.run("migrate").returncode == 0
        api = front.listen("api")
        host("worker").add_worker(api)

        api.upload(churn_csv(), name="churn")
        dataset = api.upload(churn_csv(40), name="churn", append="true")
        first = api.train(dataset, model_name="churn", eval_fraction=0.2)
        second = api.train(dataset, model_name="churn", init_model=first["model_id"])
        assert api.items(f"/v1/jobs/{first['id']}/eval-predictions")
        expect(200, api.post("/v1/models/churn/predict", json={"dataset": "churn"}))
        file = api.get("/v1/models/churn/download").content
        copy = expect(201, api.post("/v1/models", params={"name": "copy"}, content=file))
        assert copy["fingerprint"] == expect(200, api.get(f"/v1/models/{second['model_id']}"))["fingerprint"]
        expect(204, api.delete(f"/v1/models/{copy['id']}"))
        # Moto's servers in one process hold the same buckets.
        models = {first["model_id"], second["model_id"], copy["id"]}
        assert {key.split("/")[1] for key in keys(Storage(url), "models")} == models
        assert not [path for path in tmp_path.rglob("*") if path.is_file()]

        expect(200, api.post("/v1/models/churn@1/predict", json=rows))  # The lane has not loaded this one.
        expect(200, api.post("/v1/models/churn/predict", json=rows))

        bucket.close()
        expect(200, api.post("/v1/models/churn/predict", json=rows))
        expect(200, api.post("/v1/models/churn@1/explain", json=rows))
        assert "Not ready: storage." in expect(503, api.get("/readyz"))["detail"]
        refused = api.post("/v1/datasets", content=churn_csv(50))
        assert "S3 storage" in expect(503, refused)["detail"]
        assert refused.headers["Retry-After"]
        assert not any(word in refused.text for word in (SECRET, BUCKET, "127.0.0.1"))
        assert len(api.items("/v1/datasets")) == 2
