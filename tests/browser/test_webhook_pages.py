from typing import get_args

import pytest

from app.webhooks.tables import EventType
from tests.support.deployment import Deployment, churn_csv
from tests.support.receiver import receiving
from tests.support.servers import eventually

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
    page.get_by_label("URL").fill(f"http://user@{receiver.host}/")
    expect(page.get_by_role("checkbox")).to_have_count(len(get_args(EventType)))
    for event in ("Job cancelled", "Drift started"):
        page.get_by_label(event).check()
    page.get_by_role("button", name="Create").click()
    expect(page.get_by_role("alert")).to_contain_text("“URL” may hold no user")
    page.get_by_label("URL").fill(f"http://{receiver.host}/")
    page.set_viewport_size({"width": 360, "height": 700})
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.get_by_role("button", name="Create").click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_text("Copied")).to_be_visible()
    secret = page.locator(".secret pre")
    assert secret.inner_text().startswith("whsec_")
    assert page.evaluate("navigator.clipboard.readText()") == secret.inner_text()
    assert secret.evaluate("(shown) => shown.scrollWidth <= shown.clientWidth")
    page.set_viewport_size({"width": 1280, "height": 700})
    api.post(f"/v1/jobs/{api.submit(api.upload(churn_csv()))['id']}/cancel").raise_for_status()
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("cell", name="Job cancelled, Drift started", exact=True)).to_be_visible()
    page.get_by_role("link", name=receiver.host).click()
    expect(page.get_by_role("cell", name="Job cancelled")).to_be_visible()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No webhooks yet")).to_be_visible()


def test_a_refused_message_shows_as_failing_with_its_next_attempt_and_what_it_is_about(page, api, receiver):
    webhook = api.post("/v1/webhooks", json={"url": f"{receiver.url}/broken"}).headers["location"]
    dataset = api.upload(churn_csv())
    kept, deleted = (api.submit(dataset, model_name=name) for name in ("kept", "removed"))
    for job in (kept, deleted):
        api.post(f"/v1/jobs/{job['id']}/cancel").raise_for_status()
    api.delete(f"/v1/jobs/{deleted['id']}").raise_for_status()
    eventually(lambda: api.get(webhook).json()["retrying"] == 2, "both messages have been refused")

    page.goto("/webhooks")
    expect(page.get_by_role("cell", name="failing")).to_contain_text("2 messages will be sent again")
    page.get_by_role("link", name="broken").click()
    expect(page.locator("td .badge.bad")).to_have_text(["failing", "failing"])
    row = page.get_by_role("row", name="kept")
    expect(row).to_contain_text("The receiver answered 500")
    expect(row.locator("[data-title='Next attempt'] time")).to_be_visible()
    expect(row.get_by_role("link")).to_have_attribute("href", f"/jobs/{kept['id']}")
    expect(page.get_by_role("row", name="removed")).to_contain_text("(deleted)")
    api.delete(webhook).raise_for_status()
