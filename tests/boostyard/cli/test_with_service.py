import json
import socket
from pathlib import Path

import pytest

from gpu_core import load_model
from tests.support.command import QUICK, Command
from tests.support.deployment import ENDLESS, Api, churn_csv, new_name
from tests.support.weeks import add_schedule, customers


@pytest.fixture(autouse=True)
def service(api: Api, boostyard: Command, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("BOOSTYARD_URL", str(api.base_url))


@pytest.mark.parametrize("flags", [[], ["--refit", "--time-column=joined"], ["-p", 'cat_features=["size"]']])
def test_model_and_predictions_are_those_made_with_no_server(boostyard: Command, flags: list[str]) -> None:
    # As categories, these sizes are not spelled in the file as they are in the model.
    header, *rows = churn_csv().splitlines()
    sizes = [("NA" if row.endswith("yes") else "2.50") if number % 4 else "1" for number, row in enumerate(rows)]
    data = f"{new_name()}.csv"
    Path(data).write_text("\n".join(map(",".join, zip([header, *rows], ["size", *sizes], strict=True))))
    here = boostyard("train", data, *QUICK, *flags, "--json", "--url=").json
    there = boostyard("train", data, *QUICK, *flags, "--json", "-o", "theirs.boostyard").json
    assert {name for name in here if here[name] != there[name]} == {"model", "path", "model_id", "job_id"}
    assert load_model("theirs.boostyard").fingerprint == here["fingerprint"]
    scores = [boostyard("predict", outcome["model"], data, "--keep=zip").text for outcome in (here, there)]
    assert scores[0] == scores[1]
    reasons = [boostyard("explain", outcome["model"], data, "--keep=zip").text for outcome in (here, there)]
    assert reasons[0] == reasons[1]
    assert reasons[0].replace('"', "").startswith("zip,base_value,contribution_")


def test_part_is_listed_refused_a_second_time_and_removed(boostyard: Command) -> None:
    name = new_name()
    append = ("datasets", "upload", "churn.csv", "--name", name, "--append")
    boostyard(*append[:-1])
    assert f"came with {name}@1" in boostyard(*append).error()
    boostyard(*append, "--allow-duplicate")
    assert boostyard("datasets", "parts", name).text.splitlines()[-1].split() == ["2", "append", "301", "300"]
    assert f"{name}@3: 300 rows" in boostyard("datasets", "remove-part", name, "1").text


def test_dataset_is_uploaded_appended_viewed_and_trained_on(boostyard: Command) -> None:
    name = new_name()
    assert boostyard("datasets", "upload", "churn.csv", "--name", name, "--type=age=categorical").code == 0
    append = ("datasets", "upload", "churn.csv", "--name", name, "--append")
    assert f"{name}@2: 600 rows" in boostyard(*append, "--allow-duplicate").text
    viewed = boostyard("datasets", "view", name).text
    assert ["age", "categorical", "0", "53"] in (line.split()[:4] for line in viewed.splitlines())
    assert "Read as csv" in boostyard("datasets", "view", f"{name}@1").text
    listed = boostyard("datasets", "list", "--name", name, "--limit=1")
    assert [line.split()[0] for line in listed.text.splitlines()] == ["DATASET", f"{name}@2"]
    assert "--limit" in listed.stderr
    assert f"The model is {name}@1" in boostyard("train", name, *QUICK, "--eval-data=churn.csv").text
    assert len(boostyard("predict", name, f"{name}@1", "--json").json["predictions"]) == 300
    assert "There is no file absent.csv" in boostyard("train", "absent.csv", *QUICK).error()


def test_read_options_settle_a_file_and_later_rows_are_read_alike(boostyard: Command) -> None:
    name = new_name()
    rows = [f"{1 + row % 12:02}/{1 + row % 7:02}/2024;{1 + row % 5}.250;{row % 12 + row % 5}" for row in range(90)]
    Path(data := f"{name}.csv").write_text("\n".join(["day;price;y", *rows, "01/01/2024;n/k;1"]))
    train = ("train", data, *QUICK[1:], "--target=y", "--json")
    assert "date_order" in boostyard(*train).stderr
    flags = ["--read=date_order=DMY", "--read=decimal_mark=,", "--read=missing_values=n/k,-"]
    here, there = boostyard(*train, *flags, "--url=").json, boostyard(*train, *flags).json
    assert here["fingerprint"] == there["fingerprint"]

    Path("clean.csv").write_text("day,price\n2024-04-11,3250\n")
    Path("later.csv").write_text("day;price\n11/04/2024;3.250\n")
    expected = boostyard("predict", there["model"], "clean.csv").text
    assert boostyard("predict", there["model"], "later.csv").text == expected
    assert boostyard("predict", here["model"], "later.csv", *flags).text == expected
    assert "--read is for files" in boostyard("predict", there["model"], name, *flags).error()
    assert "`date_order`" in boostyard("predict", here["model"], "later.csv", "--read=date_order=DM", "--url=").error()

    retyped = boostyard("datasets", "retype", name, "--type=y=categorical", "--json").json
    assert [column["type"] for column in retyped["columns"]] == ["datetime", "numeric", "categorical"]


def test_model_is_promoted_rolled_back_and_downloaded(boostyard: Command) -> None:
    name = new_name()
    first, _ = (
        boostyard("train", "churn.csv", *QUICK, "--model-name", name, f"--depth={depth}", "--json").json
        for depth in (2, 3)
    )
    assert boostyard("models", "promote", f"{name}@1", "--json").json["aliases"] == ["champion"]
    assert boostyard("models", "promote", name).text == f"{name}@champion is now {name}@2.\n"
    assert boostyard("models", "rollback", name, "--json").json["version"] == 1
    rows = boostyard("models", "list", "--name", name).text.splitlines()[1:]
    assert [row.split()[:2] for row in rows] == [[f"{name}@2", "-"], [f"{name}@1", "champion"]]
    assert boostyard("models", "download", f"{name}@champion").code == 0
    assert load_model(f"{name}-1.boostyard").fingerprint == first["fingerprint"]
    assert "exists" in boostyard("models", "download", f"{name}@champion").error()
    assert boostyard("models", "download", name, "-o", "m.json", "--json").json["format"] == "catboost"
    assert '"features_info"' in Path("m.json").read_text()
    assert "End it in .onnx" in boostyard("models", "download", name, "-o", "m.json", "--format=onnx").error()
    assert f"The model is {name}@1" in boostyard("jobs", "watch", first["job_id"]).text


def test_time_limit_stops_a_job_and_says_so(boostyard: Command) -> None:
    endless = ("--iterations=100000", "--time-limit=0.1")
    assert "stopped at the time limit" in boostyard("train", "churn.csv", "--target=churned", *endless).text


def test_cancelled_job_is_listed_and_fails_its_watcher(boostyard: Command, api: Api) -> None:
    job_id = api.under_way(api.submit(api.upload(churn_csv()), params=ENDLESS))["id"]
    running = boostyard("jobs", "list", "--status=running")
    assert boostyard("jobs", "cancel", job_id).text == f"Cancelled {job_id}.\n"
    assert running.text.splitlines()[1].split()[:2] == [job_id, "running"]
    watched = boostyard("jobs", "watch", job_id, "--json")
    assert (watched.code, json.loads(watched.stdout)["status"]) == (1, "cancelled")
    assert boostyard("jobs", "list", "--status=running", "--json").json == []


def test_failed_job_ends_with_its_reason(boostyard: Command) -> None:
    result = boostyard("train", "churn.csv", *QUICK, "-p", "used_ram_limit=1kb", "--json")
    assert (result.code, result.stdout) == (1, "")
    assert result.stderr.splitlines()[-1].startswith("Error: Job job_")
    assert "used_ram_limit" in result.stderr.splitlines()[-1]


def test_schedule_is_created_paused_run_and_resumed(boostyard: Command, api: Api) -> None:
    name = api.upload(churn_csv(1500), name=new_name())["name"]
    job = ["--dataset", name, "-t", "churned", "-p", "iterations=10", "-p", "learning_rate=0.3"]
    created = boostyard("schedules", "create", name, "--cron=0 3 29 2 *", *job, "--alias=live", "--json").json
    assert (created["job"]["params"]["iterations"], created["promotion"]["alias"]) == (10, "live")
    assert boostyard("schedules", "pause", name, "--json").json["paused"]
    run = boostyard("schedules", "run", name, "--wait", "--json").json
    assert run["reason"] in boostyard("schedules", "runs", name).text
    assert boostyard("schedules", "list").text.splitlines()[1].split()[:4] == [name, "paused", "-", run["outcome"]]
    assert "It next runs in" in boostyard("schedules", "resume", name).text


def test_suspect_batch_is_listed_and_accepted(boostyard: Command, api: Api) -> None:
    name = api.upload(customers(0, 1500), name=new_name())["name"]
    add_schedule(api, name)
    boostyard("schedules", "run", name, "--wait")
    api.upload(customers(1500, 1800, "flipped"), name=name, append="true")
    (batch,) = boostyard("schedules", "run", name, "--wait", "--json").json["set_aside"]
    assert batch in boostyard("schedules", "set-aside", name).text
    assert f"Accepted 300 rows of {name}@2" in boostyard("schedules", "accept", name, batch).text


def test_unreachable_service_ends_in_one_line(boostyard: Command) -> None:
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))  # Ours, and not listening.
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        assert f"Cannot reach {url}" in boostyard("train", "churn.csv", *QUICK, "--url", url).error()


