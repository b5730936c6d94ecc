"""Weeks of retraining against a running service."""

import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import pytest

from tests.support.deployment import Api, Json, expect, new_name
from tests.support.pages import examples, printed_replies, run_shell
from tests.support.weeks import add_schedule, begin_run, champion_id, customers, ended

pytestmark = pytest.mark.parametrize(
    "settings", ["embedded", pytest.param("postgres", marks=pytest.mark.slow)], indirect=True, scope="session"
)

PROBE = {"rows": [{"age": 20 + 6 * row, "spend": 9.5 * row, "plan": "basic"} for row in range(10)]}


def predict(api: Api, reference: str) -> Json:
    return expect(200, api.post(f"/v1/models/{reference}/predict", json=PROBE))


@contextmanager
def predicting(api: Api, reference: str) -> Iterator[list[Json]]:
    """The replies that a client gets while the block runs. An error of the client's is raised as it ends."""
    replies, stopped = [predict(api, reference)], Event()

    def keep_asking() -> None:
        while not stopped.wait(0.02):
            replies.append(predict(api, reference))

    with ThreadPoolExecutor(1) as pool:
        client = pool.submit(keep_asking)
        try:
            yield replies
        finally:
            stopped.set()
        client.result()


def test_six_weeks_promote_good_data_stop_bad_data_and_never_disturb_a_client(api: Api) -> None:
    name, trusting = new_name(), new_name()
    api.upload(customers(0, 600), name=name)
    trusted = api.upload(customers(19_000, 19_500), name=new_name())
    schedules = [
        add_schedule(api, name),
        add_schedule(api, trusting, {"dataset": name, "model_name": trusting}, promotion={"dataset": trusted["name"]}),
    ]

    def week(outcome: str) -> list[Json]:
        runs = [ended(api, run) for run in [begin_run(api, schedule) for schedule in schedules]]
        assert [run["outcome"] for run in runs] == [outcome, outcome], runs
        return runs

    first = week("promoted")
    assert first[0]["champion_score"] is None
    with predicting(api, f"{name}@champion") as replies:
        api.upload(customers(600, 4000), name=name, append="true")
        second = week("promoted")
        for run, earlier in zip(second, first, strict=True):
            assert run["champion_id"] == earlier["model_id"]
            assert run["challenger_score"] < run["champion_score"] < run["constant_score"]
            assert run["gain_interval"][0] < run["gain"] < run["gain_interval"][1]
        assert [run["rows"] for run in second] == [pytest.approx(4000 / 5, rel=0.1), 500]

        api.upload(customers(0, 4000), name=name)
        assert [run["job_id"] for run in week("skipped")] == [None, None]

        for labels in ("shuffled", "flipped"):
            api.upload(customers(0, 5000, labels), name=name)
            assert all("suspect" in run["reason"] for run in week("rejected"))

        api.upload(customers(0, 6000, without="spend"), name=name)
        assert all("Column 'spend', which the champion used" in run["reason"] for run in week("failed"))

    assert [champion_id(api, name), champion_id(api, trusting)] == [run["model_id"] for run in second]
    promoted = [first[0]["model_id"], second[0]["model_id"]]
    served = [reply["model_id"] for reply in replies]
    assert (served, sorted(set(served))) == (sorted(served), promoted)
    expected = {model_id: predict(api, model_id)["probabilities"] for model_id in promoted}
    assert all(reply["probabilities"] == expected[reply["model_id"]] for reply in replies)
    outcomes = [run["outcome"] for run in api.items(f"{schedules[0]}/runs", limit=4)]
    assert outcomes == ["failed", "rejected", "rejected", "skipped", "promoted", "promoted"]


def test_how_to_page_sets_up_weekly_retraining_with_curl(api: Api, tmp_path: Path) -> None:
    (tmp_path / "customers.csv").write_text(customers(0, 600))
    (tmp_path / "this-week.csv").write_text(customers(600, 3000))
    script = re.sub(r"churn\b", new_name(), examples("how-to/retraining.md", "sh", api))
    _, schedule, run, prediction, appended, runs, _ = printed_replies(run_shell(script, tmp_path))
    assert schedule["description"] == "At 03:00 on Monday (Europe/Berlin)"
    assert (run["outcome"], runs["items"]) == ("promoted", [run])
    assert prediction["model_id"] == run["model_id"]
    assert appended["rows"] == 3000
    expect(204, api.delete(f"/v1/schedules/{schedule['id']}"))
