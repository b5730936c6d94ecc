import csv
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet
import pytest

from gpu_core import load_model
from tests.support.command import QUICK, Command
from tests.support.deployment import ROOT, churn_csv

ENVIRONMENT = {**os.environ, "PYTHONPATH": str(ROOT), "BOOSTYARD_URL": ""}


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["models"]])
def test_help_imports_nothing_heavy(arguments: list[str]) -> None:
    command = [sys.executable, "-X", "importtime", "-m", "boostyard", *arguments]
    result = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=True)
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert result.stdout.startswith("Usage: boostyard")
    assert "typer" in packages
    assert packages.isdisjoint({"app", "gpu_core", "httpx", "numpy", "pyarrow", "rich"})


def test_training_ends_with_metrics_features_and_the_file(boostyard: Command) -> None:
    result = boostyard("train", "churn.csv", *QUICK)
    rows = {line.split()[0]: line.split()[1:] for line in result.text.splitlines() if line}
    model = load_model("model.boostyard")
    assert float(rows["Logloss"][0]) == pytest.approx(model.metrics["eval"]["Logloss"], rel=1e-4)  # Five digits.
    assert rows["age"][0] == f"{model.importance()['age']:.1f}%"
    assert rows["Saved"][-1] == "model.boostyard"
    assert "10/10 trees" in result.stderr
    assert "Warning: Column 'zip' is read as categorical" in result.stderr
    assert sorted(path.name for path in Path().iterdir()) == ["churn.csv", "model.boostyard"]


def test_a_repeated_target_trains_one_model_of_them_all(boostyard: Command) -> None:
    Path("sums.csv").write_text("x,twice,less\n" + "".join(f"{x},{2 * x},{x - 9}\n" for x in range(25)))
    assert "A model of twice, less:" in boostyard("train", "sums.csv", "-t", "twice", "-t", "less", *QUICK[1:]).text
    header = next(csv.reader(io.StringIO(boostyard("predict", "model.boostyard", "sums.csv").text)))
    assert header == ["prediction_twice", "prediction_less"]


def test_groups_and_a_file_of_pairs_train_a_ranker(boostyard: Command) -> None:
    Path("results.csv").write_text("id,query,x,y\n" + "".join(f"r{x},q{x % 20},{x},0\n" for x in range(40)))
    Path("pairs.csv").write_text("winner,loser\n" + "".join(f"r{x},r{x + 20}\n" for x in range(20)))
    flags = ["--group-id=query", "--id-column=id", "--pairs=pairs.csv", *QUICK[1:]]
    assert "PairLogit" in boostyard("train", "results.csv", "-t", "y", *flags).text
    low, high = load_model("model.boostyard").predict({"x": [0, 39]})
    assert low > high


def test_flags_and_params_reach_the_model(boostyard: Command) -> None:
    flags = ["--depth=3", "--seed=7", "--ignore=joined", "--type=zip=numeric", "--positive-label=no"]
    params = ["-p", "l2_leaf_reg=5.5", "-p", 'cat_features=["age"]', "-p", "use_best_model=False", "-pnan_mode=Max"]
    outcome = boostyard("train", "churn.csv", *QUICK, *flags, *params, "-o", "m.bin", "--json").json
    model = load_model("m.bin")
    wanted = {"depth": 3, "random_seed": 7, "l2_leaf_reg": 5.5, "use_best_model": False, "nan_mode": "Max"}
    assert wanted.items() <= outcome["resolved_params"].items()
    assert (outcome["fingerprint"], model.positive_label) == (model.fingerprint, "no")
    kinds = {column.name: column.kind for column in model.columns}
    assert kinds == {"age": "categorical", "plan": "categorical", "zip": "numeric"}


def test_training_continues_a_model_file_on_an_eval_file(boostyard: Command) -> None:
    Path("later.csv").write_text(churn_csv(50))
    assert boostyard("train", "churn.csv", *QUICK, "--eval-fraction=0", "--json").json["metrics"]["eval"] == {}
    again = ["train", "churn.csv", *QUICK, "--init-model=model.boostyard", "--eval-data=later.csv"]
    assert "is an input" in boostyard(*again).error()
    outcome = boostyard(*again, "-p", "use_best_model=false", "-o", "more.boostyard", "--json").json
    assert (outcome["tree_count"], "Logloss" in outcome["metrics"]["eval"]) == (20, True)


