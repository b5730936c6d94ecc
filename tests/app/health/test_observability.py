"""Metrics and logs, as Prometheus and a log shipper read them."""

import json
import logging
import subprocess
import sys
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from app.core.context import Context
from app.core.logs import Formatter, job_context
from app.core.settings import Settings
from app.health.metrics import Metrics
from boostyard.pipeline.redaction import Redactor
from tests.support.deployment import ENDLESS, ROOT, Api, Deployment, Json, churn_csv, expect, user_environment
from tests.support.servers import free_port


def samples(text: str) -> dict[tuple[str, ...], float]:
    return {
        (sample.name.removeprefix("boostyard_"), *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }


def test_metrics_follow_jobs_through_the_queue(api: Api, churn: Json, trained: Json) -> None:
    before = samples(api.get("/metrics").text)
    running = api.submit(churn, params=ENDLESS, eval_fraction=0)
    api.under_way(running)
    waiting = api.submit(churn)
    busy = samples(api.get("/metrics").text)
    for job in (waiting, running):
        expect(202, api.post(f"/v1/jobs/{job['id']}/cancel"))
    after = samples(api.get("/metrics").text)

    assert (busy["jobs", "running"], busy["queue_depth", "any"], busy["workers", "cpu"]) == (1, 1, 1)
    assert busy["queue_oldest_seconds", "any"] > 0
    assert busy["trees_per_second", "cpu"] > 0
    assert busy["queue_wait_seconds", "max"] >= busy["queue_wait_seconds", "median"] > 0
    assert after["queue_depth", "any"] == after["queue_oldest_seconds", "any"] == after["trees_per_second", "cpu"] == 0
    assert after["jobs", "cancelled"] - before["jobs", "cancelled"] == 2
    submitted = ("request_seconds_count", "submit_job", "202")
    assert after[submitted] - before[submitted] == 2
    failures = sum(count for (name, *_), count in after.items() if name == "failed_jobs")
    assert failures == len(api.items("/v1/jobs", status="failed"))


def test_metrics_still_answer_without_the_database(tmp_path: Path) -> None:
    settings = Settings(data_dir=tmp_path, database_url=f"postgresql://127.0.0.1:{free_port()}/none")
    found = samples(Metrics(Context.open(settings)).render().decode())
    assert found["database_up",] == 0
    assert ("jobs", "queued") not in found


def test_reply_keeps_a_usable_request_id_and_replaces_any_other(api: Api) -> None:
    assert api.get("/v1/nothing", headers={"X-Request-ID": "trace-7"}).headers["X-Request-ID"] == "trace-7"
    made = {
        api.get("/healthz", headers={"X-Request-ID": odd}).headers["X-Request-ID"] for odd in ("", 'a "b', "a" * 200)
    }
    assert len(made) == 3
    assert all(request_id.startswith("req_") for request_id in made)


@pytest.mark.slow
def test_log_ties_a_request_to_its_job_and_a_failure_to_its_request(
    tmp_path: Path, capfd: pytest.CaptureFixture[str]
) -> None:
    key = "a-key-that-must-not-be-logged"
    with Deployment(tmp_path, {"BOOSTYARD_ADMIN_KEY": key, "BOOSTYARD_LOG_LEVEL": "debug"}) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        api.headers.update({"Authorization": f"Bearer {key}", "X-Request-ID": "mine"})
        dataset = api.upload(churn_csv())
        job = api.train(dataset)
        (tmp_path / f"boostyard-data/files/datasets/{dataset['id']}/table.parquet").unlink()
        failure = api.post(
            "/v1/jobs", json={"dataset": dataset["id"], "target": "churned"}, headers={"X-Request-ID": "bad"}
        )
    text = capfd.readouterr().err
    lines = [json.loads(line) for line in text.splitlines()]

    of_job = [line for line in lines if line.get("job_id") == job["id"]]
    assert any((line.get("request_id"), line.get("status")) == ("mine", 202) for line in of_job)
    assert any(line["logger"].startswith("workers.") for line in of_job)
    assert failure.status_code >= 500
    assert failure.headers["X-Request-ID"] == "bad"
    assert len([line for line in lines if line.get("request_id") == "bad"]) >= 2  # The reply, and its cause.
    for private in (key, str(tmp_path), str(ROOT), sys.prefix):
        assert private not in text


def test_uncaught_error_is_one_json_line_with_no_secret_or_path() -> None:
    script = f"from app.core import logs; logs.configure(); open({str(ROOT / 'very-secret')!r})"
    environment = user_environment() | {"AWS_SECRET_ACCESS_KEY": "very-secret"}
    result = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    line = json.loads(result.stderr)
    assert (result.returncode, line["level"]) == (1, "critical")
    assert line["traceback"].endswith("No such file or directory: '.../***'")


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("redis://:pw@cache:6379/0 refused", "redis://:***@cache:6379/0 refused"),
        ("host=db password=pw user=me", "host=db password=*** user=me"),
        ("no login with p@ss word or source-secret", "no login with *** or ***"),
        ("INSERT\n[parameters: ('a', 'b')]\n(more)", "INSERT\n[parameters: ***]\n(more)"),
        ("signed by whsec_0123456789abcdef+/==", "signed by whsec_***"),
        (f'File "{ROOT}/app/core/logs.py", line 1', 'File "app/core/logs.py", line 1'),
        ("No such file: '/var/my data/files/a.parquet'", "No such file: '.../a.parquet'"),
        ("cannot open file:///tmp/a/b or /tmp/c/d", "cannot open .../b or .../d"),
        ("GET /v1/models/tmp/predict, http://host/tmp/x", "GET /v1/models/tmp/predict, http://host/tmp/x"),
    ],
)
def test_secrets_and_paths_are_taken_out(text: str, cleaned: str) -> None:
    environment = {
        "BOOSTYARD_DATABASE_URL": "postgresql://me:p%40ss%20word@db/x",
        "BOOSTYARD_SOURCES": '{"a": {"secret_access_key": "source-secret"}}',
    }
    assert Redactor(environment).clean(text) == cleaned


def test_terminal_gets_one_plain_line_whatever_the_text() -> None:
    record = logging.LogRecord("app", logging.WARNING, "", 0, "No column %s", ("é\n\x1b[2J",), None)
    with job_context("job_1"):
        line = Formatter(Redactor({}), readable=True).format(record)
    assert line.endswith(r" WARNING No column é\n\x1b[2J [job_1]")
