"""Each limit lets through what is at it, and refuses what is past it by name."""

import http.client
import io
import json
from contextlib import closing

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.core.limits import Limits
from gpu_core.errors import TooLarge
from gpu_core.tables.sizes import check_parquet
from tests.support.deployment import ENDLESS, Deployment, churn_csv, expect, new_name
from tests.support.servers import eventually

LIMITS = {
    "UPLOAD_BYTES": "100kB",
    "DECOMPRESSED_BYTES": "1MB",
    "COLUMNS": "6",
    "CLASSES": "3",
    "JSON_BYTES": "1000",
    "PREDICTION_JSON_BYTES": "5000",
    "JSON_DEPTH": "5",
    "JSON_ROWS": "20",
    "JSON_VALUES": "200",
    "PREDICTION_JSON_VALUES": "600",
    "QUEUED_JOBS": "2",
    "EVENT_STREAMS": "2",
}
JSON = {"Content-Type": "application/json"}
ROW = {"age": 30, "plan": "basic", "zip": "011", "joined": "2024-01-01"}


@pytest.fixture(scope="module")
def limited(tmp_path_factory):
    settings = {f"BOOSTYARD_MAX_{name}": value for name, value in LIMITS.items()}
    with Deployment(tmp_path_factory.mktemp("limits"), settings) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        api.train(api.upload(churn_csv(), name="churn"))
        yield api


def refused(status, limit, response):
    assert f"(BOOSTYARD_MAX_{limit})" in expect(status, response)["detail"]
    assert ("retry-after" in response.headers) == (status == 429)


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, compression="zstd", store_schema=False, **options)
    return file.getvalue()


@pytest.mark.parametrize("path", ["/v1/datasets", "/v1/models?name=a", "/v1/models/churn/predict"])
def test_long_file_is_refused_whether_or_not_its_length_is_declared(limited, path):
    refused(413, "UPLOAD_BYTES", limited.post(path, content=b"1" * 100_001))
    refused(413, "UPLOAD_BYTES", limited.post(path, content=iter([b"1" * 10_000] * 11)))


def test_file_at_the_limit_is_taken_and_a_form_is_limited_too(limited):
    content = b"name\n" + b"abcd\n" * 19_999
    assert len(content) == 100_000
    assert limited.upload(content)["rows"] == 19_999
    refused(413, "UPLOAD_BYTES", limited.post("/v1/datasets", files={"file": content + b"e"}))
    refused(413, "JSON_BYTES", limited.post("/v1/datasets", files={"file": b"a\n1", "column_types": content[:2000]}))


def test_declared_length_is_refused_before_the_body_is_sent(limited):
    connection = http.client.HTTPConnection(limited.base_url.host, limited.base_url.port, timeout=60)
    connection.request("POST", "/v1/datasets", headers={"Content-Length": str(10**12)})
    assert connection.getresponse().status == 413
    connection.close()


@pytest.mark.parametrize("path", ["/v1/datasets", "/v1/models/churn/predict"])
def test_small_parquet_that_unpacks_past_the_limit_is_refused(limited, path):
    refused(413, "DECOMPRESSED_BYTES", limited.post(path, content=parquet({"age": pa.repeat(0, 200_000)})))


@pytest.mark.parametrize(
    ("value", "options"),
    [
        ("x" * 1000, {}),
        ("x" * 1000, {"use_dictionary": False}),
        ("x" * 1000, {"use_dictionary": False, "column_encoding": {"value": "DELTA_BYTE_ARRAY"}}),
        (["x" * 500] * 2, {}),
        ({"a": "x" * 1000, "b": 1}, {}),
        ([0.0] * 125, {}),
    ],
    ids=["dictionary", "plain", "prefixes", "list", "struct", "embedding"],
)
def test_unpacked_size_is_found_under_any_encoding(tmp_path, value, options):
    path = tmp_path / "file"
    path.write_bytes(parquet({"number": range(1000), "value": [value] * 1000}, row_group_size=300, **options))
    check_parquet(pa.OSFile(str(path)), Limits(max_decompressed_bytes=1_100_000))
    with pytest.raises(TooLarge):
        check_parquet(pa.OSFile(str(path)), Limits(max_decompressed_bytes=1_000_000))


def test_appends_cannot_grow_a_dataset_past_the_limit(limited):
    content, name = parquet({"a": pa.repeat(0, 70_000)}), new_name()
    limited.upload(content, name=name)
    grown = limited.post("/v1/datasets", content=content, params={"name": name, "append": True})
    refused(413, "DECOMPRESSED_BYTES", grown)
    assert expect(200, limited.get(f"/v1/datasets/{name}"))["version"] == 1


def test_columns_are_counted_in_csv_and_parquet(limited):
    assert len(limited.upload('a,b,c,d,e,"f,g"\r1,2,3,4,5,6\r')["columns"]) == 6
    for path in ("/v1/datasets", "/v1/models/churn/predict"):
        refused(422, "COLUMNS", limited.post(path, content="a,b,c,d,e,f,g\n1,2,3,4,5,6,7\n"))
        refused(422, "COLUMNS", limited.post(path, content=parquet({name: [1] for name in "abcdefg"})))


