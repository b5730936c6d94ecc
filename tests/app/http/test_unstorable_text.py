"""NUL and lone surrogates are a 422 wherever a request holds them, so that none reaches the database."""

import asyncio
import json
import random

import pytest
from sqlalchemy import update
from starlette.exceptions import HTTPException
from starlette.requests import Request

from app.core.limits import Limits
from app.http.bodies import BodyLimits
from app.jobs.tables import Job
from tests.support.deployment import churn_csv, expect
from tests.support.stepped_service import stepped_service

JSON = {"Content-Type": "application/json"}


def refused(response):
    assert "NUL" in expect(422, response)["detail"]


@pytest.mark.parametrize("sign", ["\0", "\ud800", "\udc00"], ids=["NUL", "high", "low"])
def test_json_is_refused_whatever_the_depth_and_the_search_for_jobs_goes_on(api, churn, trained, sign):
    job = {"dataset": churn["id"], "target": "churned"}
    for path, body in (
        ("/v1/jobs", job | {"params": {"ignored_features": [f"n{sign}"]}}),
        ("/v1/jobs", job | {"params": {"train_dir": {f"n{sign}": 1}}}),
        (f"/v1/models/{trained['model_id']}/predict", {"rows": [{"plan": sign}]}),
    ):
        refused(api.post(path, content=json.dumps(body), headers=JSON))
        for encoding in ("utf-8", "utf-16"):
            raw = json.dumps(body, ensure_ascii=False).encode(encoding, "surrogatepass")
            refused(api.post(path, content=raw, headers=JSON))
    assert api.items("/v1/jobs", search=trained["id"])


def test_job_that_is_already_stored_with_a_nul_breaks_neither_search_nor_metrics(settings, tmp_path):
    with stepped_service(settings, tmp_path) as service:
        job = service.api.submit(service.api.upload(churn_csv()))
        request, error = {"target": "churned", "note": "a\0 \\u0000"}, {"code": "invalid_input", "message": "\0"}
        with service.context.database.write() as session:
            session.execute(update(Job).values(request=request, error=error, status="failed"))
        assert [found["id"] for found in service.api.items("/v1/jobs", search="churne")] == [job["id"]]
        assert 'failed_jobs{code="invalid_input"} 1' in service.api.get("/metrics").text


def test_path_query_form_and_file_name_are_refused(api):
    refused(api.get("/v1/models/a%00"))
    refused(api.get("/v1/jobs?dataset=a%00"))
    refused(api.post("/v1/datasets?missing_values=%00", content=churn_csv()))
    refused(api.post("/v1/datasets", files={"file": churn_csv()}, data={"missing_values": "\0"}))
    refused(api.post("/v1/datasets", files={"file": churn_csv(), "missing_values": "\0"}))
    form = '--x\r\nContent-Disposition: form-data; name="file"; filename="a\0.csv"\r\n\r\na\n1\r\n--x--\r\n'
    refused(api.post("/v1/datasets", content=form, headers={"Content-Type": "multipart/form-data; boundary=x"}))


def test_escapes_are_judged_as_the_parser_reads_them_wherever_the_body_is_cut():
    choices = random.Random(0)

    async def read_body(scope, receive, send):
        await Request(scope, receive).body()

    async def is_refused(body):
        async def receive():
            nonlocal body
            cut = choices.randint(1, 20)
            chunk, body = body[:cut], body[cut:]
            return {"type": "http.request", "body": chunk, "more_body": bool(body)}

        try:
            await BodyLimits(read_body, Limits())({"type": "http", "headers": []}, receive, None)
        except HTTPException:
            return True
        return False

    parts = [r"\\", r"\\", r"\"", "u0000", "ud83d", r"\ud83d\uDE00", r"\u00e9", "한", "😀"] * 4
    for _ in range(500):
        body = '"' + "".join(choices.choices([*parts, r"\u0000", r"\ud83d", r"\ude00"], k=8)) + '"'
        is_unstorable = any(sign == "\0" or "\ud800" <= sign <= "\udfff" for sign in json.loads(body))
        assert asyncio.run(is_refused(body.encode())) == is_unstorable, body
