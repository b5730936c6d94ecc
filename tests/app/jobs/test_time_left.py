"""When a job's or a study's time left is an upper bound, and what it then counts."""

from datetime import UTC, datetime, timedelta

import pytest

from app.jobs.tables import Job
from app.studies.base import progress_of
from app.studies.tables import Study
from boostyard.cli.terminal import time_left
from tests.support.deployment import ENDLESS, Api, churn_csv

START = datetime(2030, 1, 1, tzinfo=UTC)


@pytest.mark.slow
@pytest.mark.parametrize("stops_early", [False, True])
def test_time_left_keeps_within_a_time_limit_and_says_if_it_is_an_upper_bound(api: Api, stops_early: bool) -> None:
    params = ENDLESS | ({"early_stopping_rounds": 1_000_000} if stops_early else {})
    job = api.submit(api.upload(churn_csv()), params=params, time_limit_seconds=60)
    progress = api.under_way(job)["progress"]
    cancelled = api.post(f"/v1/jobs/{job['id']}/cancel").json()
    assert progress["remaining_is_upper_bound"] is stops_early
    assert progress["elapsed_seconds"] + progress["remaining_seconds"] <= 60.001
    assert cancelled["progress"]["remaining_is_upper_bound"] is False


@pytest.mark.parametrize(("settings", "expected"), [({}, (30 + 40, True)), ({"seconds": 600}, (30 + 10, False))])
def test_a_studys_upper_bound_gives_waiting_jobs_all_their_trees(settings, expected) -> None:
    params = {"resolved_params": {"iterations": 100, "od_type": "Iter"}}
    times = {"started_at": START, "finished_at": START + timedelta(seconds=10), "elapsed_seconds": 10}
    children = [
        Job(status="succeeded", stop_reason="early_stopping", finished_trees=25, **times, **params),
        Job(status="running", elapsed_seconds=5, remaining_seconds=30, **params),
        Job(status="queued", **params),
    ]
    study = Study(status="running", settings=settings, started_at=START, outline=params)
    progress = progress_of(study, children, START)
    assert (progress.remaining_seconds, progress.remaining_is_upper_bound) == expected


def test_lists_label_an_upper_bound() -> None:
    assert [time_left(20, False), time_left(20, True), time_left(None, True)] == ["20 s", "at most 20 s", None]
