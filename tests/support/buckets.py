"""A throwaway S3 server on a loopback port."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from moto.server import ThreadedMotoServer

from tests.support.servers import PATIENCE_SECONDS

BUCKET = "private-bucket"
SECRET = "dummy-secret"


@contextmanager
def s3_server() -> Iterator[dict[str, str]]:
    """Gives the variables that reach it. With an endpoint and keys given, nothing asks a cloud's metadata service."""
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    try:
        # The first request makes moto import its S3 code, which takes a busy machine longer than httpx would wait.
        httpx.put(f"{endpoint}/{BUCKET}", trust_env=False, timeout=PATIENCE_SECONDS).raise_for_status()
        yield s3_variables(endpoint)
    finally:
        server.stop()


def s3_variables(endpoint: str) -> dict[str, str]:
    keys = {"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": SECRET}
    return {"AWS_ENDPOINT_URL": endpoint, "AWS_REGION": "us-east-1", **keys}
