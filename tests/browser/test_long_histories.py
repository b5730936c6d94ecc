"""However much the service holds, a page has a bounded amount to draw."""

import math

import pytest
from sqlalchemy import insert, update

from app.core.context import Context
from app.core.settings import Settings
from app.jobs.tables import Job, JobMetric
from benchmarks.history import fill
from tests.support.deployment import Deployment

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

pytestmark = pytest.mark.slow

JOBS, ITERATIONS, SPIKE = 10_000, 100_000, 54_321


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("service"), {}) as deployment:
        deployment.run("migrate").check_returncode()
        api = deployment.listen("api")
        context = Context.open(Settings(data_dir=deployment.folder / "boostyard-data"))
        fill(context, JOBS, queued=1)
        api.long_job = api.get("/v1/jobs", params={"status": "succeeded", "limit": 1}).json()["items"][0]["id"]
        losses = [9.0 if iteration == SPIKE else 1 / math.sqrt(iteration + 1) for iteration in range(ITERATIONS)]
        shared = {"job_id": api.long_job, "elapsed_seconds": 1, "remaining_seconds": 1, "eval": {}}
        rows = [{"iteration": iteration, "learn": {"RMSE": loss}, **shared} for iteration, loss in enumerate(losses)]
        params = {"iterations": ITERATIONS, "eval_metric": "RMSE"}
        with context.database.write() as session:
            session.execute(insert(JobMetric), rows)
            session.execute(
                update(Job).filter_by(id=api.long_job).values(finished_trees=ITERATIONS, resolved_params=params)
            )
        context.database.engine.dispose()
        yield api


def test_a_long_curve_is_thinned_and_keeps_its_spike(page, api):
    page.goto(f"/jobs/{api.long_job}")
    expect(page.get_by_text("0.003162")).to_be_visible()
    points = page.locator(".js-plotly-plot").first.evaluate("plot => plot.data[0].x")
    assert len(points) < 1100
    assert {0, SPIKE, ITERATIONS - 1} <= set(points)


def test_a_long_list_is_shown_a_page_at_a_time(page):
    page.goto("/jobs")
    expect(page.get_by_role("checkbox").first).to_be_visible()
    assert page.get_by_role("checkbox").count() <= 100
    page.get_by_label("Status").select_option("failed")
    expect(page.get_by_role("cell", name="failed")).to_have_count(30)
