"""From a file to a trained model, with the mouse and the keyboard."""

import re
from pathlib import Path

import pytest

from tests.support.deployment import ENDLESS, Api, Deployment, churn_csv, new_name
from tests.support.servers import eventually, is_listening

playwright = pytest.importorskip("playwright.sync_api")
expect, Page = playwright.expect, playwright.Page

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
OTHER_TABLE = "x,y\n1,2\n3,5\n"


def choose_file(page: Page, name: str, content: str) -> None:
    page.locator("input[type=file]").set_input_files({"name": name, "mimeType": "", "buffer": content.encode()})


def versions(api: Api, name: str) -> list[int]:
    return [dataset["version"] for dataset in api.items("/v1/datasets", name=name)]


def test_a_file_becomes_a_model(page: Page, api: Api) -> None:
    page.goto("/")
    choose_file(page, "wrong.csv", "a,a\n1,2\n")
    expect(page.get_by_role("alert")).to_contain_text("named 'a'")
    choose_file(page, "customers.csv", churn_csv())
    expect(page.get_by_text("300 rows · 5 columns")).to_be_visible()
    expect(page.get_by_role("img", name="18 to 70")).to_be_visible()
    page.get_by_role("link", name="Train a model").click()
    page.get_by_label("Column to predict").select_option("churned")
    expect(page.get_by_text("Classification into 2 classes")).to_be_visible()

    page.locator("summary").click()
    iterations = page.get_by_label("iterations", exact=True)
    iterations.fill("0")
    expect(iterations).to_have_attribute("aria-invalid", "true")
    iterations.fill("20")
    page.get_by_label("detailed_profile").select_option("true")
    page.get_by_role("group", name="ignored_features").get_by_label("zip").check()
    expect(page.get_by_text("up to 20 trees")).to_be_visible()
    page.get_by_role("button", name="Start training").click()

    expect(page.get_by_role("link", name="Open the model")).to_be_visible()
    expect(page.get_by_role("img", name="Learning curves")).to_contain_text("Eval rows")
    expect(page.get_by_role("cell", name="histograms")).to_be_visible()
    [job] = api.items("/v1/jobs", dataset="customers")
    assert job["request"]["params"] == {"iterations": 20, "detailed_profile": True, "ignored_features": ["zip"]}


def test_several_targets_are_chosen_predicted_and_explained(page: Page, api: Api) -> None:
    rows = "".join(f"{x % 10},{x % 7},{x % 10 + x % 7},{x % 10 - x % 7}\n" for x in range(200))
    dataset = api.upload(f"a,b,sum,gap\n{rows}", name=new_name())
    page.goto(f"/jobs/new?dataset={dataset['id']}")
    page.get_by_label("Column to predict").select_option("sum")
    page.get_by_role("button", name="Add a target").click()
    page.get_by_label("Target 2").select_option("gap")
    expect(page.get_by_text("Regression of several targets from 2 features")).to_be_visible()
    page.locator("summary").click()
    expect(page.locator("label", has_text="loss_function").locator("[value='Huber:delta=1']")).to_be_attached()
    page.get_by_label("iterations", exact=True).fill("20")
    page.get_by_role("button", name="Start training").click()
    page.get_by_role("link", name="Open the model").click()
    expect(page.get_by_text("sum, gap", exact=True)).to_be_visible()
    expect(page.get_by_role("img", name="SHAP summary").locator(".trace").first).to_be_attached()

    page.goto(f"{page.url}?tab=predict")
    expect(page.get_by_role("term")).to_have_text(["sum", "gap"])
    effects = page.get_by_role("img", name="Effects on the score")
    of_sum = effects.get_attribute("aria-label")
    page.get_by_label("Output").select_option("gap")
    expect(effects).not_to_have_attribute("aria-label", of_sum)


