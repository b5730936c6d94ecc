"""Keys in the dashboard. This module has a service of its own, since the first key changes it for good."""

import re

import pytest

from tests.support.deployment import churn_csv
from tests.support.servers import eventually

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
    expect(page.get_by_role("cell", name=name).first).to_be_visible()
    return secret


def make_first_key_while_signing_in_fails(page):
    page.get_by_role("button", name="New key").click()
    expect(page.get_by_role("dialog")).to_contain_text("every program and browser without a key is cut off")
    page.get_by_label("Name").fill("<b>operator</b>")
    page.route("/sign-in", lambda route: route.fulfill(status=401), times=1)
    page.get_by_role("button", name="Make the key").click()
    expect(page.get_by_text("could not be signed in")).to_be_visible()
    page.once("dialog", lambda question: question.dismiss())
    page.evaluate("location.reload()")
    eventually(lambda: page.title() and page.errors[-1].startswith("a script opened"), "the browser has asked first")
    page.errors.pop()
    secret = page.locator(".secret pre").inner_text()
    page.get_by_role("button", name="Close").click()
    return secret


def sign_in(page, secret):
    page.get_by_label("API key").fill(secret)
    page.get_by_role("button", name="Sign in").click()


def test_first_key_then_signing_in_and_out_with_others(page, api):
    job = api.train(api.upload(churn_csv(), name="churn"))
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto("/keys")
    admin = make_first_key_while_signing_in_fails(page)
    sign_in(page, admin)
    expect(page.get_by_role("row", name="your key")).to_contain_text("<b>operator</b>")
    reader, scorer = make_key(page, "analyst", "read"), make_key(page, "shop", "predict")
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/sign-in")

    page.goto("/models/churn?tab=use")
    for secret, complaint in (("byk_wrong", "not valid"), (scorer, "read role")):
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

    def as_if_seeded(route):  # which saves starting another service
        route.fulfill(json={"items": [key | {"seeded": True} for key in api.items("/v1/keys")], "next": None})

    page.route("/v1/keys?*", as_if_seeded, times=1)
    page.reload()
    page.get_by_role("row", name="your key").get_by_role("button", name="Revoke").click()
    for warning in ("signed in with this key", "the last admin key", "boostyard keys create", "BOOSTYARD_ADMIN_KEY"):
        expect(page.get_by_role("dialog")).to_contain_text(warning)
    page.get_by_role("dialog").get_by_role("button", name="Revoke").click()
    page.wait_for_url(re.compile("/sign-in"))
