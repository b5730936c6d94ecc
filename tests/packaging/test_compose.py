"""compose.yaml and the Dockerfile name only commands, settings and targets that exist, and leave no server open."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml
from distributed import Client, Security
from kombu.exceptions import OperationalError

from app.core.queue import Queue
from app.core.settings import Settings
from tests.packaging.image import stages
from tests.support.deployment import Deployment
from tests.support.servers import PATIENCE_SECONDS, eventually, free_port, is_listening, stop

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]
OURS = {name: service for name, service in SERVICES.items() if "build" in service and "entrypoint" not in service}


@pytest.mark.parametrize("name", OURS)
def test_service_runs_a_real_command_with_real_settings(name: str, tmp_path: Path) -> None:
    service = OURS[name]
    assert service["build"]["target"] in stages(ROOT / "Dockerfile")
    assert Deployment(tmp_path, {}).run(*service["command"], "--help").returncode == 0
    known = {f"BOOSTYARD_{setting.upper()}" for setting in Settings.model_fields}
    assert {variable for variable in service["environment"] if variable.startswith("BOOSTYARD_")} <= known
    assert service["environment"]["BOOSTYARD_ADMIN_KEY"].startswith("${BOOSTYARD_ADMIN_KEY:?")


@pytest.mark.parametrize("name", ["dask-scheduler", "dask-worker"])
def test_dask_service_uses_real_options(name: str) -> None:
    verb, *arguments = SERVICES[name]["command"]
    usage = subprocess.check_output([sys.executable, "-m", "dask", verb, "--help"], text=True).split()
    assert {argument.partition("=")[0] for argument in arguments if argument.startswith("--")} <= set(usage)


def test_only_the_api_is_published_and_no_target_ends_as_root() -> None:
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["api"]
    found = stages(ROOT / "Dockerfile")
    for target in ("cpu", "cuda"):
        assert dict(found["installed"] + found[target])["USER"] not in ("root", "0")


def test_every_secret_is_required_and_has_no_default() -> None:
    text = (ROOT / "compose.yaml").read_text()
    assert set(re.findall(r"\$\{(\w+):\?", text)) == {"BOOSTYARD_ADMIN_KEY", "POSTGRES_PASSWORD", "REDIS_PASSWORD"}
    assert not re.search(r"(PASSWORD|KEY):?-", text)


def on_loopback(text: str, port: int, folder: Path) -> str:
    """A command's argument or a variable, for a server that runs here and not in a container."""
    text = re.sub(r"\$\{\w+:-(\w+)\}", r"\1", re.sub(r"\$\{REDIS_PASSWORD[^}]*\}", "chosen", text))
    text = re.sub("dask-scheduler|(?<=[@/])redis(?=:)", "127.0.0.1", text).replace(":8787", ":0")
    return re.sub("6379|8786", str(port), text).replace("/opt/boostyard/data", str(folder))


def test_redis_admits_the_service_and_nobody_without_the_password(tmp_path: Path) -> None:
    port = free_port()
    command = [on_loopback(part, port, tmp_path) for part in SERVICES["redis"]["command"]]
    url = on_loopback(SERVICES["api"]["environment"]["BOOSTYARD_BROKER_URL"], port, tmp_path)
    with subprocess.Popen([*command, "--bind", "127.0.0.1", "--port", str(port)], cwd=tmp_path) as server:
        try:
            eventually(lambda: is_listening(port, server), "Redis listens")
            Queue(Settings(broker_url=url)).check()
            with pytest.raises(OperationalError, match=r"(?i)authenticat"):
                Queue(Settings(broker_url=f"redis://127.0.0.1:{port}")).check()
        finally:
            stop(server)


@pytest.mark.slow
def test_dask_admits_only_the_holder_of_its_certificate(tmp_path: Path) -> None:
    port, maker, certificate = free_port(), SERVICES["dask-certificate"], tmp_path / "dask.pem"
    subprocess.run([*maker["entrypoint"], *maker["command"]], cwd=tmp_path, check=True)
    assert certificate.stat().st_mode & 0o077 == 0
    with ExitStack() as stack:
        for service in (SERVICES["dask-scheduler"], SERVICES["dask-worker"]):
            command = [on_loopback(part, port, tmp_path) for part in service["command"]]
            variables = {name: on_loopback(value, port, tmp_path) for name, value in service["environment"].items()}
            variables |= {"TMPDIR": str(tmp_path)}
            node = subprocess.Popen([sys.executable, "-m", "dask", *command], env=os.environ | variables)
            stack.callback(stop, node)
        holder = Security(tls_ca_file=str(certificate), tls_client_cert=str(certificate), tls_client_key=None)
        with Client(f"tls://127.0.0.1:{port}", security=holder, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(1, PATIENCE_SECONDS)
            assert [address[:6] for address in client.run(os.getpid)] == ["tls://"]
        with pytest.raises(OSError):
            Client(f"tcp://127.0.0.1:{port}", security=Security(require_encryption=False), timeout=2)
