"""A model's Monitor tab, and retraining on its traffic, used as a person would."""

import pyarrow.parquet as pq
import pytest

from tests.support.deployment import new_name
from tests.support.weeks import PARAMS, customers

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def name(api):
    """Of a model that has served nothing."""
    dataset = api.upload(customers(0, 1500), name=new_name())
    return api.train(dataset, params=PARAMS, id_column="customer")["model_name"]


def serve(api, name, rows):
    api.post(f"/v1/models/{name}/predict", content=rows).raise_for_status()


def figure(page, label):
    return page.locator(".figures > div").filter(has=page.get_by_text(label, exact=True)).locator("dd")


def test_traffic_is_logged_labelled_compared_downloaded_and_deleted(page, api, name, tmp_path):
    page.goto(f"/models/{name}?tab=predict")
    expect(page.locator("output")).to_be_visible()
    page.get_by_role("link", name="Monitor").click()
    expect(page.get_by_text("No traffic yet")).to_be_visible()  # A what-if row is not traffic.
    page.get_by_label("Log each row").check()
    page.get_by_label("Id column").fill("customer")
    page.keyboard.press("Enter")
    expect(page.get_by_label("File of labels")).to_be_visible()

    serve(api, name, customers(2000, 2300, without="churned"))
    expect(page.get_by_text("No labels yet")).to_be_visible()
    expect(page.get_by_text("The estimate is not a measurement")).to_be_visible()
    (labels := tmp_path / "labels.csv").write_text(customers(2100, 2320, "flipped"))
    page.get_by_label("File of labels").set_input_files(labels)
    page.get_by_role("button", name="Upload labels").click()
    expect(figure(page, "Matched")).to_have_text("200")
    expect(figure(page, "Unmatched")).to_have_text("20")
    expect(page.get_by_role("img", name="Live Logloss").locator(".point").first).to_be_attached()

    page.get_by_role("button", name="Compare").click()
    expect(figure(page, "Rows scored")).to_have_text("300")
    expect(figure(page, "Get another class")).to_have_text("0%")  # It is the version that served.
    with page.expect_download() as download:
        page.get_by_role("button", name="Download logged rows").click()
    assert pq.read_table(download.value.path()).num_rows == 300

    page.get_by_label("Ending").fill("2020-01-01T00:00")
    page.keyboard.press("Enter")
    expect(page.get_by_text("No traffic in this window")).to_be_visible()
    page.get_by_role("region", name="Predictions have got worse").get_by_role("link").click()
    expect(figure(page, "Labelled")).to_have_text("200")

    page.get_by_role("button", name="Delete the log").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.get_by_text("No traffic yet")).to_be_visible()
    page.goto(f"/audit?subject={name}")
    for words in ("monitor settings changed", "labels uploaded", "traffic log deleted"):
        expect(page.get_by_role("cell", name=words)).to_be_visible()


def test_drift_starts_a_run_and_its_alarm_leads_to_the_column(page, api, name):
    api.put(f"/v1/models/{name}/monitor", json={"log": True, "id_column": "customer"}).raise_for_status()
    page.goto(f"/models/{name}")
    page.get_by_role("link", name="Schedule retraining").click()
    page.get_by_label("Source").select_option(f"traffic:{name}")
    page.get_by_label("When traffic drifts").select_option("Also run")
    page.get_by_label("Pause in hours").fill("6")
    page.get_by_role("button", name="Create schedule").click()
    expect(page.get_by_text("at least 6 h after the last run")).to_be_visible()

    serve(api, name, customers(2000, 2300, without="churned").replace("basic", "student"))
    expect(page.locator(".timeline li")).to_contain_text("on drift that began")
    page.get_by_role("button", name="Edit").click()
    page.get_by_label("When traffic drifts").select_option("Do nothing")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Does nothing")).to_be_visible()
    expect(page.get_by_text(f"with the labelled traffic of {name}")).to_be_visible()

    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"/models/{name}@1?tab=monitor&until=2020-01-01")
    alarm = page.get_by_role("region", name="Traffic has drifted")
    expect(alarm).to_contain_text("Column 'plan' is unseen")
    alarm.get_by_role("button").press("Enter")
    expect(page.get_by_role("img", name="Distribution of plan").get_by_text("unseen", exact=True)).to_be_visible()
    page.get_by_text("Columns with no drift (2)").press("Enter")
    page.locator("summary", has_text="spend").press("Enter")
    expect(page.get_by_role("img", name="Distribution of spend").locator(".trace")).to_have_count(2)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_markup_in_a_column_and_a_level_is_shown_as_text(page, api):
    def rows(*ends):
        return customers(*ends).replace("plan", MARKUP).replace("basic", "<b>b</b>")

    name = api.train(api.upload(rows(0, 1500), name=new_name()), params=PARAMS, id_column="customer")["model_name"]
    serve(api, name, rows(2000, 2300).replace("plus", "<b>b</b>"))
    page.goto(f"/models/{name}?tab=monitor")
    expect(page.get_by_role("heading", name=MARKUP)).to_be_visible()
    expect(page.locator(".chart").get_by_text("<b>b</b>", exact=True)).to_be_visible()
    expect(page.locator("main img, main b")).to_have_count(0)


def test_a_regressor_with_a_few_rows_and_no_log_says_what_is_lacking(page, api):
    name = api.train(api.upload(customers(0, 300), name=new_name()), "age", params=PARAMS)["model_name"]
    serve(api, name, customers(2000, 2020))
    page.goto(f"/models/{name}?tab=monitor")
    for chart in ("Traffic over time", "Distribution of the score"):
        expect(page.get_by_role("img", name=chart).locator(".point").first).to_be_attached()
    for words in ("Too few rows to judge", "Live quality is off"):
        expect(page.get_by_text(words)).to_be_visible()
    page.get_by_label("Window").select_option("24 hours")
    expect(page.get_by_role("img", name="Traffic over time").get_by_text("Hour", exact=True)).to_be_visible()
    assert page.url.endswith("?tab=monitor&hours=24")


def test_keeping_fewer_days_asks_first_and_leaves_a_change_from_elsewhere(page, api, name):
    page.goto(f"/models/{name}?tab=monitor")
    page.get_by_label("Days kept").fill("7")
    api.put(f"/v1/models/{name}/monitor", json={"log": True}).raise_for_status()
    page.get_by_role("button", name="Save settings").click()
    page.get_by_role("button", name="Delete the older days").click()
    expect(page.get_by_label("Log each row")).to_be_checked()
    assert api.get(f"/v1/models/{name}/monitor").json()["keep_days"] == 7
