"""The light wheel works inside a project that has an `app` and `workers` of its own, and never imports them."""

import json
import shutil
from pathlib import Path

import pytest

from tests.packaging.environments import build, install, refusal, run, shipped_files
from tests.support.deployment import ROOT, Deployment

pytestmark = pytest.mark.slow

LEFT_OUT = {"boostyard/launcher.py", "boostyard/precompile.py", "boostyard/cli/local_keys.py"}
TRAIN = (
    "train",
    "penguins.csv",
    "--target=species",
    "--iterations=20",
    "--learning-rate=0.3",
    "--device=cpu",
    "--json",
)

SCRIPT = """
import csv
from boostyard.estimators import BoostyardClassifier

rows = list(csv.DictReader(open("penguins.csv")))
species = [row.pop("species") for row in rows]
model = BoostyardClassifier(iterations=20, learning_rate=0.3).fit(rows, species)
print(model.score(rows, species))
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("project")
    for package in ("app", "workers", "migrations"):
        (folder / package).mkdir()
        (folder / package / "__init__.py").write_text(f"raise SystemExit('Imported {package}.')")
    shutil.copy(ROOT / "examples/penguins.csv", folder)
    return folder


@pytest.fixture(scope="module")
def python(uv: str, repository: Path, project: Path) -> Path:
    return install(
        uv, project, ROOT / "requirements.lock", f"boostyard-light @ git+{repository.as_uri()}#subdirectory=light"
    )


def test_wheel_holds_the_two_packages_without_what_starts_the_service(
    uv: str, repository: Path, tmp_path: Path
) -> None:
    tracked = set(run("git", "ls-files", "boostyard", "gpu_core", cwd=repository).splitlines())
    assert shipped_files(build(uv, repository / "light", tmp_path)) == tracked - LEFT_OUT


def test_install_brings_no_more_packages_than_the_manual_says(uv: str, python: Path) -> None:
    installed = json.loads(run(uv, "pip", "list", "--python", python, "--format=json"))
    assert len(installed) - 1 <= 26


def test_it_trains_and_predicts_as_a_service_that_it_calls_does(python: Path, project: Path, tmp_path: Path) -> None:
    boostyard = (python, "-m", "boostyard")
    here = json.loads(run(*boostyard, *TRAIN, cwd=project))
    predictions = run(*boostyard, "predict", "model.boostyard", "penguins.csv", cwd=project)
    assert predictions.splitlines()[1].startswith('"Adelie"')
    assert "contribution_island" in run(*boostyard, "explain", "model.boostyard", "penguins.csv", cwd=project)
    with Deployment(tmp_path, {}) as deployment:
        url = f"--url={deployment.listen('serve', '--device=cpu').base_url}"
        there = json.loads(run(*boostyard, *TRAIN, url, cwd=project))
        assert run(*boostyard, "predict", there["model_id"], "penguins.csv", url, cwd=project) == predictions
    assert here["fingerprint"] == there["fingerprint"]


@pytest.mark.parametrize(
    "command",
    [
        ("serve",),
        ("api",),
        ("worker",),
        ("migrate",),
        ("keys", "list"),
        ("orphans", "list"),
        ("orphans", "remove", "--all"),
        (*TRAIN, "--shards=2"),
    ],
    ids=lambda command: "-".join(command[:2]),
)
def test_a_command_of_the_service_says_what_to_install(python: Path, project: Path, command: tuple[str, ...]) -> None:
    assert "install boostyard" in refusal(python, "-m", "boostyard", *command, cwd=project)


def test_extras_bring_the_estimators_and_onnx(uv: str, repository: Path, project: Path, tmp_path: Path) -> None:
    python = install(uv, tmp_path, ROOT / "requirements.lock", f"{repository / 'light'}[sklearn,onnx]")
    export = 'model.save_model("model.onnx", format="onnx")'
    assert float(run(python, "-c", SCRIPT + export, cwd=project)) > 0.9
    assert (project / "model.onnx").stat().st_size
