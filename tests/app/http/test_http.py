import re

import pytest

from gpu_core.options.schema import Options
from tests.support.deployment import Api, expect


@pytest.mark.parametrize(
    ("method", "path", "status", "detail"),
    [
        ("GET", "/v2/jobs", 404, "/docs"),
        ("PUT", "/v1/jobs", 405, "PUT /v1/jobs"),
        ("GET", "/v1/jobs/job_%00", 422, "NUL"),
        ("GET", "/v1/datasets/a@99999999999999999999", 404, "no dataset"),
        ("DELETE", "/v1/models/a%2Faliases%2fchampion", 404, "%2F"),
        ("GET", "/v1/jobs?limit=0", 422, "limit"),
        ("GET", "/v1/jobs?after=%00", 422, "after"),
        ("GET", "/v1/jobs?staus=failed", 422, "Did you mean 'status'"),
        ("GET", "/v1/jobs?status=failed&status=queued", 422, "more than once"),
        ("POST", "/v1/jobs", 422, "JSON body"),
    ],
)
def test_every_error_is_a_problem_document(api: Api, method: str, path: str, status: int, detail: str) -> None:
    problem = expect(status, api.request(method, path))
    assert problem["status"] == status
    assert detail in problem["detail"]


def test_body_that_is_not_json_says_so(api: Api) -> None:
    assert "Content-Type" in expect(422, api.post("/v1/jobs", data={"dataset": "a"}))["detail"]
    for path in ("/v1/jobs", "/v1/models/any/predict"):
        broken = api.post(path, content="{", headers={"Content-Type": "application/json"})
        assert "not valid JSON" in expect(422, broken)["detail"]


@pytest.mark.parametrize("path", ["/v1/models", "/v1/models/absent", "/v1/keys", "/models", "/metrics"])
def test_no_reply_may_be_stored_but_static_files(api: Api, path: str) -> None:
    assert api.get(path).headers["Cache-Control"] == "no-store"
    assert "Cache-Control" not in api.get("/static/logo.svg").headers


def test_reply_lists_a_hundred_problems_of_a_long_list_at_most(api: Api) -> None:
    assert len(expect(422, api.post("/v1/models/any/predict", json={"rows": [1] * 1000}))["errors"]) == 100


def test_ready_service_reports_its_worker_and_requests(api: Api) -> None:
    assert expect(200, api.get("/readyz")) == {"status": "ok"}
    metrics = api.get("/metrics").text
    assert 'boostyard_workers{device="cpu"} 1.0' in metrics
    assert 'boostyard_request_seconds_count{route="check_ready",status="200"}' in metrics


def test_openapi_lists_the_engines_options_and_every_reference_resolves(api: Api) -> None:
    response = api.get("/openapi.json")
    schemas = response.json()["components"]["schemas"]
    assert schemas["JobCreate"]["properties"]["params"]["$ref"].endswith("/Options")
    assert schemas["Options"]["properties"].keys() == Options.model_fields.keys()
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', response.text)) <= schemas.keys()


def test_docs_page_loads_only_from_this_service(api: Api) -> None:
    assets = re.findall(r'(?:src|href)="([^"]+)"', api.get("/docs").text)
    assert assets
    assert all(asset.startswith("/") and api.get(asset).is_success for asset in assets)


def test_option_that_is_not_finite_is_reported_once_beside_the_others(api: Api) -> None:
    body = '{"dataset": "a", "target": "b", "params": {"eta": NaN, "depth": -1}}'
    problem = expect(422, api.post("/v1/jobs", content=body, headers={"Content-Type": "application/json"}))
    assert [error["field"] for error in problem["errors"]] == ["params", "params.depth"]
    assert "'eta'" in problem["detail"]
