"""The workers page of a service whose NVIDIA driver is too old."""

import pytest

from tests.emulator.runtime import Gpu, settings_for
from tests.support.deployment import Deployment

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    with Deployment(folder, settings_for(Gpu(driver_is_too_old=True), folder)) as deployment:
        yield deployment.listen("serve")


def test_workers_page_gives_the_cause_and_the_remedy(page):
    page.goto("/workers")
    expect(page.get_by_text("trains on the CPU. The NVIDIA driver is too old")).to_contain_text("Update the driver")
