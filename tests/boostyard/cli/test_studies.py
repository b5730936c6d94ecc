"""Studies, from the Python client and the command line."""

import csv
import statistics
from pathlib import Path

import pyarrow.parquet
import pytest

from boostyard import BoostyardError, Client
from tests.support.command import Command
from tests.support.deployment import ENDLESS, Api

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::boostyard.BoostyardWarning")]

QUICK = ("churn.csv", "--target=churned", "--iterations=30", "--device=cpu")


@pytest.fixture
def client(api: Api, boostyard: Command, monkeypatch: pytest.MonkeyPatch):
    monkeypatch.setenv("BOOSTYARD_URL", str(api.base_url))
    with Client() as client:
        yield client


def test_cross_validation_gives_its_folds_mean_and_every_rows_prediction(client: Client, boostyard: Command) -> None:
    study = client.cross_validate("churn.csv", "churned", folds=3, iterations=10, use_best_model=False, progress=False)
    last = [job.score for job in study.jobs]
    assert study.result["eval"][study.metric]["mean"][-1] == pytest.approx(statistics.mean(last))
    assert "Splitting: stratified" in boostyard("studies", "watch", study.id).text
    assert study.id in boostyard("jobs", "watch", study.jobs[0].job_id).text
    assert study.id in boostyard("studies", "list").text

    saved = pyarrow.parquet.read_table(client.download_predictions(study.id, "folds.parquet"))
    assert sorted(saved["row"].to_pylist()) == list(range(1, 301))
    assert boostyard("studies", "predictions", study.id, "-o", "folds.csv").code == 0
    assert [int(row["fold"]) for row in csv.DictReader(Path("folds.csv").read_text().splitlines())] == saved[
        "fold"
    ].to_pylist()

    assert boostyard("studies", "delete", study.id).code == 0
    assert study.id not in [job.study_id for job in client.jobs()]


def test_tuning_searches_the_given_space_and_names_its_model(client: Client, boostyard: Command) -> None:
    search = ("--search=depth=2,3", "--search=learning_rate=0.05..0.3:log")
    shown = boostyard("studies", "tune", *QUICK, *search, "--trials=2", "--model-name=tuned").text
    study = client.study(next(client.studies(kind="tuning")).id)
    space = {"depth": {"choices": [2, 3]}, "learning_rate": {"low": 0.05, "high": 0.3, "log": True}}
    assert study.request["space"] == space
    assert f"The model is tuned@1 ({study.model_id})" in shown
    assert f"it scores {study.result['test_score']:.5g}" in shown
    client.delete_model(study.model_id)
    assert "Its model has been deleted." in boostyard("studies", "watch", study.id).text


def test_feature_evaluation_gives_each_set_a_line(client: Client, boostyard: Command) -> None:
    study = boostyard("studies", "evaluate-features", *QUICK, "--feature=zip", "--set=who=age,plan", "--json").json
    sets = study["result"]["feature_sets"]
    assert {each["name"]: each["columns"] for each in sets} == {"zip": ["zip"], "who": ["age", "plan"]}
    lines = [line.split()[:2] for line in boostyard("studies", "watch", study["id"]).text.splitlines()]
    assert all([each["name"], each["verdict"]] in lines for each in sets)


def test_watching_a_cancelled_study_fails(client: Client, boostyard: Command) -> None:
    study = client.cross_validate("churn.csv", "churned", params=ENDLESS, wait=False)
    assert boostyard("studies", "cancel", study.id, "--json").json["status"] == "cancelled"
    watched = boostyard("studies", "watch", study.id)
    assert watched.code == 1 and "was cancelled" in watched.stderr


def test_failed_study_names_its_cause(client: Client, boostyard: Command) -> None:
    failed = boostyard("studies", "cross-validate", *QUICK, "--folds=2", "-p", "used_ram_limit=1kb")
    assert failed.code == 1 and "used_ram_limit is 1kb" in failed.stderr.splitlines()[-1]


def test_refused_study_leaves_no_upload(client: Client, boostyard: Command) -> None:
    before = list(client.datasets())
    with pytest.raises(BoostyardError, match="dept"):
        client.tune("churn.csv", "churned", space={"dept": {"low": 2, "high": 4}})
    assert "nowhere" in boostyard("studies", "evaluate-features", *QUICK, "--feature=nowhere").error()
    assert "absent" in boostyard("studies", "cross-validate", *QUICK, "--init-model=absent", "--time-limit=9").error()
    assert "depth=4..8" in boostyard("studies", "tune", *QUICK, "--search=depth").error(2)
    assert list(client.datasets()) == before
