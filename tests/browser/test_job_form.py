"""What the job form sends, what it offers, and what it keeps from one dataset or job to the next."""

import pytest

from tests.support.deployment import Api, Json, churn_csv, new_name

playwright = pytest.importorskip("playwright.sync_api")
expect, Page = playwright.expect, playwright.Page

pytestmark = pytest.mark.slow

SEED = 2**53 + 1


@pytest.fixture(scope="module")
def churn(api: Api) -> Json:
    return api.upload(churn_csv(), name=new_name())


def open_form(page: Page, dataset: Json, target: str, section: str = "jobs") -> None:
    page.goto(f"/{section}/new?dataset={dataset['id']}")
    page.get_by_label("Column to predict").select_option(target)
    page.locator("summary").click()


def test_only_the_button_starts_a_job_and_it_starts_one_with_what_was_typed(page: Page, api: Api, churn: Json) -> None:
    submitted = []
    page.on("request", lambda request: request.url.endswith("/v1/jobs") and submitted.append(request.post_data_json))
    open_form(page, churn, "churned")
    page.locator("section", has_text="Two classes").get_by_label("threshold").fill("0.3")
    page.get_by_label("random_seed").fill(str(SEED))
    page.get_by_label("Tags").fill("commit=4f2a9c1")
    page.get_by_label("Description").fill("First try")
    page.get_by_label("iterations", exact=True).fill("5")
    page.keyboard.press("Enter")
    page.get_by_role("group", name="ignored_features").get_by_label("zip").press("Enter")
    expect(page.get_by_text("up to 5 trees")).to_be_visible()
    assert submitted == []

    page.get_by_role("button", name="Start training").dblclick()
    expect(page.get_by_role("definition").filter(has_text=str(SEED))).to_be_visible()
    [job] = api.items("/v1/jobs", dataset=churn["name"])
    assert job["request"]["params"] == {"iterations": 5, "random_seed": SEED, "threshold": 0.3}
    assert (job["tags"], job["description"]) == ({"commit": "4f2a9c1"}, "First try")

    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_label("random_seed")).to_have_value(str(SEED))
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_text("Resolved options")).to_be_visible()
    assert submitted == [job["request"]] * 2


def test_columns_that_the_next_dataset_lacks_are_left_out(page: Page, api: Api, churn: Json) -> None:
    other = api.upload(churn_csv().replace("zip", "code").replace("joined", "since"), name=new_name())
    open_form(page, churn, "churned")
    ignored = page.get_by_role("group", name="ignored_features")
    ignored.get_by_label("zip").check()
    ignored.get_by_label("plan").check()
    page.get_by_label("time_column").select_option("joined")
    with page.expect_request(lambda request: other["id"] in (request.post_data or "")) as dry_run:
        page.locator("[name=dataset]").select_option(other["id"])
    assert dry_run.value.post_data_json == {
        "dataset": other["id"],
        "target": "churned",
        "params": {"ignored_features": ["plan"]},
    }
    expect(page.get_by_text(f"Left out, since {other['name']}@1 has no such column: joined, zip.")).to_be_visible()
    expect(ignored.get_by_label("zip")).to_have_count(0)


def test_a_refusal_in_a_study_marks_its_field_and_has_no_backticks(page: Page, churn: Json) -> None:
    open_form(page, churn, "age", "studies")
    shards = page.get_by_label("shards", exact=True)
    shards.fill("0")
    expect(page.get_by_role("alert")).to_contain_text("“shards”: input should be")
    expect(shards).to_have_attribute("aria-invalid", "true")
    expect(page.locator("main")).not_to_contain_text("`")
    shards.fill("")
    expect(page.get_by_text("5 folds")).to_be_visible()
    expect(page.locator("[aria-invalid=true]")).to_have_count(0)
    expect(page.get_by_label("threshold")).to_be_hidden()


def test_groups_bring_an_offer_to_rank_with_a_loss_that_fits(page: Page, api: Api) -> None:
    rows = "".join(f"q{row // 5},{row * 7 % 11},{1 + row % 4},{row % 3}\n" for row in range(200))
    open_form(page, api.upload(f"query,x,trust,relevance\n{rows}", name=new_name()), "relevance")
    page.get_by_label("group_id").select_option("query")
    expect(page.get_by_role("button", name="Rank with YetiRank")).to_be_visible()
    page.get_by_label("weight", exact=True).select_option("trust")
    page.get_by_role("button", name="Rank with QueryRMSE").click()
    expect(page.get_by_text("Ranking from 1 feature")).to_be_visible()
    expect(page.get_by_label("loss_function")).to_have_value("QueryRMSE")
    expect(page.get_by_role("button", name="Rank with")).to_have_count(0)
