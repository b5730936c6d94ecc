"""Using a model from its page: scoring a table, and trying a row."""

import csv
import io
import math
import re

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

from tests.support.deployment import churn_csv, new_name
from tests.support.deployment import expect as answered

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

QUICK = {"iterations": 10, "learning_rate": 0.3, "depth": 3}
IDS = [str(2**53 + 1 + row) for row in range(30)]
CUSTOMERS = 'id,"code, old",age,plan,zip,joined\n' + "".join(f"{each},007,30,basic,011,2024-01-01\n" for each in IDS)

DROP = """(zone, names) => {
  const dataTransfer = new DataTransfer();
  for (const name of names) dataTransfer.items.add(new File(["age\\n1"], name));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer }));
}"""


@pytest.fixture(scope="module")
def churn(api):
    job = api.train(api.upload(churn_csv(400), name=new_name()), params=QUICK, eval_fraction=0.25)
    return api.get(f"/v1/models/{job['model_id']}").json()


@pytest.fixture(scope="module")
def sales(api):
    """A dataset with a target for each kind of model."""
    x = np.random.default_rng(0).normal(size=(300, 2))
    table = pd.DataFrame({"x": x[:, 0], "start": x[:, 1] / 4, "shop": np.arange(300) // 10})
    table = table.assign(count=np.exp(1 + x[:, 0]).round(), other=x.sum(axis=1), a=x[:, 0] > 0, b=x[:, 0] > 1)
    table = table.assign(grade=np.digitize(x[:, 0], [-0.5, 0.5]))
    return api.upload(table.astype({"a": int, "b": int}).to_csv(index=False), name=new_name())


def choose_file(page, text, name="customers.csv"):
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text.encode()})


def download(page, title):
    with page.expect_download() as started:
        page.get_by_role("button", name=f"Download {title}").click()
    return started.value


def test_a_file_is_previewed_and_downloaded_with_its_ids_and_is_not_monitored(page, api, churn):
    addresses = []
    page.on("request", lambda request: "/predict?" in request.url and addresses.append(request.url))
    page.goto(f"/models/{churn['id']}?tab=score")
    choose_file(page, CUSTOMERS.replace("basic", "basik"))
    expect(page.get_by_text("The first 10 of 30 rows")).to_be_visible()
    expect(page.locator("tbody tr").first.get_by_role("cell")).to_contain_text([IDS[0], "007"])
    expect(page.get_by_text("'plan' has values unseen in training in 100% of the rows (30 of 30)")).to_be_visible()
    expect(page.get_by_text("the nearest is “basic”")).to_be_visible()
    page.get_by_role("checkbox", name="zip").check()
    assert addresses == []

    saved = download(page, "CSV")
    head, *rows = csv.reader(io.StringIO(saved.path().read_text()))
    assert saved.suggested_filename == "customers-scores.csv"
    assert head == page.get_by_role("columnheader").all_inner_texts()
    assert [row[:3] for row in rows] == [[each, "007", "011"] for each in IDS]
    assert pyarrow.parquet.read_table(download(page, "Parquet").path())["id"].to_pylist() == IDS
    assert ["monitor=false" in address for address in addresses] == [True, True]


def test_two_files_are_refused_and_a_bad_one_opens_the_read_options(page, churn):
    page.goto(f"/models/{churn['id']}?tab=score")
    page.locator(".drop").evaluate(DROP, ["a.csv", "b.csv"])
    expect(page.get_by_role("alert")).to_contain_text("one file at a time")
    choose_file(page, CUSTOMERS + "1,007,secret,plus,011,2024-01-01\n")
    expect(page.get_by_role("alert")).to_contain_text("secret")
    page.locator("[name=missing_values]").fill("secret")
    page.keyboard.press("Enter")
    expect(page.get_by_text("The first 10 of 31 rows")).to_be_visible()
    assert len(download(page, "CSV").path().read_text().splitlines()) == 32


def test_an_unseen_value_is_marked_and_the_reasons_lead_to_the_probability(page, api, churn):
    page.goto(f"/models/{churn['id']}?tab=predict")
    expect(page.locator(".row-form .field > span")).to_have_text(["age", "plan", "zip", "joined"])
    plan = page.get_by_role("combobox", name="plan")
    plan.fill("basik")
    page.keyboard.press("Enter")
    expect(plan).to_have_accessible_description(re.compile("Never seen in training"))
    page.get_by_role("button", name="Use “basic”").click()
    expect(page.locator(".chart").get_by_text("plan = basic")).to_be_visible()
    expect(plan).to_have_accessible_description("")

    row = {"age": 18, "plan": "basic", "zip": "001", "joined": "2024-01-01"}
    reply = api.post(f"/v1/models/{churn['id']}/explain", json={"rows": [row]}).json()
    scores = (reply["base_value"], reply["base_value"] + sum(reply["contributions"][0].values()))
    shown = page.get_by_text("These values take the probability of “yes”").locator("strong").all_inner_texts()
    assert [float(each[:-1]) for each in shown] == pytest.approx([100 / (1 + math.exp(-s)) for s in scores], rel=5e-3)
    expect(page.locator(".probabilities")).to_contain_text(shown[1])


def test_a_changed_row_keeps_neither_the_prediction_nor_the_true_value_of_the_example(page, churn):
    page.goto(f"/models/{churn['id']}?tab=predict")
    outdated, true_value = page.get_by_text("The row has changed"), page.get_by_text("where churned is")
    expect(page.locator("output")).to_be_visible()
    expect(outdated).to_be_hidden()
    page.get_by_role("textbox", name="age").fill("77")
    expect(outdated).to_be_visible()
    page.keyboard.press("Enter")
    expect(outdated).to_be_hidden()
    expect(true_value).to_be_hidden()
    page.get_by_role("button", name="Next row").click()
    expect(true_value).to_contain_text("row 2")


