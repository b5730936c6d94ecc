"""compose.yaml and the Dockerfile name only commands, settings and targets that exist."""

import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from app.settings import Settings
from tests.packaging.image import stages
from tests.service.deployment import Deployment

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
