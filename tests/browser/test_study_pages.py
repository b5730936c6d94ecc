"""Each kind of study, from its form to its plot."""

import csv
import re
from pathlib import Path

import pytest

from tests.support.deployment import Api, churn_csv, new_name

playwright = pytest.importorskip("playwright.sync_api")
expect, Page = playwright.expect, playwright.Page

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


def open_form(page: Page, api: Api, kind: str) -> None:
    api.upload(churn_csv(), name=new_name())
    page.goto("/studies")
    page.get_by_role("link", name=f"New {kind}").click()
    page.get_by_label("Column to predict").select_option("churned")
    page.locator("summary", has_text="Options").click()
    page.get_by_label("iterations", exact=True).fill("30")


def start(page: Page) -> str:
    page.get_by_role("button", name="Start the study").click()
    expect(page.locator(".heading").get_by_role("status")).to_have_text("succeeded")
    return page.url.rpartition("/")[2]


def test_cross_validation_is_plotted_downloaded_and_linked_to_its_jobs(page: Page, api: Api) -> None:
    open_form(page, api, "cross-validation")
    folds = page.get_by_label("folds")
    folds.fill("1")
    expect(folds).to_have_attribute("aria-invalid", "true")
    folds.fill("2")
    study_id = start(page)
    expect(page.get_by_role("img", name="Learning curves")).to_contain_text("Held-out rows")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert len(list(csv.DictReader(Path(download.value.path()).read_text().splitlines()))) == 300

    page.get_by_role("link", name="Fold 1").click()
    expect(page.get_by_text("This job is part of")).to_be_visible()
    page.goto("/jobs?studies=only")
    page.get_by_role("link", name="in a study").first.click()
    expect(page).to_have_url(re.compile(study_id))


def test_tuning_searches_the_forms_space_and_can_run_again(page: Page, api: Api) -> None:
    open_form(page, api, "tuning")
    page.get_by_label("trials", exact=True).fill("2")
    page.get_by_role("button", name="Add an option to search").click()
    row = page.locator(".form-row")
    row.get_by_role("combobox").first.select_option("depth")
    row.get_by_role("spinbutton", name="From").fill("2")
    row.get_by_role("spinbutton", name="To").fill("4")
    study = api.get(f"/v1/studies/{start(page)}").json()
    assert study["request"]["space"] == {"depth": {"low": 2, "high": 4, "log": False}}
    expect(page.get_by_role("img", name="Scores of the trials")).to_contain_text("Winner")
    expect(page.get_by_role("link", name="Open the model")).to_be_visible()
    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_text("Up to 2 trials over depth")).to_be_visible()


def test_the_best_options_of_a_tuning_train_its_winner(page: Page, api: Api) -> None:
    rows = "".join(f"{x % 17},{x % 13},{x % 17 * (x % 13)}\n" for x in range(200))
    name = api.upload(f"a,b,product\n{rows}", name=new_name())["name"]
    # With only two trees, the high rate of the one other trial wins.
    job = {"dataset": name, "target": "product", "params": {"iterations": 2}}
    space = {"depth": {"choices": [4, 5]}, "learning_rate": {"low": 0.8, "high": 0.9}}
    body = {"kind": "tuning", "job": job, "trials": 2, "space": space}
    study = api.post("/v1/studies", json=body).raise_for_status().json()
    page.goto(f"/studies/{study['id']}")
    schedule = page.get_by_role("link", name="Schedule with these options")
    expect(schedule).to_have_attribute("href", f"/schedules/new?study={study['id']}")
    expect(page.get_by_text("better than trial 0's. To win, it had to be more than")).to_be_visible()
    page.get_by_role("link", name="Train with these options").click()
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("Resolved options")).to_be_visible()

    study = api.get(f"/v1/studies/{study['id']}").json()
    [own] = api.items("/v1/jobs", dataset=name, in_study=False)
    assert study["result"]["improved"]
    assert own["resolved_params"] == api.job({"id": study["jobs"][-1]["job_id"]})["resolved_params"]
    assert own["request"]["params"] == {"iterations": 2, **study["result"]["best_params"]}


def test_feature_evaluation_shows_a_sets_name_as_text(page: Page, api: Api) -> None:
    open_form(page, api, "feature evaluation")
    page.get_by_role("group", name="Columns", exact=True).get_by_label("zip").check()
    page.get_by_label("Name", exact=True).fill(MARKUP)
    start(page)
    expect(page.get_by_role("img", name="The change that each set brings")).to_contain_text(MARKUP)
    expect(page.get_by_role("row", name=MARKUP)).to_contain_text(re.compile("useful|harmful|inconclusive"))
