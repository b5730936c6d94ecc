"""Replies hold nothing of the server's own, and users' text cannot break a header or name a file."""

import json
import shutil
import sys
from email.message import Message

from boostyard.pipeline.training.errors import explain
from gpu_core.errors import DeviceUnavailable
from tests.support.deployment import ROOT, churn_csv, expect, new_name

ROW = {"age": 30, "plan": "basic", "zip": "011", "joined": "2024-01-01"}


def test_lost_files_are_reported_without_their_paths(api, tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    dataset = api.upload(churn_csv())
    model = f"/v1/models/{api.train(dataset)['model_id']}"
    for lost in (dataset["id"], model.rpartition("/")[2]):
        (folder,) = base.glob(f"service[0-9]*/*/files/*/{lost}")
        shutil.rmtree(folder)
    replies = [
        api.get(f"/v1/datasets/{dataset['id']}/rows"),
        api.post(f"/v1/datasets/{dataset['id']}/retype", json={"column_types": {"age": "categorical"}}),
        api.post("/v1/jobs", json={"dataset": dataset["id"], "target": "churned"}),
        api.get(f"{model}/download"),
        api.post(f"{model}/evaluate", json={"dataset": dataset["id"]}),
    ]
    for reply in replies:
        assert reply.is_error and reply.headers["content-type"] == "application/problem+json"
        assert not any(private in reply.text for private in (str(base), str(ROOT), sys.prefix, "Traceback"))
    expect(204, api.delete(model))
    expect(204, api.delete(f"/v1/datasets/{dataset['id']}"))


def test_failed_jobs_message_loses_the_paths_and_secrets_that_a_library_quoted(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "very-secret")
    for kind in (ValueError, DeviceUnavailable):
        message = explain(kind(f"cannot open '{tmp_path}/table.parquet' with very-secret")).message
        assert message.endswith("cannot open '.../table.parquet' with ***")


def test_uploads_file_name_gives_only_a_valid_dataset_name(api):
    name = new_name()
    given = {
        f"../../{name}.csv": name,
        f"{name} (1).csv": name,
        "=1+1.csv": "data-1-1",
        "latest": "data-",
        "=": "dataset-",
    }
    for filename, start in given.items():
        dataset = expect(201, api.post("/v1/datasets", files={"file": (filename, b"a\n1\n")}))
        assert dataset["name"].startswith(start)


def test_text_in_a_warning_stays_inside_its_header(api):
    column, value = 'plan "é"\r\nX-Other: 1', "新\r\nX-Other: 2"
    quoted = column.replace('"', '""')
    job = api.train(api.upload(churn_csv().replace("plan", f'"{quoted}"', 1)), model_name=new_name())
    reply = api.post(f"/v1/models/{job['model_id']}/predict", json={"rows": [ROW | {column: value}] * 100})
    warnings = expect(200, reply)["warnings"]
    assert any(repr(column) in warning for warning in warnings)
    assert json.loads(reply.headers["Boostyard-Warnings"]) == warnings
    assert "X-Other" not in reply.headers


def test_download_is_named_after_its_model_whose_name_is_checked(api, churn, trained):
    model = expect(200, api.get(f"/v1/models/{trained['model_id']}"))
    download = api.get(f"/v1/models/{model['id']}/download")
    headers = Message()
    headers["Content-Disposition"] = download.headers["Content-Disposition"]
    assert headers.get_filename() == f"{model['name']}-{model['version']}.boostyard"
    for name in ('a"b', "a\n", "../a", "é", "=a"):
        expect(422, api.post("/v1/models", params={"name": name}, content=download.content))
        expect(422, api.post("/v1/jobs", json={"dataset": churn["id"], "target": "churned", "model_name": name}))
