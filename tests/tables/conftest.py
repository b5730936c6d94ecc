import pytest

from tests.tables.service import Service


@pytest.fixture(scope="session")
def service(tmp_path_factory):
    return Service(tmp_path_factory.mktemp("tables"))