def test_an_ambiguous_file_is_settled_and_uploaded_again(page: Page, api: Api) -> None:
    page.goto("/datasets")
    choose_file(page, "visits.csv", "day;code\n03/04/2024;1\n05/06/2024;2\n")
    expect(page.get_by_role("alert")).to_contain_text("Set “Date order”")
    expect(page.get_by_label("Date order")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Date order").select_option("DMY")
    page.get_by_role("button", name="Upload again").click()
    expect(page.get_by_role("cell", name="2024-04-03", exact=True)).to_be_visible()
    expect(page.get_by_text("separator semicolon")).to_be_visible()
    [dataset] = api.items("/v1/datasets", name="visits")
    expect(page.get_by_text(dataset["columns"][0]["reason"].replace("`", ""))).to_be_visible()


def test_stray_words_are_made_missing_in_one_step(page: Page, api: Api) -> None:
    page.goto("/datasets")
    choose_file(page, "ages.csv", "age;y\nUnknown;1\nn, k;1\n" + "".join(f"{age};0\n" for age in range(20, 50)))
    page.get_by_role("button", name="These are missing: Unknown, n, k").click()
    expect(page.get_by_text("separator semicolon")).to_be_visible()
    [dataset] = api.items("/v1/datasets", name="ages")
    assert (dataset["columns"][0]["type"], dataset["columns"][0]["missing"]) == ("numeric", 2)


def test_a_dataset_is_named_and_a_bad_name_is_mended_without_the_file_being_lost(page: Page, api: Api) -> None:
    page.goto("/datasets")
    page.get_by_label("Dataset name").fill("2024 sales")
    choose_file(page, "export.csv", OTHER_TABLE)
    expect(page.get_by_role("alert")).to_contain_text("“Dataset name”: a name is a letter")
    page.get_by_label("Dataset name").fill("sales-2024")
    page.get_by_role("button", name="Upload export.csv").dblclick()
    page.wait_for_url("**/datasets/sales-2024@1")
    assert (versions(api, "sales-2024"), versions(api, "export")) == ([1], [])


def test_a_file_of_a_known_name_waits_for_an_answer(page: Page, api: Api) -> None:
    name = api.upload(churn_csv(), name=new_name())["name"]
    page.goto("/datasets")
    choose_file(page, f"{name} (1).csv", OTHER_TABLE)
    expect(page.get_by_text(f"That name is in use: {name}@1 has 300 rows")).to_be_visible()
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text(f"none of the columns of {name}@1")
    assert versions(api, name) == [1]
    page.get_by_role("button", name="Add it as a version anyway").dblclick()
    page.wait_for_url(f"**/datasets/{name}@2")
    expect(page.get_by_text(f"This version has none of the columns of {name}@1")).to_be_visible()
    assert versions(api, name) == [2, 1]


def test_an_unrelated_version_becomes_a_dataset_of_its_own(page: Page, api: Api) -> None:
    name, own = api.upload(churn_csv(), name=new_name())["name"], new_name()
    page.goto(f"/datasets/{name}")
    choose_file(page, "days.csv", "day,y\n03/04/2024,1\n05/06/2024,2\n")
    page.get_by_role("button", name="Make it a dataset of its own").click()
    page.get_by_label("New name").fill(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(f"There is a dataset named {name} already")
    page.get_by_label("New name").fill(own)
    page.keyboard.press("Enter")
    # The name outlasts the next question.
    page.locator("details", has_text="How to read the file").get_by_label("Date order").select_option("DMY")
    page.get_by_role("button", name="Upload again").click()
    page.wait_for_url(f"**/datasets/{own}@1")
    assert versions(api, name) == [1]


def test_two_dropped_files_are_both_refused(page: Page, api: Api) -> None:
    page.goto("/datasets")
    files = page.evaluate_handle("""() => {
      const transfer = new DataTransfer();
      for (const name of ["first.csv", "second.csv"]) transfer.items.add(new File(["a,b\\n1,2\\n"], name));
      return transfer;
    }""")
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": files})
    expect(page.get_by_role("alert")).to_contain_text("one file at a time")
    assert versions(api, "first") == []


def test_a_long_integer_in_a_refusal_is_not_rounded(page: Page) -> None:
    page.goto("/datasets")
    problem = '{"errors": [{"message": "Stray.", "field": "missing_values", "value": 9007199254740993}]}'
    page.route("**/v1/datasets", lambda route: route.fulfill(status=422, content_type="application/json", body=problem))
    choose_file(page, "codes.csv", OTHER_TABLE)
    expect(page.get_by_role("button", name="These are missing: 9007199254740993")).to_be_visible()


def test_a_running_job_is_watched_cancelled_and_run_again(page: Page, api: Api) -> None:
    params = {"eta" if name == "learning_rate" else name: value for name, value in ENDLESS.items()}
    job = api.submit(api.upload(churn_csv(), name=new_name()), params=params)
    page.goto(f"/jobs/{job['id']}")
    expect(page.get_by_role("img", name="Estimates of the time left")).to_contain_text("Estimated")
    # Once it has some rows, it asks only for those after them.
    with page.expect_request(re.compile(r"/metrics\?after=\d")):
        expect(page.get_by_role("progressbar", name="Progress")).not_to_have_attribute("value", "0")
    page.get_by_role("button", name="Cancel").click()
    page.get_by_role("button", name="Cancel the job").click()
    expect(page.get_by_text("This job was cancelled")).to_be_visible()
    assert api.job(job)["status"] == "cancelled"
    page.get_by_role("link", name="Run again").click()
    expect(page.get_by_label("depth", exact=True)).to_have_value("1")
    expect(page.get_by_label("learning_rate")).to_have_value("0.001")


def test_jobs_are_filtered_and_compared(page: Page, api: Api) -> None:
    dataset = api.upload(churn_csv(), name=new_name())
    for depth in (2, 3):
        api.train(dataset, params={"iterations": 10, "depth": depth})
    page.goto("/jobs?status=failed")
    expect(page.get_by_text("No job matches")).to_be_visible()
    page.get_by_label("Status").select_option("succeeded")
    page.get_by_label("Search").fill(dataset["name"])
    page.wait_for_url(f"**/jobs?search={dataset['name']}&status=succeeded")
    page.reload()
    expect(page.get_by_role("checkbox")).to_have_count(2)
    for box in page.get_by_role("checkbox").all():
        box.press("Space")
    page.get_by_role("button", name="Compare 2").press("Enter")
    differences = page.locator("section", has_text="Options that differ")
    expect(differences.get_by_role("cell")).to_have_text(["depth", "3", "2"])
    expect(page.locator(".scatterlayer .js-line")).to_have_count(2)


def test_a_type_is_corrected(page: Page, api: Api) -> None:
    name = api.upload(churn_csv(), name=new_name())["name"]
    page.goto(f"/datasets/{name}")
    page.get_by_label("Type of plan").select_option("numeric")
    page.get_by_role("button", name="Save as a new version").click()
    expect(page.get_by_role("alert")).to_contain_text("row 1 holds 'basic'")
    page.get_by_label("Type of plan").select_option("categorical")
    page.get_by_label("Type of age").select_option("categorical")
    page.get_by_role("button", name="Save as a new version").dblclick()
    page.wait_for_url(f"**/datasets/{name}@2")
    expect(page.get_by_label("Type of age")).to_have_value("categorical")
    expect(page.get_by_role("link", name=f"{name}@1")).to_be_visible()
    assert versions(api, name) == [2, 1]


def test_rows_are_appended_twice_on_purpose_and_removed(page: Page, api: Api) -> None:
    name = api.upload(churn_csv(), name=new_name())["name"]
    page.goto(f"/datasets/{name}")
    page.get_by_label("The file holds").select_option("true")
    choose_file(page, "week.csv", churn_csv())
    expect(page.get_by_role("alert")).to_contain_text(f"{name}@1")
    expect(page.get_by_role("alert")).not_to_contain_text("allow_duplicate")
    page.get_by_role("button", name="Add the rows again").dblclick()
    page.get_by_role("row", name="Version 2 Append 301 300").get_by_role("button", name="Remove").click()
    page.get_by_role("button", name="Remove the rows").click()
    expect(page.get_by_text("Version 3 · 300 rows")).to_be_visible()
    expect(page.get_by_role("heading", name="Parts")).to_have_count(0)


def test_markup_in_names_and_values_is_shown_as_text(page: Page, api: Api) -> None:
    dataset = api.upload(churn_csv().replace("churned", MARKUP).replace("basic", MARKUP), name=new_name())
    job = api.train(dataset, MARKUP)
    for address in ("/", "/jobs", f"/jobs/{job['id']}", f"/jobs/new?from={job['id']}", f"/datasets/{dataset['id']}"):
        page.goto(address)
        expect(page.locator("main")).to_contain_text(MARKUP)
        expect(page.locator("main img")).to_have_count(0)
    expect(page.get_by_role("img", name=f"{MARKUP} (33.3%)")).to_be_visible()


def test_a_page_carries_on_after_a_restart(browser: playwright.Browser, tmp_path: Path) -> None:
    with Deployment(tmp_path, {}) as deployment, browser.new_page() as page:
        api = deployment.listen("serve", "--device=cpu")
        dataset = api.upload(churn_csv(), name="customers")
        page.goto(str(api.base_url.join("/jobs")))
        expect(page.get_by_text("No jobs yet")).to_be_visible()
        deployment.server.terminate()
        deployment.server.wait()
        expect(page.get_by_text("The service is not answering")).to_be_visible()
        server = deployment.start("api", f"--port={api.base_url.port}")
        eventually(lambda: is_listening(api.base_url.port, server), "the API listens again")
        api.submit(dataset)
        expect(page.get_by_role("cell", name="queued")).to_be_visible()
        expect(page.get_by_text("The service is not answering")).to_be_hidden()


def test_the_best_preset_is_chosen_in_the_form(page: Page, api: Api) -> None:
    page.goto(f"/jobs/new?dataset={api.upload(churn_csv(400), name=new_name())['id']}")
    page.get_by_label("Column to predict").select_option("churned")
    page.locator("summary").click()
    page.get_by_label("iterations", exact=True).fill("5")
    page.get_by_label("preset", exact=True).select_option("best")
    expect(page.get_by_text("averages 4 models of up to 5 trees")).to_be_visible()
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("link", name="Open the model")).to_be_visible()
    expect(page.get_by_role("img", name="Learning curves")).to_contain_text("Eval rows")
    page.get_by_role("link", name="Start a study").click()
    expect(page.get_by_text("preset is left out")).to_be_visible()
    expect(page.get_by_text("5 folds, each of up to 5 trees")).to_be_visible()


def test_time_left_is_an_upper_bound_under_early_stopping(page: Page, api: Api) -> None:
    job = api.submit(api.upload(churn_csv(), name=new_name()), params=ENDLESS | {"early_stopping_rounds": 1_000_000})
    api.under_way(job)
    for path in (f"/jobs/{job['id']}", "/jobs", "/workers"):
        page.goto(path)
        expect(page.get_by_text(re.compile(r"at most \d"))).to_be_visible()
    api.post(f"/v1/jobs/{job['id']}/cancel").raise_for_status()
