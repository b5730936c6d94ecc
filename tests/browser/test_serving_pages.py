"""The model and worker pages, used as a person would."""

import csv
import io
import json
import os
import subprocess
import sys

import pytest

from tests.support.deployment import ENDLESS, ROOT, churn_csv, new_name

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
QUOTES = 'it\'s "$HOME" `id` \\n'
QUICK = {"iterations": 20, "learning_rate": 0.3, "depth": 3}


@pytest.fixture(scope="module")
def churn(api):
    return api.upload(churn_csv(400), name=new_name())


@pytest.fixture(scope="module")
def job(api, churn):
    return api.train(churn, params=QUICK, model_name=new_name())


@pytest.fixture(scope="module")
def awkward(api):
    """The id of a model of three classes, whose names and values are markup and quotes."""
    file = io.StringIO()
    kinds = (MARKUP, "<b>b</b>", "c")
    rows = [(row % 3, (QUOTES, "plain")[row % 2], row % 7 or "", kinds[row % 3]) for row in range(150)]
    csv.writer(file).writerows([(MARKUP, QUOTES, "first is missing", "kind"), *rows])
    return api.train(api.upload(file.getvalue(), name=new_name()), "kind", params=QUICK)["model_id"]


def test_a_row_is_scored_and_explained(page, api, job):
    page.goto(f"/models/{job['model_id']}?tab=predict")
    expect(page.get_by_role("combobox", name="plan")).to_have_value("basic")
    for age, label in (("20", "yes"), ("66", "no")):
        page.get_by_label("age", exact=True).fill(age)
        page.keyboard.press("Enter")
        expect(page.locator(".chart").get_by_text(f"age = {age}", exact=True)).to_be_visible()
        expect(page.locator("output")).to_have_text(label)

    page.get_by_label("age", exact=True).fill("old")
    page.get_by_role("button", name="Predict").click()
    expect(page.get_by_role("alert")).to_contain_text("old")


def test_quality_says_when_it_includes_training_rows(page, job):
    page.goto(f"/models/{job['model_id']}")
    expect(page.get_by_text("They are left out here")).to_be_visible()
    for name in ("ROC curve", "Calibration", "SHAP summary"):
        expect(page.get_by_role("img", name=name).locator(".trace").first).to_be_attached()
    expect(page.get_by_text("of the model from before the refit")).to_be_visible()
    page.get_by_label("Before the refit").uncheck()
    expect(page.get_by_role("alert")).to_contain_text("the rows that its job held out")
    page.get_by_label("Leave out training rows").uncheck()
    expect(page.get_by_text("better than it will do on new ones")).to_be_visible()


def test_a_downloaded_regressor_can_be_imported_and_used(page, api, churn, tmp_path):
    regressor = api.train(churn, "age", params=QUICK, model_name=new_name())
    page.goto(f"/models/{regressor['model_id']}?tab=use")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download Boostyard").click()
    download.value.save_as(file := tmp_path / "ages-1.boostyard")

    page.goto("/models")
    page.get_by_role("button", name="Import a model").click()
    page.get_by_label("Model file").set_input_files(file)
    page.get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_role("heading", name="ages@1")).to_be_visible()
    expect(page.get_by_text("its training rows are unknown")).to_be_visible()
    expect(page.get_by_role("img", name="Residuals").locator(".trace")).to_be_attached()

    page.get_by_role("link", name="Predict").click()
    page.get_by_role("button", name="Predict").click()
    row = dict.fromkeys(["plan", "zip", "joined", "churned"])
    [predicted] = api.post("/v1/models/ages/predict", json={"rows": [row]}).json()["predictions"]
    assert float(page.locator("output").inner_text()) == pytest.approx(predicted, rel=1e-4)  # Five digits are shown.


def test_an_integer_that_a_double_would_round_keeps_its_digits(page, api):
    codes = (2**53 + 1, 2**53 + 3)
    rows = "code,kind\n" + "".join(f"{codes[row % 2]},{'ab'[row % 2]}\n" for row in range(100))
    job = api.train(api.upload(rows, name=new_name()), "kind", params=QUICK)
    page.goto(f"/models/{job['model_id']}?tab=use")
    expect(page.get_by_role("group", name="curl").locator("pre")).to_contain_text(str(codes[0]))


def test_workers_show_their_job_and_the_queue(page, api, churn):
    running = api.under_way(api.submit(churn, params=ENDLESS, model_name="first"))
    queued = api.submit(churn, model_name="second")
    try:
        page.goto("/workers")
        expect(page.get_by_role("row", name="CPU").get_by_role("link")).to_have_text("first")
        expect(page.get_by_role("link", name="second")).to_be_visible()
    finally:
        for each in (queued, running):
            api.post(f"/v1/jobs/{each['id']}/cancel")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def test_markup_in_a_column_and_a_class_is_shown_as_text(page, awkward):
    page.goto(f"/models/{awkward}")
    for chart in ("Importance", "SHAP summary"):
        expect(page.get_by_role("img", name=chart).get_by_text(MARKUP, exact=True)).to_be_visible()
    expect(page.get_by_role("columnheader", name=MARKUP)).to_be_visible()
    expect(page.locator("main img, main b")).to_have_count(0)

    page.get_by_role("link", name="Predict").click()
    expect(page.locator("output")).to_have_text(MARKUP)
    expect(page.locator(".chart").get_by_text(f"{MARKUP} = 0", exact=True)).to_be_visible()
    expect(page.locator("main img, main b")).to_have_count(0)


def test_the_snippets_run_whatever_the_columns_are_called(page, awkward):
    page.goto(f"/models/{awkward}?tab=use")

    def run(title, *interpreter):
        program = page.get_by_role("group", name=title).locator("pre").inner_text()
        environment = os.environ | {"no_proxy": "127.0.0.1"}
        return subprocess.check_output([*interpreter, "-c", program], cwd=ROOT, env=environment, text=True)

    assert json.loads(run("curl", "sh"))["predictions"] == [MARKUP]
    assert MARKUP in run("Python", sys.executable)