@pytest.mark.parametrize("mistake", [["-p", "dept=3", "--eval-data=churn.csv"], ["--eval-data=empty.csv"]])
def test_refused_job_leaves_no_dataset_behind(boostyard: Command, api: Api, mistake: list[str]) -> None:
    Path("empty.csv").touch()
    before = api.items("/v1/datasets")
    assert boostyard("train", "churn.csv", *QUICK, *mistake).code == 1
    assert api.items("/v1/datasets") == before


def test_everything_can_be_deleted_once_nothing_holds_it(boostyard: Command, api: Api) -> None:
    name = api.upload(churn_csv(), name=new_name())["name"]
    job_id = boostyard("train", name, *QUICK, "--json").json["job_id"]
    job = ["--dataset", name, "-t", "churned", "--trusted", name]
    created = boostyard("schedules", "create", name, "--cron=0 3 29 2 *", *job, "--preset=best", "--json").json
    assert (created["promotion"]["dataset"], created["job"]["preset"]) == (name, "best")
    assert "needed by schedule" in boostyard("datasets", "delete", f"{name}@1").error()
    assert "needs an id or a version" in boostyard("models", "delete", name).error()
    for kind, reference in {"schedules": name, "models": f"{name}@1", "jobs": job_id, "datasets": f"{name}@1"}.items():
        assert boostyard(kind, "delete", reference, "--json").json == {"deleted": reference}
        assert api.get(f"/v1/{kind}/{reference}").status_code == 404


def test_default_jobs_intervals_and_corrected_probabilities_need_no_server(boostyard: Command) -> None:
    for options, flag, column in (
        (["--target=age"], "--interval=0.8", "interval_high"),
        (["--target=churned", "-p", "scale_pos_weight=3"], "--corrected", "corrected_probability_yes"),
    ):
        model = boostyard("train", "churn.csv", *options, "--json", "-o", "theirs.boostyard").json["model"]
        here, there = (boostyard("predict", each, "churn.csv", flag).text for each in ("theirs.boostyard", model))
        assert here == there and here.splitlines()[0].endswith(f'"{column}"')
    assert "for regression" in boostyard("predict", "theirs.boostyard", "churn.csv", "--interval=0.8", "--url=").error()


def test_threshold_is_set_as_a_number_a_metric_or_costs(boostyard: Command) -> None:
    model = boostyard("train", "churn.csv", *QUICK, "--json").json["model"]
    assert boostyard("models", "threshold", model, "0.3").text.strip().endswith(f"is {model} with the threshold 0.3.")
    for rule in ("F1", '{"false_positive": 1, "false_negative": 5}'):
        assert 0 < boostyard("models", "threshold", model, rule, "--json").json["threshold"] < 1
