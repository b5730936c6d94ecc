"""Schemathesis sends each route requests that fit the OpenAPI document, and some that do not.

The service has no source, and its only allowed webhook host is the test's own receiver, so no generated URL is called.
"""

from contextlib import suppress
from unittest import SkipTest

import hypothesis
import pytest
import requests
import schemathesis
from hypothesis import strategies
from schemathesis import GenerationMode
from schemathesis.checks import CHECKS, load_all_checks

from tests.support.deployment import Deployment, churn_csv, expect
from tests.support.receiver import receiving

pytestmark = pytest.mark.slow

EXAMPLES = 10  # For each route and mode.
SEED = 0
KEY = "a-key-for-the-conformance-test-only"
WANTED = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
]
JOB = {"dataset": "churn", "target": "churned"}
ROW = {"age": 30, "plan": "basic", "zip": "011", "joined": "2024-01-01"}
# Fields that no generator would guess, and without which a request stops at its first look-up.
REAL_FIELDS = {
    "/v1/jobs": JOB,
    "/v1/studies": {"kind": "cross_validation", "job": JOB},
    "/v1/schedules": {"cron": "0 3 29 2 *", "timezone": "UTC", "job": JOB},
    "/v1/datasets/{reference}/retype": {"column_types": {"age": "categorical"}},
    "/v1/models/{reference}/predict": {"rows": [ROW]},
    "/v1/models/{reference}/explain": {"rows": [ROW]},
    "/v1/models/{reference}/preview": {"rows": [ROW]},
    "/v1/models/{reference}/evaluate": {"dataset": "churn", "before_refit": True},
    "/v1/models/{name}/aliases/{alias}": {"version": 1},
}


@pytest.fixture
def service(settings, tmp_path):
    """An API with one of each resource, and their ids. It has no worker left, so generated jobs only queue."""
    with (
        receiving() as receiver,
        Deployment(
            tmp_path, settings() | {"BOOSTYARD_ADMIN_KEY": KEY, "BOOSTYARD_WEBHOOK_HOSTS": receiver.host}
        ) as deployment,
    ):
        assert deployment.run("migrate").returncode == 0
        api = deployment.listen("api")
        api.headers["Authorization"] = f"Bearer {KEY}"
        webhook = expect(201, api.post("/v1/webhooks", json={"url": receiver.url}))
        worker = deployment.add_worker(api)
        job = api.train(api.upload(churn_csv(), name="churn"), params={"iterations": 5, "detailed_profile": True})
        folds = {"kind": "cross_validation", "job": JOB | {"params": {"iterations": 5}}, "folds": 2}
        study = expect(202, api.post("/v1/studies", json=folds))
        expect(200, api.get(f"/v1/studies/{study['id']}?wait=60"))
        worker.terminate()
        worker.wait()
        expect(200, api.put("/v1/models/churn/aliases/champion", json={"version": 1}))
        schedule = expect(201, api.post("/v1/schedules", json={"name": "leap", **REAL_FIELDS["/v1/schedules"]}))
        run = expect(202, api.post(f"/v1/schedules/{schedule['id']}/run"))
        key = expect(201, api.post("/v1/keys", json={"role": "read"}))
        names = {
            "key_id": key["id"],
            "reference": "churn@1",
            "name": "churn",
            "alias": "champion",
            "study_id": study["id"],
        }
        yield (
            api,
            names
            | {"job_id": job["id"], "schedule_id": schedule["id"], "run_id": run["id"], "webhook_id": webhook["id"]},
        )


def test_no_reply_is_a_server_error_or_outside_the_document(service):
    api, real_parameters = service
    load_all_checks()
    checks = CHECKS.get_by_names(WANTED)
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json").json())
    session = requests.Session()
    session.trust_env = False
    failures, succeeded = {}, set()

    def send(case, with_real_names):
        if with_real_names:
            case.path_parameters = {
                name: real_parameters.get(name, value) for name, value in (case.path_parameters or {}).items()
            }
            if isinstance(case.body, dict) and case.media_type == "application/json":
                case.body |= REAL_FIELDS.get(case.path, {})
        headers = {"Authorization": api.headers["Authorization"]}
        response = case.call(str(api.base_url), session, headers, allow_redirects=False, timeout=60)
        if response.status_code < 300:
            succeeded.add(case.operation.label)
        try:
            case.validate_response(response, checks=checks)
        except BaseExceptionGroup as group:
            failures[case.operation.label, response.status_code] = group.message

    operations = [result.ok() for result in schema.get_all_operations()]
    # Deletions come last, so that the others find their resources.
    for operation in sorted(operations, key=lambda operation: operation.method.upper() == "DELETE"):
        for mode in GenerationMode:
            cases = operation.as_strategy(generation_mode=mode)
            explore(strategies.tuples(cases, strategies.sampled_from([True, True, False])), send)

    assert not failures, "\n\n".join(f"{where}\n{report}" for where, report in failures.items())
    assert len(succeeded) > 0.7 * len(operations), {operation.label for operation in operations} - succeeded


def explore(examples, send):
    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(examples)
    def run(example):
        send(*example)

    with suppress(hypothesis.errors.Unsatisfiable, SkipTest):  # Some routes take nothing that could be wrong.
        run()
