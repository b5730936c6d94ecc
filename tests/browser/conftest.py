"""Chromium, driven against one embedded service. Any console error or request to another host fails the test."""

import shutil

import pytest

from tests.support.deployment import Deployment
from tests.support.servers import PATIENCE_SECONDS

playwright = pytest.importorskip("playwright.sync_api")

# Chromium logs every 4xx reply as an error, even one that the page expects and shows.
_EXPECTED = "Failed to load resource: the server responded with a status of 4"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("service"), {}) as deployment:
        yield deployment.listen("serve", "--device=cpu")


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("The browser tests need chromium on PATH.")
    with playwright.sync_playwright() as driver:
        playwright.expect.set_options(timeout=1000 * PATIENCE_SECONDS)
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, api):
    """`page.goto("/jobs")` opens the service. `page.errors` is what the console has complained of so far."""
    origin = str(api.base_url).rstrip("/")
    context = browser.new_context(base_url=origin)
    context.set_default_timeout(1000 * PATIENCE_SECONDS)
    page = context.new_page()
    page.errors, requested = [], []
    page.on("console", lambda message: message.type == "error" and page.errors.append(message.text))
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("dialog", lambda dialog: page.errors.append(f"a script opened a dialog: {dialog.message}"))
    page.on("request", lambda request: requested.append(request.url))
    yield page
    context.close()
    assert [error for error in page.errors if not error.startswith(_EXPECTED)] == []
    assert [url for url in requested if not url.startswith((origin, "data:", "blob:"))] == []
