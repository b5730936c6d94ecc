"""`boostyard monitor`, and the page that teaches it."""

from pathlib import Path

import pandas as pd
import pytest

from tests.support.command import QUICK, Command
from tests.support.deployment import Api, new_name
from tests.support.pages import examples, run_python, run_shell
from tests.support.servers import eventually
from tests.support.weeks import NEVER_SOON, customers


@pytest.fixture
def name(boostyard: Command, api: Api, monkeypatch: pytest.MonkeyPatch) -> str:
    """The name of a model whose log is on, and of its dataset. today.csv holds 300 new rows."""
    monkeypatch.setenv("BOOSTYARD_URL", str(api.base_url))
    name = new_name()
    Path(f"{name}.csv").write_text(customers(0, 600))
    Path("today.csv").write_text(customers(600, 900, without="churned"))
    assert boostyard("train", f"{name}.csv", *QUICK, "--id-column=customer").code == 0
    assert boostyard("monitor", "set", name, "--log", "--id-column=customer").text.startswith("The log is on")
    return name


def test_set_changes_only_what_is_given(boostyard: Command, name: str) -> None:
    changed = boostyard("monitor", "set", name, "--keep-days=7", "--json").json
    assert changed == {"log": True, "id_column": "customer", "keep_days": 7}
    changed = boostyard("monitor", "set", name, "--no-log", "--id-column=", "--json").json
    assert changed == {"log": False, "id_column": None, "keep_days": 7}
    assert "--keep-days" in boostyard("monitor", "set", name).error(2)


def test_log_is_saved_and_deleted_and_holds_no_trial(boostyard: Command, name: str) -> None:
    for flags in ((), ("--no-monitor",)):
        assert boostyard("predict", name, "today.csv", *flags).code == 0
    assert boostyard("monitor", "rows", name, "-o", "log.parquet").code == 0
    assert len(pd.read_parquet("log.parquet")) == 300
    assert ".parquet" in boostyard("monitor", "rows", name, "-o", "log.csv").error()
    assert "latest row was served" in boostyard("monitor", "report", name, "--until=2020-01-01").text
    assert "no labelled rows" in boostyard("monitor", "compare", name, f"{name}@1").text
    assert boostyard("monitor", "delete", name).code == 0
    assert boostyard("monitor", "report", name, "--json").json["rows"] == 0


def test_pause_needs_on_drift(boostyard: Command) -> None:
    flags = (f"--cron={NEVER_SOON}", "--dataset=churn", "--target=churned", "--pause-hours=2")
    assert "--on-drift" in boostyard("schedules", "create", "weekly", *flags).error(2)


@pytest.mark.slow
def test_drift_leads_the_report_and_starts_a_run(boostyard: Command, name: str) -> None:
    flags = (f"--cron={NEVER_SOON}", f"--dataset={name}", "-tchurned", "--id-column=customer", "-piterations=10")
    schedule = boostyard("schedules", "create", name, *flags, "--on-drift", "--pause-hours=2", "--json").json
    assert schedule["on_drift"] == {"pause_hours": 2}
    pd.read_csv("today.csv").eval("spend = spend * 100").to_csv("cents.csv", index=False)
    assert boostyard("predict", name, "cents.csv").code == 0

    eventually(lambda: boostyard("schedules", "runs", name, "--json").json, "drift starts a run")
    assert "  drift  " in boostyard("schedules", "runs", name).text
    alarm, reason, *rest = boostyard("monitor", "report", name).text.splitlines()
    assert alarm.startswith(f"Traffic of {name}@1 began to drift")
    assert "'spend' is out of range" in reason
    assert any(line.startswith("spend ") for line in rest)


@pytest.mark.slow
def test_degraded_quality_leads_the_report(boostyard: Command, name: str) -> None:
    Path("flipped.csv").write_text(customers(600, 910, "flipped"))
    assert boostyard("predict", name, "today.csv").code == 0
    assert boostyard("monitor", "labels", name, "flipped.csv").text.startswith("Matched 300 of 310 labels")
    eventually(lambda: boostyard("monitor", "report", name).text.startswith(f"Quality of {name}@1"), "it is judged")
    assert "10 labels found no row" in boostyard("monitor", "report", name).text


@pytest.mark.slow
def test_how_to_page_goes_from_serving_to_retraining(boostyard: Command, api: Api, tmp_path: Path) -> None:
    Path("customers.csv").write_text(customers(0, 600))
    Path("today.csv").write_text(customers(600, 1200, without="churned"))
    Path("outcomes.csv").write_text(customers(600, 1200))
    page = "how-to/watch-a-model.md"
    printed = run_shell(examples(page, "sh", api) + "boostyard schedules run refresh --wait", tmp_path)
    for expected in ("churn has no alarm on", "Matched 600 of 600", "LIVE", "On 600 labelled rows", "Promoted: "):
        assert expected in printed
    assert api.get("/v1/datasets/customers").json()["rows"] == 1200

    drifted, losses = run_python(examples(page, "python", api), tmp_path).splitlines()
    assert drifted == "[]"
    assert all(0 < float(loss) < 0.7 for loss in losses.split())
