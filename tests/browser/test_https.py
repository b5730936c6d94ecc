"""The dashboard behind a proxy that terminates TLS."""

import pytest

from tests.support.certificates import Authority
from tests.support.deployment import expect
from tests.support.proxy import tls_proxy_to
from tests.support.servers import PATIENCE_SECONDS

pytestmark = pytest.mark.slow


def test_signing_in_sets_a_secure_cookie_and_signing_out_removes_it(browser, api, tmp_path):
    key = expect(201, api.post("/v1/keys", json={"role": "admin"}))["key"]
    with (
        tls_proxy_to(api, Authority(tmp_path).server_context()) as url,
        browser.new_context(base_url=url, ignore_https_errors=True) as context,
    ):
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        page, requested = context.new_page(), []
        page.on("request", lambda request: requested.append(request.url))
        page.goto("/keys")
        page.get_by_label("API key").fill(key)
        page.get_by_role("button", name="Sign in").click()
        page.get_by_role("button", name="New key").wait_for()
        [cookie] = context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["sameSite"]) == (True, True, "Lax")
        page.get_by_role("button", name="Sign out").click()
        page.wait_for_url("/sign-in")
        assert context.cookies() == []
    assert [each for each in requested if not each.startswith((url, "data:"))] == []
