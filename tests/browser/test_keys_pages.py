"""Keys in the dashboard. This module has a service of its own, since the first key changes it for good."""

import re

import pytest

from tests.support.deployment import churn_csv

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

STREAM = """(address) => new Promise((resolve, reject) => {
  const source = new EventSource(address);
  source.addEventListener("status", (event) => (source.close(), resolve(JSON.parse(event.data).status)));
  source.onerror = reject;
})"""


def make_key(page, name, role):
    page.get_by_role("button", name="New key").click()
    page.get_by_label("Name").fill(name)
    page.get_by_label("Role").select_option(role)
    page.get_by_role("button", name="Make the key").click()
    secret = page.locator(".secret pre").inner_text()
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("cell", name=name, exact=True)).to_be_visible()
    return secret


def sign_in(page, secret):
    page.get_by_label("API key").fill(secret)
    page.get_by_role("button", name="Sign in").click()


def test_first_key_then_signing_in_and_out_with_others(page, api):
    job = api.train(api.upload(churn_csv(), name="churn"))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/keys")
    admin = make_key(page, "<b>operator</b>", "admin")
    reader, scorer = make_key(page, "analyst", "read"), make_key(page, "shop", "predict")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/sign-in")

    page.goto("/models/churn?tab=use")
    for secret, complaint in (("byk_wrong", "not valid"), (scorer, "`read` role")):
        sign_in(page, secret)
        expect(page.get_by_role("alert")).to_contain_text(complaint)
    sign_in(page, reader)
    expect(page.get_by_role("group", name="curl")).to_contain_text("Authorization: Bearer $BOOSTYARD_API_KEY")
    expect(page.get_by_role("link", name="Keys")).to_have_count(0)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download Boostyard").click()
    assert download.value.path().stat().st_size
    assert page.evaluate(STREAM, f"/v1/jobs/{job['id']}/events") == "succeeded"
    assert page.evaluate("document.cookie") == ""

    page.goto("/workers")
    expect(page.get_by_role("heading", name="Workers")).to_be_visible()
    api.headers["Authorization"] = f"Bearer {admin}"
    [analyst] = [key for key in api.items("/v1/keys") if key["name"] == "analyst"]
    api.delete(f"/v1/keys/{analyst['id']}")
    page.wait_for_url(re.compile("/sign-in"))

    other_origin = f"//localhost:{api.base_url.port}"
    page.goto(f"/sign-in?next={other_origin}")
    sign_in(page, admin)
    page.wait_for_url(f"http://127.0.0.1:{api.base_url.port}{other_origin}")
    page.goto("/keys")
    page.get_by_role("row", name="shop").get_by_role("button", name="Revoke").click()
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    expect(page.get_by_role("row", name="shop")).to_contain_text("Revoked")
    assert not [url for url in requested if "byk_" in url]
