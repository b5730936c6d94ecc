"""Heavy requests take turns in processes of their own, which stop when the client leaves."""

import gzip
import http.client
import json
import os
import select
from contextlib import closing, suppress

import httpx
import psutil
import pytest

from tests.gpu_core.tables.files import sheet_of
from tests.support.deployment import ROOT, Deployment, churn_csv, expect, new_name
from tests.support.servers import eventually

pytestmark = pytest.mark.slow

ROW = {"age": 30, "plan": "basic", "zip": "011", "joined": "2024-01-01"}
EXPLAIN, PREDICT = "/v1/models/churn/explain", "/v1/models/churn/predict"

# Python runs this as it starts. Work on rows with a column `hold` leaves its process id in a file and never ends.
HOLD = """
import os, time
from pathlib import Path
from gpu_core.tables.table import OpenTable

create = OpenTable.__init__

def hold(self, *arguments, **named):
    create(self, *arguments, **named)
    if "hold" in self.names:
        Path(__file__).with_name(f"held-{os.getpid()}").touch()
        time.sleep(3600)

OpenTable.__init__ = hold
"""
HELD_ROWS = "hold,a\n" + "1,2\n" * 20_000


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lane")


@pytest.fixture(scope="module")
def api(folder):
    (folder / "sitecustomize.py").write_text(HOLD)
    settings = {
        "BOOSTYARD_MAX_HEAVY_REQUESTS": "1",
        "BOOSTYARD_MAX_DECOMPRESSED_BYTES": "1GB",
        "PYTHONPATH": f"{folder}{os.pathsep}{ROOT}",
    }
    with Deployment(folder, settings) as deployment:
        api = deployment.listen("serve", "--device=cpu")
        api.train(api.upload(churn_csv(), name="churn"))
        yield api


def begin(api, path, body, kind="text/csv"):
    """Send a request, and leave its reply unread."""
    connection = http.client.HTTPConnection(api.base_url.host, api.base_url.port)
    connection.request("POST", path, body, {"Content-Type": kind})
    return closing(connection)


def held_process(folder):
    mark = eventually(lambda: next(folder.glob("held-*"), None), "the work has begun")
    mark.unlink()
    return psutil.Process(int(mark.name.removeprefix("held-")))


def test_light_requests_are_answered_while_heavy_ones_wait_their_turn(api, folder):
    with begin(api, EXPLAIN, json.dumps({"rows": [ROW]}), "application/json") as first:
        assert first.getresponse().status == 200
    with begin(api, PREDICT, HELD_ROWS) as running:
        held_process(folder)
        with begin(api, EXPLAIN, json.dumps({"rows": [ROW]}), "application/json") as waiting:
            assert len(expect(200, api.post(PREDICT, json={"rows": [ROW]}))["predictions"]) == 1
            assert len(expect(200, api.post(PREDICT, content=churn_csv(5)))["predictions"]) == 5
            api.upload(churn_csv())
            assert not select.select([waiting.sock], [], [], 0.5)[0]
            running.close()
            assert waiting.getresponse().status == 200


@pytest.mark.parametrize("path", [PREDICT, "/v1/datasets"])
def test_work_stops_and_leaves_no_file_when_its_client_leaves(api, folder, path):
    with begin(api, path, gzip.compress(HELD_ROWS.encode())):
        process = held_process(folder)
    eventually(lambda: not process.is_running(), "the process has ended")
    eventually(lambda: not list(folder.glob("*/files/scratch/*")), "the scratch files are gone")


def test_request_whose_client_leaves_while_it_waits_is_never_started(api, folder):
    name = new_name()
    with begin(api, PREDICT, HELD_ROWS):
        held_process(folder)
        with begin(api, f"/v1/datasets?name={name}", content := churn_csv(5000)):
            scratch = next(folder.glob("*/files/scratch"))
            eventually(lambda: len(content) in [file.stat().st_size for file in scratch.glob("*/*")], "it has arrived")
        eventually(lambda: len(list(scratch.iterdir())) == 1, "the service has seen the client leave")
    expect(200, api.post(EXPLAIN, json={"rows": [ROW]}))
    expect(404, api.get(f"/v1/datasets/{name}"))


def test_clients_that_leave_while_a_process_starts_do_not_keep_it_from_starting(api, folder):
    def is_answered_in_time():
        with suppress(httpx.TimeoutException):
            return api.post(EXPLAIN, json={"rows": [ROW]}, timeout=0.5).status_code == 200

    with begin(api, PREDICT, HELD_ROWS):
        held_process(folder)
    eventually(is_answered_in_time, "an impatient client is answered")


def test_quick_append_waits_for_the_slow_one_before_it(api, folder):
    name = api.upload(HELD_ROWS.replace("hold", "b"), name=new_name())["name"]
    with begin(api, path := f"/v1/datasets?name={name}&append=true", HELD_ROWS) as slow:
        held_process(folder)
        with begin(api, path, "b,a\n3,4\n") as quick:
            assert not select.select([quick.sock], [], [], 1)[0]
            slow.close()
            assert quick.getresponse().status == 201


def test_process_that_is_killed_fails_only_its_own_request(api, folder):
    with begin(api, PREDICT, HELD_ROWS) as connection:
        held_process(folder).kill()
        reply = connection.getresponse()
        assert reply.status == 503
        assert b"memory" in reply.read()
    expect(200, api.post(EXPLAIN, json={"rows": [ROW]}))


def test_long_json_is_scored_as_short_json_is(api):
    short = expect(200, api.post(PREDICT, json={"rows": [ROW]}))
    long = expect(200, api.post(PREDICT, json={"rows": [ROW] * 30_000}))
    assert long["probabilities"] == short["probabilities"] * 30_000
    [error] = expect(422, api.post(PREDICT, json={"rows": [*[ROW] * 30_000, ROW | {"age": "old"}]}))["errors"]
    assert (error["column"], error["row"]) == ("age", 30_001)


def test_small_file_of_a_large_table_is_handed_on_to_the_lane(api):
    assert len(api.upload("1 1000:1\n" * 100)["columns"]) == 1001


@pytest.mark.parametrize("path", [PREDICT, "/v1/datasets"])
def test_workbook_with_one_long_string_in_every_cell_is_refused(api, path):
    content = sheet_of('<row><c t="s"><v>0</v></c></row>' * 40_000, ["x" * 30_000])
    assert "BOOSTYARD_MAX_DECOMPRESSED_BYTES" in expect(413, api.post(path, content=content))["detail"]


def test_upload_in_the_lane_records_who_made_it(api):
    assert api.upload(churn_csv(5000))["created_by"] == "anonymous"
