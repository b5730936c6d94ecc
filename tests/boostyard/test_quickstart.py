"""The examples of docs/tutorial/quickstart.md, as they are written."""

import csv
import shutil
from pathlib import Path

import onnx
import pytest

from gpu_core import load_model
from tests.support.deployment import ROOT, Api, expect
from tests.support.pages import examples, printed_replies, run_python, run_shell

pytestmark = pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session")


@pytest.fixture
def clone(tmp_path: Path) -> Path:
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


def column(path: Path, name: str) -> list[str]:
    return [row[name] for row in csv.DictReader(path.read_text().splitlines())]


@pytest.mark.slow
def test_command_line_trains_the_same_model_with_and_without_a_service(api: Api, clone: Path) -> None:
    printed = run_shell(examples("tutorial/quickstart.md", "sh", api, "Command line"), clone)
    assert "bill_length_mm" in printed
    served = expect(200, api.get("/v1/models/species"))
    assert load_model(clone / "species.boostyard").fingerprint == served["fingerprint"]
    predicted, actual = column(clone / "served.csv", "prediction"), column(clone / "examples/penguins.csv", "species")
    assert column(clone / "predictions.csv", "prediction") == predicted
    assert sum(guess == truth for guess, truth in zip(predicted, actual, strict=True)) > 0.95 * len(actual)


def test_python_trains_predicts_promotes_and_exports(api: Api, clone: Path) -> None:
    printed = run_python(examples("tutorial/quickstart.md", "python", api, "Python"), clone)
    assert "['Chinstrap']" in printed.splitlines()
    assert expect(200, api.get("/v1/models/species"))["aliases"] == ["champion"]
    onnx.checker.check_model(clone / "species.onnx")


def test_curl_trains_predicts_and_downloads(api: Api, clone: Path) -> None:
    dataset, job, prediction = printed_replies(run_shell(examples("tutorial/quickstart.md", "sh", api, "curl"), clone))
    assert (dataset["rows"], job["status"]) == (344, "succeeded")
    assert (prediction["model_id"], prediction["predictions"]) == (job["model_id"], ["Chinstrap"])
    assert load_model(clone / "species.boostyard").classes == ("Adelie", "Chinstrap", "Gentoo")
