"""What Back shows after signing out. This module has a service of its own, since it needs keys."""

import re
import shutil

import pytest

from tests.support.deployment import expect as expect_status

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def secret(api):
    return expect_status(201, api.post("/v1/keys", json={"name": "operator", "role": "admin"}))["key"]


@pytest.mark.parametrize("without", [[], ["--disable-back-forward-cache"]], ids=["HTTP cache", "back-forward cache"])
def test_back_after_signing_out_shows_the_sign_in_page(browser, api, secret, without):
    """Playwright turns the back-forward cache off, unless that argument of its own is left out."""
    with browser.browser_type.launch(executable_path=shutil.which("chromium"), ignore_default_args=without) as own:
        page = own.new_page(base_url=str(api.base_url))
        page.goto("/keys")
        page.get_by_label("API key").fill(secret)
        page.get_by_role("button", name="Sign in").click()
        expect(page.get_by_role("cell", name="operator your key")).to_be_visible()
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("/sign-in")

        page.evaluate("history.back()")
        expect(page).to_have_url(re.compile(r"/sign-in\?next=%2Fkeys"), timeout=30_000)
        expect(page.get_by_label("API key")).to_be_visible()
        expect(page.get_by_text("operator")).to_have_count(0)
