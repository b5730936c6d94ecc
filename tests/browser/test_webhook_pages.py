import pytest

from tests.support.deployment import Deployment, churn_csv
from tests.support.receiver import receiving

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def receiver():
    with receiving() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def api(receiver, tmp_path_factory):
    """With no worker, so that a job stays queued until it is cancelled."""
    with Deployment(tmp_path_factory.mktemp("service"), {"BOOSTYARD_WEBHOOK_HOSTS": receiver.host}) as deployment:
        assert deployment.run("migrate").returncode == 0
        yield deployment.listen("api")


def test_a_webhook_is_made_shows_its_deliveries_and_is_deleted(page, api, receiver):
    page.goto("/schedules")
    page.get_by_role("link", name="Webhooks").click()
    page.get_by_role("button", name="New webhook").click()
    page.get_by_label("URL").fill(f"http://{receiver.host}/")
    for event in ("job.cancelled", "drift.started"):
        page.get_by_label(event).check()
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("dialog")).to_contain_text("whsec_")
    api.post(f"/v1/jobs/{api.submit(api.upload(churn_csv()))['id']}/cancel").raise_for_status()
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("cell", name="job.cancelled, drift.started", exact=True)).to_be_visible()
    page.get_by_role("link", name=receiver.host).click()
    expect(page.get_by_role("cell", name="job.cancelled")).to_be_visible()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No webhooks yet")).to_be_visible()
