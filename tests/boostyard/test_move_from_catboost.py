"""The examples of docs/how-to/move-from-catboost.md, as they are written."""

import re
from pathlib import Path

import catboost
import pandas as pd
import pytest

from tests.support.deployment import Api, expect, new_name
from tests.support.pages import examples, printed_replies, run_python, run_shell
from tests.support.weeks import customers

PAGE = "how-to/move-from-catboost.md"


@pytest.mark.slow
@pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session")
def test_a_script_and_its_cbm_become_a_champion_that_is_retrained(api: Api, tmp_path: Path) -> None:
    name = new_name()
    (tmp_path / "customers.csv").write_text(customers(0, 600))
    (tmp_path / "this-week.csv").write_text(customers(600, 4000))
    rows = pd.read_csv(tmp_path / "customers.csv")
    theirs = catboost.CatBoostClassifier(iterations=20, verbose=0, allow_writing_files=False, thread_count=1)
    theirs.fit(rows[["age", "spend", "plan"]], rows["churned"], cat_features=["plan"])
    theirs.save_model(tmp_path / f"{name}.cbm")
    expected = theirs.predict_proba([31, 42.5, "basic"])
    python, shell = (re.sub(r"churn\b", name, examples(PAGE, language, api)) for language in ("python", "sh"))

    error, *_, probabilities = run_python(python, tmp_path).splitlines()
    assert float(error) < 0.6
    assert list(map(float, probabilities.strip("[]").split())) == pytest.approx(expected)

    _, imported, _, prediction, schedule, _, run = printed_replies(run_shell(shell, tmp_path))
    assert prediction["probabilities"] == [pytest.approx(expected)]
    assert (run["outcome"], run["champion_id"]) == ("promoted", imported["id"]), run["reason"]
    assert expect(200, api.get(f"/v1/models/{name}@champion"))["id"] == run["model_id"]
    expect(204, api.delete(f"/v1/schedules/{schedule['id']}"))