def test_classes_are_counted_at_submission(limited):
    dataset = limited.upload("x,three,four\n" + "".join(f"{n},c{n % 3},c{n % 4}\n" for n in range(60)))
    expect(200, limited.post("/v1/jobs?dry_run=true", json={"dataset": dataset["id"], "target": "three"}))
    refused(422, "CLASSES", limited.post("/v1/jobs", json={"dataset": dataset["id"], "target": "four"}))


def test_json_is_limited_whatever_its_content_type_says(limited):
    refused(413, "JSON_BYTES", limited.post("/v1/jobs", json={"dataset": "a" * 1000}))
    refused(413, "JSON_BYTES", limited.post("/v1/jobs", content=iter([b"a" * 1001])))


def test_predictions_have_their_own_limits_on_bytes_and_rows(limited):
    path = "/v1/models/churn/predict"
    assert len(expect(200, limited.post(path, json={"rows": [ROW] * 20}))["predictions"]) == 20
    refused(413, "JSON_ROWS", limited.post(path, json={"rows": [ROW] * 21}))
    refused(413, "PREDICTION_JSON_BYTES", limited.post(path, json={"rows": [ROW | {"note": "x" * 5000}]}))
    assert len(expect(200, limited.post(path, content=churn_csv(300)))["predictions"]) == 300


def test_deep_json_is_refused_but_brackets_in_text_are_not(limited):
    path = "/v1/models/churn/predict"
    expect(200, limited.post(path, json={"rows": [ROW | {"note": [['\\"[[[[[[']]}]}))
    refused(422, "JSON_DEPTH", limited.post(path, json={"rows": [ROW | {"note": [[[1]]]}]}))
    refused(422, "JSON_DEPTH", limited.post("/v1/jobs", content="[" * 1000, headers=JSON))


@pytest.mark.parametrize(
    ("path", "start", "limit"),
    [
        ("/v1/models/churn/predict", '{"rows": [' + "{}," * 21, "JSON_ROWS"),
        ("/v1/models/churn/explain", '{"dataframe_split": {"data": [' + "[]," * 21, "JSON_ROWS"),
        ("/v1/models/churn/predict", '{"rows": [{"x": [' + "1," * 600, "PREDICTION_JSON_VALUES"),
        ("/v1/models/churn/predict", '{"rows": [{"x": [' + "{}," * 80, "PREDICTION_JSON_VALUES"),
        ("/v1/jobs", '{"target": [' + "1," * 200, "JSON_VALUES"),
    ],
    ids=["rows", "split rows", "numbers", "objects", "job"],
)
def test_json_with_too_much_in_it_is_refused_before_the_rest_is_sent(limited, path, start, limit):
    with closing(http.client.HTTPConnection(limited.base_url.host, limited.base_url.port, timeout=60)) as connection:
        connection.request("POST", path, start, JSON | {"Content-Length": str(len(start) + 100)})
        reply = connection.getresponse()
        assert reply.status == 413
        assert f"(BOOSTYARD_MAX_{limit})" in reply.read().decode()


def test_full_queue_and_too_many_streams_are_refused_until_there_is_room(limited):
    body = {"dataset": "churn", "target": "churned", "params": ENDLESS}
    jobs = [limited.under_way(expect(202, limited.post("/v1/jobs", json=body)))]
    jobs += [expect(202, limited.post("/v1/jobs", json=body, headers={"Idempotency-Key": key})) for key in "ab"]
    refused(429, "QUEUED_JOBS", limited.post("/v1/jobs", json=body))
    assert expect(202, limited.post("/v1/jobs", json=body, headers={"Idempotency-Key": "b"}))["id"] == jobs[2]["id"]

    events = f"/v1/jobs/{jobs[1]['id']}/events"

    def opens():
        with limited.stream("GET", events) as stream:
            return stream.is_success

    with limited.stream("GET", events) as first:
        with limited.stream("GET", events) as second:
            assert first.is_success and second.is_success
            refused(429, "EVENT_STREAMS", limited.get(events))
        eventually(opens, "a closed stream has made room")

    expect(202, limited.post(f"/v1/jobs/{jobs.pop()['id']}/cancel"))
    jobs.append(expect(202, limited.post("/v1/jobs", json=body)))
    for job in reversed(jobs):
        expect(202, limited.post(f"/v1/jobs/{job['id']}/cancel"))


def test_job_that_no_worker_has_the_memory_for_is_refused(api):
    dataset = api.upload("x,label\n" + "".join(f"{n},c{n % 1000}\n" for n in range(3000)))
    body = {"dataset": dataset["id"], "target": "label", "params": {"depth": 16, "iterations": 100_000}}
    assert "largest running worker" in expect(422, api.post("/v1/jobs", json=body))["detail"]
    expect(200, api.post("/v1/jobs?dry_run=true", json=body | {"params": {"depth": 2}}))


@pytest.mark.parametrize("path", ["/v1/datasets", "/v1/models?name=a", "/v1/models/churn/predict"])
def test_damaged_file_is_refused_without_a_path(limited, tmp_path_factory, path):
    whole = parquet({name: [value] * 50 for name, value in ROW.items()})
    for content in (whole[:-9], whole[:5], whole[:20] + bytes(100) + whole[120:], b'a,b\n1,"\xff', b"\0"):
        assert str(tmp_path_factory.getbasetemp()) not in json.dumps(expect(422, limited.post(path, content=content)))
