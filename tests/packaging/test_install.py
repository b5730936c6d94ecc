"""Installed outside the checkout, with only its declared dependencies, the product trains a model."""

import re
import secrets
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.packaging.environments import install, outside_environment, run, shipped_files
from tests.packaging.image import Image
from tests.support.deployment import ROOT, Api, expect
from tests.support.servers import eventually, is_listening

pytestmark = pytest.mark.slow

PACKAGES = ("app", "boostyard", "gpu_core", "migrations", "workers")
PATIENCE_SECONDS = 900


def first_model(uv: str, requirement: str, folder: Path) -> str:
    """Install into a new environment, run the penguin example there, and return what it printed."""
    python = install(uv, folder, ROOT / "requirements.lock", requirement)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    environment = outside_environment() | {"BOOSTYARD_KERNEL_CACHE": str(folder / "kernels")}
    command = [str(python), "-u", str(ROOT / "examples/penguins.py"), "--port", str(port)]
    output = ""
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as example:
        assert example.stdout is not None
        watchdog = threading.Timer(PATIENCE_SECONDS, example.terminate)
        watchdog.start()
        for line in example.stdout:
            output += line
            if line.startswith("Boostyard is serving at"):
                example.terminate()
        watchdog.cancel()
    assert example.returncode == 0, output
    return output


def assert_learned_the_species(output: str) -> None:
    accuracy = re.search(r"Accuracy on held-out rows: (\S+)", output)
    assert accuracy and float(accuracy[1]) > 0.9, output
    assert "flippers: Gentoo" in output


def test_wheel_holds_every_file_of_the_packages_and_no_other(wheel: Path, repository: Path) -> None:
    shipped = shipped_files(wheel)
    assert shipped == set(run("git", "ls-files", *PACKAGES, cwd=repository).splitlines())
    assert {".py", ".cu", ".cuh"} <= {Path(name).suffix for name in shipped}


def test_images_commands_install_a_service_that_trains_with_no_kernel_left_to_compile(
    uv: str, repository: Path, tmp_path: Path
) -> None:
    image, key = Image(repository, tmp_path, uv), secrets.token_hex(24)
    image.build("installed")
    image.build("cuda")
    compiled = set((tmp_path / "kernels").rglob("*.nbc"))
    assert not image.is_healthy()
    headers = {"Authorization": f"Bearer {key}"}
    with (
        image.start(BOOSTYARD_ADMIN_KEY=key) as server,
        Api(base_url=f"http://127.0.0.1:{image.port}", headers=headers, timeout=None, trust_env=False) as api,
    ):
        try:
            eventually(lambda: is_listening(image.port, server) and image.is_healthy(), "the health check passes")
            penguins = (ROOT / "examples/penguins.csv").read_bytes()
            params = {"iterations": 200, "custom_metric": ["Accuracy"]}
            model = f"/v1/models/{api.train(api.upload(penguins), 'species', params=params)['model_id']}"
            assert expect(200, api.get(model))["metrics"]["eval"]["Accuracy"] > 0.9
            assert expect(200, api.post(f"{model}/predict", content=penguins))["predictions"][0] == "Adelie"
        finally:
            server.terminate()
    assert server.returncode == 0
    assert compiled and set((tmp_path / "kernels").rglob("*.nbc")) == compiled


def test_install_from_a_git_url_trains_a_model(uv: str, repository: Path, tmp_path: Path) -> None:
    assert_learned_the_species(first_model(uv, f"boostyard @ git+{repository.as_uri()}", tmp_path))