def test_the_overview_names_the_positive_label_and_its_threshold(page, churn):
    page.goto(f"/models/{churn['id']}")
    expect(page.get_by_text("labelled “yes” if its probability is above the threshold of 50%")).to_be_visible()
    expect(page.get_by_role("img", name="Calibration")).to_contain_text("Probability of “yes”")
    expect(page.get_by_role("img", name="SHAP summary")).to_contain_text("log-odds of “yes”")


def test_scores_of_the_training_dataset_are_said_to_flatter(page, churn):
    page.goto(f"/models/{churn['id']}?tab=score")
    page.get_by_label("Or a dataset").select_option(churn["dataset_id"])
    expect(page.get_by_text("The model trained on this dataset")).to_be_visible()
    choose_file(page, CUSTOMERS)
    expect(page.get_by_text("The first 10 of 30 rows")).to_be_visible()
    expect(page.get_by_text("The model trained on this dataset")).to_be_hidden()


def test_a_share_short_of_the_whole_is_not_shown_as_the_whole(page):
    page.goto("/models")
    script = "async (shares) => shares.map((await import('/static/lib/format.js')).percent)"
    assert page.evaluate(script, [0.9994, 0.9996, 1]) == ["99.9%", ">99.9%", "100%"]


def test_a_threshold_makes_a_new_version(page, api, churn):
    page.goto(f"/models/{churn['id']}?tab=predict")
    expect(page.get_by_text("above the threshold of 50%")).to_be_visible()
    page.get_by_role("button", name="Set a threshold").click()
    expect(page.get_by_role("dialog")).to_contain_text("This adds a new version")
    page.get_by_label("Threshold, in percent").fill("99.9")
    page.keyboard.press("Enter")
    expect(page.get_by_text("above the threshold of 99.9%")).to_be_visible()
    expect(page.locator("output")).to_have_text("no")

    page.get_by_role("button", name="Set a threshold").click()
    page.get_by_label("Choose it by").select_option("The lowest cost on the eval rows")
    page.get_by_label("Cost of a missed “yes”").fill("5")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", name=f"{churn['name']}@3")).to_be_visible()
    first, typed, measured = (api.get(f"/v1/models/{churn['name']}@{each}").json()["threshold"] for each in (1, 2, 3))
    assert (first, typed) == (None, 0.999) and measured < 0.5


@pytest.mark.parametrize(
    ("target", "loss", "fields", "subject", "last_column"),
    [
        ("count", "Poisson", {"baseline": "start"}, "the prediction", "interval_high"),
        ("other", "MultiQuantile:alpha=0.1,0.9", {}, "the 10% quantile", "interval_high"),
        ("other", "RMSEWithUncertainty", {}, "the mean", "interval_high"),
        (["count", "other"], "MultiRMSE", {}, "count", "interval_high_other"),
        (["a", "b"], "MultiLogloss", {}, "the probability of “a”", "probability_b"),
        ("grade", "MultiClass", {}, "the probability of “1”", "probability_2"),
        ("grade", "YetiRank", {"group_id": "shop"}, "the score", "prediction"),
    ],
)
def test_every_kind_of_model_explains_a_row_and_scores_a_dataset(
    page, api, sales, target, loss, fields, subject, last_column
):
    roles = {*np.atleast_1d(target), *fields.values(), "x"}
    ignored = [column["name"] for column in sales["columns"] if column["name"] not in roles]
    params = QUICK | {"loss_function": loss, "ignored_features": ignored}
    job = api.train(sales, target, params=params, eval_fraction=0.25, model_name=new_name(), **fields)
    page.goto(f"/models/{job['model_id']}?tab=predict")
    expect(page.get_by_text(f"These values take {subject} from")).to_have_text(re.compile(r"from -?\d.* to -?\d"))
    if has_interval := last_column.startswith("interval"):
        page.get_by_role("combobox", name="Interval").select_option("0.5")
        expect(page.get_by_text("50% interval").first).to_have_text(re.compile(r": -?\d.* to -?\d"))

    page.get_by_role("link", name="Score a table").click()
    page.get_by_label("Or a dataset").select_option(sales["id"])
    expect(page.get_by_role("columnheader").last).to_have_text(last_column)
    expect(page.get_by_role("combobox", name="Interval")).to_have_count(int(has_interval))
    scored = pd.read_csv(download(page, "CSV").path())
    assert (list(scored), len(scored)) == (page.get_by_role("columnheader").all_inner_texts(), 300)
    assert "shop" in scored


def test_a_read_key_scores_but_sets_no_threshold(page, api, churn):
    """It comes last, since the first key changes the service for good."""
    api.headers["Authorization"] = f"Bearer {answered(201, api.post('/v1/keys', json={'role': 'admin'}))['key']}"
    page.goto(f"/models/{churn['id']}?tab=score")
    page.get_by_label("API key").fill(answered(201, api.post("/v1/keys", json={"role": "read"}))["key"])
    page.keyboard.press("Enter")
    choose_file(page, CUSTOMERS)
    expect(page.get_by_text("above the threshold of 50%")).to_be_visible()
    expect(page.get_by_role("button", name="Set a threshold")).to_have_count(0)
    assert IDS[-1] in download(page, "CSV").path().read_text()
