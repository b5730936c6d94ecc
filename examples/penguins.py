"""Start the service, train a model on the Palmer penguins through its API, and keep serving. `make run` runs this."""

import argparse
import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import time
import urllib.error
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

DATA = Path(__file__).with_name("penguins.csv")
CREDIT = "Palmer penguins (Horst, Hill and Gorman; Palmer Station LTER; CC0)"
PENGUIN = {
    "island": "Biscoe",
    "bill_length_mm": 47.5,
    "bill_depth_mm": 15.0,
    "flipper_length_mm": 217,
    "body_mass_g": 5100,
    "sex": None,
    "year": 2009,
}


class Api:
    def __init__(self, address: str) -> None:
        self.address = address
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))  # loopback needs no proxy

    def call(self, path: str, body: bytes | dict[str, Any] | None = None) -> Any:
        """GET, or POST a body: bytes are a data file and a dict is JSON."""
        content_type = "text/csv" if isinstance(body, bytes) else "application/json"
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        request = urllib.request.Request(self.address + path, content, {"Content-Type": content_type})
        try:
            with self._opener.open(request) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            sys.exit(f"{path} answered {error.code}: {error.read().decode()}")


def train_and_predict(api: Api) -> None:
    dataset = api.call("/v1/datasets?name=penguins", DATA.read_bytes())
    print(f"\nUploaded {dataset['rows']} rows: {CREDIT}.")

    params = {"iterations": 200, "custom_metric": ["Accuracy"]}
    job = api.call("/v1/jobs", {"dataset": "penguins", "target": "species", "model_name": "penguins", "params": params})
    print(f"Training {job['id']} to tell the species. The first job on a machine also compiles the kernels.")
    while job["status"] in ("queued", "running"):
        job = api.call(f"/v1/jobs/{job['id']}?wait=30")
    if job["status"] != "succeeded":
        sys.exit(f"The job ended as {job['status']}: {job['error']}")

    model = api.call(f"/v1/models/{job['model_id']}")
    print(f"Trained {model['name']}@{model['version']}: {model['tree_count']} trees on the {job['device'].upper()}.")
    print(f"Accuracy on held-out rows: {model['metrics']['eval']['Accuracy']:.3f}")

    reply = api.call(f"/v1/models/{model['id']}/predict", {"rows": [PENGUIN]})
    species, probability = reply["predictions"][0], max(reply["probabilities"][0])
    print(f"A 5.1 kg penguin from Biscoe with 217 mm flippers: {species} (probability {probability:.2f})")


def wait_until_serving(server: subprocess.Popen[bytes], api: Api) -> None:
    while server.poll() is None:
        try:
            api.call("/healthz")
        except urllib.error.URLError:
            time.sleep(0.2)
        else:
            return
    sys.exit("The service stopped before it was ready.")


@contextmanager
def compiling_beside(environment: dict[str, str]) -> Iterator[None]:
    """Have another core compile some of the kernels that the first job on a machine needs, while the block runs."""
    command = [sys.executable, "-P", "-m", "boostyard.precompile", "--common"]
    with subprocess.Popen(command, env=environment, start_new_session=True) as compiler:
        try:
            yield
        finally:
            compiler.terminate()


def require_free(port: int) -> None:
    """Otherwise the penguins would go to whatever is listening there."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        sys.exit(f"Port {port} cannot be used: {error.strerror}. Choose another, as in `make run PORT=8001`.")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    port = parser.parse_args().port
    require_free(port)
    api = Api(f"http://127.0.0.1:{port}")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    command = [str(Path(sysconfig.get_path("scripts"), "boostyard")), "serve", "--port", str(port)]
    # A person reads this, even where `make` or an editor puts a pipe before the terminal.
    environment = {"BOOSTYARD_LOG_FORMAT": "text", **os.environ}
    with subprocess.Popen(command, env=environment) as server:
        try:
            with compiling_beside(environment):
                wait_until_serving(server, api)
                train_and_predict(api)
            print(f"\nBoostyard is serving at {api.address}. Open it for the dashboard. Ctrl-C stops it.")
            return server.wait()
        except KeyboardInterrupt:
            return 0
        finally:
            server.terminate()
            server.wait()


if __name__ == "__main__":
    sys.exit(main())