@pytest.mark.parametrize(
    ("arguments", "code", "advice"),
    [
        (["train", "absent.csv", "-t", "y"], 1, "There is no file absent.csv"),
        (["train", ".", "-t", "y"], 1, "is a folder"),
        (["train", "churn.csv"], 2, "--target"),
        (["train", "churn.csv", "-t", "churn"], 1, "'churned'"),
        (["train", "churn.csv", "-t", "churned", "--dept=3"], 2, "--depth"),
        (["train", "churn.csv", *QUICK, "-p", "dept=3"], 1, "'depth'"),
        (["train", "churn.csv", *QUICK, "-p", "depth"], 2, "NAME=VALUE"),
        (["train", "churn.csv", *QUICK, "-p", "iterations=3"], 2, "set twice"),
        (["train", "churn.csv", *QUICK, "--type=plan=numeric"], 1, "churn.csv: Column 'plan' is numeric, but row 1"),
        (["train", "churn.csv", *QUICK, "--model-name=churn"], 2, "--url"),
        (["train", "churn.csv", *QUICK, "-o", "absent/model"], 1, "no folder absent"),
        (["train", "churn.csv", *QUICK, "-o", "model.cbm"], 1, "would not be a .cbm"),
        (["train", "churn.csv", *QUICK, "-o", "model.onnx"], 1, "End it in .boostyard"),
        (["predict", "churn@champion", "churn.csv"], 1, "--url"),
        (["predict", "churn.csv", "churn.csv"], 1, "not a Boostyard model"),
        (["predict", "model.boostyard", "churn.csv", "-o", "scores.xlsx"], 2, ".parquet"),
        (["jobs", "list", "--url=localhost"], 1, "http://"),
    ],
)
def test_mistake_ends_in_one_line(boostyard: Command, arguments: list[str], code: int, advice: str) -> None:
    assert advice in boostyard(*arguments).error(code)
    assert [path.name for path in Path().iterdir()] == ["churn.csv"]


def test_input_is_never_overwritten_even_through_a_link(boostyard: Command) -> None:
    Path("link.csv").symlink_to("churn.csv")
    assert boostyard("train", "churn.csv", *QUICK).code == 0
    assert "is an input" in boostyard("train", "churn.csv", *QUICK, "-o", "link.csv").error()
    assert "is an input" in boostyard("predict", "model.boostyard", "churn.csv", "-o", "link.csv").error()
    assert Path("churn.csv").read_text() == churn_csv()


def test_predictions_are_the_same_in_every_form(boostyard: Command) -> None:
    assert boostyard("train", "churn.csv", *QUICK).code == 0
    predict = ("predict", "model.boostyard", "churn.csv", "--keep=zip", "--raw")
    printed = list(csv.DictReader(io.StringIO(boostyard(*predict).text)))
    reply = boostyard(*predict, "--json").json
    assert boostyard(*predict, "-o", "scores.parquet", "--json").json == {"path": "scores.parquet", "warnings": []}
    saved = pyarrow.parquet.read_table("scores.parquet").to_pydict()
    assert [float(row["raw"]) for row in printed] == reply["raw"] == saved["raw"]
    assert (len(printed), printed[0]["zip"], set(saved["prediction"])) == (300, "001", {"yes", "no"})


def test_bad_row_leaves_the_earlier_output_alone(boostyard: Command) -> None:
    assert boostyard("train", "churn.csv", *QUICK).code == 0
    Path("bad.csv").write_text(churn_csv() + "old,basic,001,2024-01-01,no\n")
    Path("scores.csv").write_text("earlier")
    assert "row 301" in boostyard("predict", "model.boostyard", "bad.csv", "-o", "scores.csv").error()
    assert "row 301" in boostyard("predict", "model.boostyard", "bad.csv").error()
    assert Path("scores.csv").read_text() == "earlier"


def test_names_and_cells_stay_text(boostyard: Command) -> None:
    name = "[/bold]\x1b[2J"
    Path("odd.csv").write_text(churn_csv().replace("plan", name).replace("basic", "=1+1").replace("plus", "\x1b[2J"))
    trained = boostyard("train", "odd.csv", *QUICK, terminal=True).text
    scored = boostyard("predict", "model.boostyard", "odd.csv", "--keep", name, terminal=True)
    assert r"[/bold]\x1b[2J" in trained
    assert "\x1b[2J" not in trained + scored.text
    assert [line.split(",")[0] for line in scored.text.splitlines()[1:3]] == ['"\'=1+1"', r'"\x1b[2J"']
    assert "apostrophe" in scored.stderr
    assert r"\x1b[2J\n" in boostyard("train", "\x1b[2J\n", "-t", "y").error()


def test_closed_pipe_ends_quietly(boostyard: Command) -> None:
    assert boostyard("train", "churn.csv", *QUICK).code == 0
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        command = [sys.executable, "-m", "boostyard", "predict", "model.boostyard", "churn.csv"]
        result = subprocess.run(command, env=ENVIRONMENT, stdout=closed, stderr=subprocess.PIPE)
    assert (result.returncode, result.stderr) == (1, b"")


def test_ctrl_c_leaves_no_traceback_and_no_file(boostyard: Command, monkeypatch: pytest.MonkeyPatch) -> None:
    def press(*_: object) -> None:
        signal.default_int_handler(signal.SIGINT, None)

    monkeypatch.setattr("boostyard.progress.ProgressBar.update", press)
    result = boostyard("train", "churn.csv", *QUICK)
    assert (result.code, result.stdout, result.stderr.splitlines()[-1]) == (130, "", "Interrupted.")
    assert [path.name for path in Path().iterdir()] == ["churn.csv"]


def test_the_best_preset_averages_its_members(boostyard: Command) -> None:
    result = boostyard("train", "churn.csv", *QUICK, "--preset", "best", "--json")
    assert len(load_model("model.boostyard").stages) == 4
    assert "depth" not in result.json["resolved_params"]
    assert "40/40 trees" in result.stderr
