"""Finding jobs, and being told when their scores cannot be compared."""

import re

import pytest

from tests.support.deployment import Api, Json, churn_csv, new_name

playwright = pytest.importorskip("playwright.sync_api")
expect, Page = playwright.expect, playwright.Page

pytestmark = pytest.mark.slow

PARAMS = {"iterations": 2}


@pytest.fixture(scope="module")
def churn(api: Api) -> Json:
    return api.upload(churn_csv(), name=new_name())


@pytest.fixture(scope="module")
def plain(api: Api, churn: Json) -> Json:
    return api.train(churn, params=PARAMS, tags={"team": "risk"}, description="Before the price rise")


def folds(api: Api, dataset: Json, seed: int = 0) -> list[Json]:
    job = {"dataset": dataset["id"], "target": "churned", "params": PARAMS | {"random_seed": seed}}
    study = api.post("/v1/studies", json={"kind": "cross_validation", "folds": 2, "job": job}).raise_for_status().json()
    return [{"id": each["job_id"]} for each in study["jobs"]]


def causes(page: Page, *jobs: Json) -> dict[str, list[str]]:
    page.goto(f"/jobs/compare?ids={','.join(job['id'] for job in jobs)}")
    expect(page.get_by_text("Options that differ")).to_be_visible()
    expect(page.locator("main")).not_to_contain_text(re.compile(r"dataset [0-9a-f]{6}"))  # Its name is on its way.
    rows = page.locator("section", has_text="not comparable").locator("tbody tr")
    cells = rows.evaluate_all("rows => rows.map(row => [...row.cells].map(cell => cell.textContent))")
    return {title: texts for title, *texts in cells}


def test_a_job_is_found_by_its_shown_name_its_tag_and_its_description(page: Page, api: Api, churn: Json, plain: Json):
    api.submit(churn, params=PARAMS)
    shown = f"{churn['name']} · {plain['id'][-6:]}"
    for search in (shown, "rise price"):
        page.goto(f"/jobs?search={search}")
        expect(page.locator("tbody a")).to_have_text([shown, "team=risk"])
    page.get_by_role("link", name="team=risk").click()
    expect(page.get_by_label("Search")).to_have_value("team=risk")
    expect(page.locator("tbody a")).to_have_text([shown, "team=risk"])


def test_studies_jobs_are_left_out_until_asked_for(page: Page, api: Api) -> None:
    dataset = api.upload(churn_csv(), name=new_name())
    folds(api, dataset)
    page.goto(f"/jobs?dataset={dataset['name']}")
    page.get_by_role("link", name="Show them").click()
    expect(page.get_by_role("link", name="in a study")).to_have_count(2)
    api.submit(dataset, params=PARAMS)
    page.get_by_label("Jobs inside studies").select_option("")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.goto("/")
    expect(page.get_by_text("Recent jobs")).to_be_visible()
    expect(page.get_by_role("link", name="in a study")).to_have_count(0)


def test_compare_names_the_jobs_that_have_no_curve_of_the_metric(page: Page, api: Api, churn: Json, plain: Json):
    other = api.train(churn, params=PARAMS | {"eval_metric": "AUC"})
    page.goto(f"/jobs/compare?ids={other['id']},{plain['id']}")
    expect(page.get_by_text(f"{plain['id'][-6:]} did not measure AUC")).to_be_visible()
    page.get_by_label("Metric").select_option("Logloss")
    expect(page.get_by_text("did not measure")).to_be_hidden()


def test_the_same_rows_are_comparable_whatever_the_options(page: Page, api: Api, churn: Json, plain: Json) -> None:
    params = PARAMS | {"random_seed": 1, "ignored_features": ["zip"], "auto_class_weights": "Balanced"}
    other = api.train(api.upload(churn_csv(), name=new_name()), params=params, eval_fraction=0.2)
    assert causes(page, plain, other) == {}
    rows = [[row["row"] for row in api.items(f"/v1/jobs/{job['id']}/eval-predictions")] for job in (plain, other)]
    assert rows[0] == rows[1]


def test_compare_names_what_sets_the_scores_apart(page: Page, api: Api, churn: Json, plain: Json) -> None:
    longer = api.upload(churn_csv(320), name=new_name())
    for dataset, fields, expected in [
        (longer, {}, {"Dataset": [f"{churn['name']}@1", f"{longer['name']}@1"]}),
        (churn, {"eval_fraction": 0.3}, {"Share held out": ["20%", "30%"]}),
        (churn, {"time_column": "joined"}, {"Split by": ["all columns", "time in joined"]}),
        (churn, {"weight": "age"}, {"Weights": ["none", "age"]}),
        (churn, {"eval_fraction": 0}, {"Scored on": ["a holdout", "its learn rows"]}),
    ]:
        assert causes(page, plain, api.submit(dataset, params=PARAMS, **fields)) == expected
    expect(page.get_by_text("No rows were held out")).to_be_visible()

    first, second = folds(api, churn)
    assert causes(page, first, second) == {"Scored on": ["fold 0 of 2, in a study", "fold 1 of 2, in a study"]}
    assert causes(page, first, folds(api, churn, seed=1)[0]) == {"Seed of the folds": ["0", "1"]}


def test_one_eval_dataset_is_comparable_and_inputs_have_names(page: Page, api: Api, churn: Json, plain: Json) -> None:
    held, longer = (api.upload(churn_csv(rows), name=new_name()) for rows in (50, 320))
    fields = {"params": PARAMS, "eval_dataset": held["id"]}
    continued = api.submit(churn, init_model=plain["model_id"], **fields)
    assert causes(page, continued, api.submit(longer, **fields)) == {}
    page.goto(f"/jobs/{continued['id']}")
    options = page.locator("section", has_text="Resolved options")
    expect(options).to_contain_text(f"eval_dataset{held['name']}@1")
    expect(options).to_contain_text(f"init_model{churn['name']}@")
