"""One Dask cluster of three workers, each with an emulated GPU, for the tests that harm none of them."""

import pytest

from boostyard.pipeline.storage import Storage
from workers.sharding.local import local_cluster

# Python runs it as it starts. The hook stops Dask before it can reach for any other address.
SITE = """
import os, sys
from tests.emulator.inject import install

def keep_to_loopback(event, arguments):
    if event in ("socket.bind", "socket.connect") and isinstance(arguments[1], tuple):
        if arguments[1][0] not in ("127.0.0.1", "::1"):
            print("Not on loopback:", event, arguments[1], file=sys.stderr, flush=True)
            os._exit(3)

sys.addaudithook(keep_to_loopback)
install()
"""


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    (folder / "sitecustomize.py").write_text(SITE)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        with local_cluster(3) as running:
            patch.undo()
            yield running


@pytest.fixture
def storage(tmp_path):
    return Storage(str(tmp_path / "files"))
