"""Promoting, tagging and deleting, also from a page that has gone stale."""

import pytest

from tests.support.deployment import churn_csv, new_name
from tests.support.weeks import NEVER_SOON

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def churn(api):
    return api.upload(churn_csv(400), name=new_name())


def confirm(page, label):
    page.get_by_role("dialog").get_by_role("button", name=label).click()


def promoted_in_turn(api, dataset, versions):
    name = new_name()
    for version in range(1, versions + 1):
        api.train(dataset, model_name=name)
        api.put(f"/v1/models/{name}/aliases/champion", json={"version": version}).raise_for_status()
    return name


def test_a_version_is_promoted_and_rolled_back_and_the_history_outlives_the_alias(page, api, churn):
    name = new_name()
    for version in (1, 2):
        api.train(churn, model_name=name)
        page.goto(f"/models/{name}@{version}")
        page.get_by_role("button", name="Promote").press("Enter")
        page.get_by_label("Reason").fill(f"Reason {version}")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name=f"{name}@champion is version {version}")).to_be_visible()

    page.get_by_role("button", name="Roll back").click()
    confirm(page, "Roll back")
    expect(page.get_by_role("heading", name=f"{name}@champion is version 1")).to_be_visible()
    assert api.get(f"/v1/models/{name}@champion").json()["version"] == 1
    page.get_by_role("button", name="Remove").click()
    confirm(page, "Remove")
    expect(page.get_by_text("No aliases")).to_be_visible()
    expect(page.locator("[data-title=Reason]")).to_have_text(["", "Rolled back.", "Reason 2", "Reason 1"])

    page.get_by_role("link", name="Audit").click()
    expect(page.get_by_role("row", name=f"anonymous alias moved {name}@champion to {name}@1")).to_have_count(2)


@pytest.mark.parametrize("button", ["Roll back", "Remove"])
def test_a_stale_page_cannot_change_an_alias_that_has_moved(page, api, churn, button):
    name = promoted_in_turn(api, churn, 2)
    page.goto(f"/models/{name}?tab=versions")
    page.get_by_role("button", name=button).click()
    api.post(f"/v1/models/{name}/aliases/champion/rollback").raise_for_status()
    confirm(page, button)
    expect(page.get_by_role("alert")).to_contain_text("has moved: it holds version 1")
    assert api.get(f"/v1/models/{name}@champion").json()["version"] == 1

    page.keyboard.press("Escape")
    expect(page.get_by_role("heading", name=f"{name}@champion is version 1")).to_be_visible()
    page.get_by_role("button", name="Roll back").click()
    expect(page.get_by_role("dialog")).to_contain_text("Version 2 is the newer one, and was withdrawn")


def test_removing_an_alias_or_a_log_names_its_schedules_and_takes_more_than_a_second_enter(page, api, churn):
    name = promoted_in_turn(api, churn, 1)
    api.put(f"/v1/models/{name}/monitor", json={"log": True, "id_column": "customer"}).raise_for_status()
    job = {"dataset": churn["name"], "target": "churned", "model_name": name}
    body = {"name": name, "cron": NEVER_SOON, "job": job, "source": f"traffic:{name}"}
    api.post("/v1/schedules", json=body).raise_for_status()
    for tab, button, effect in (("versions", "Remove", "promotes to"), ("monitor", "Delete the log", "takes its new")):
        page.goto(f"/models/{name}?tab={tab}")
        page.get_by_role("button", name=button).press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text(f"Schedule {name} {effect}")
        expect(page.get_by_role("button", name="Never mind")).to_be_focused()
    page.keyboard.press("Enter")
    page.get_by_label("Log each row").uncheck()
    expect(page.get_by_text("will get no more")).to_be_visible()


def test_a_promotion_that_would_break_callers_keeps_its_form_and_can_be_forced(page, api, churn):
    name = promoted_in_turn(api, churn, 1)
    api.train(churn, "age", model_name=name)
    page.goto(f"/models/{name}@2")
    page.get_by_role("button", name="Promote").click()
    page.get_by_label("Reason").fill("Ages now")
    confirm(page, "Promote")
    expect(page.get_by_role("alert")).to_contain_text("would break its callers")
    expect(page.get_by_role("alert")).to_contain_text("and then set “Force it”.")
    page.get_by_label("Force it").check()
    confirm(page, "Promote")
    expect(page.get_by_role("cell", name="Ages now")).to_be_visible()


def test_deleting_names_what_depends_on_it_and_leaves_no_way_to_it(page, api):
    dataset = api.upload(churn_csv(), name=new_name())
    name = promoted_in_turn(api, dataset, 2)
    dialog = page.get_by_role("dialog")
    page.goto(f"/models/{name}@2")
    page.get_by_role("button", name="Delete").click()
    expect(dialog).to_contain_text(f"Alias {name}@champion")
    expect(dialog.get_by_role("button")).to_have_text(["Close"])

    page.goto(f"/models/{name}@1")
    page.get_by_role("button", name="Delete").click()
    expect(dialog.get_by_role("heading")).to_have_text(f"Delete model {name}@1?")
    expect(dialog).to_contain_text("Can no longer be rolled back")
    confirm(page, "Delete")
    page.wait_for_url("/models")
    page.goto(f"/models/{name}?tab=versions")
    expect(page.get_by_role("cell", name=f"{name}@1 (deleted)")).to_be_visible()
    expect(page.get_by_role("button", name="Roll back")).to_have_count(0)

    api.upload(churn_csv(200), name=dataset["name"])
    page.goto(f"/datasets/{dataset['id']}")
    page.get_by_role("button", name="Delete").click()
    expect(dialog).to_contain_text(f"Model {name}@2")
    expect(dialog).to_contain_text(f"2 jobs: {name} · ")
    confirm(page, "Delete")
    page.wait_for_url("/datasets")
    page.get_by_role("link", name=f"{dataset['name']}@2").first.click()
    page.get_by_role("link", name="Its jobs").click()
    page.get_by_role("link", name=f"{name} · ").last.click()
    expect(page.get_by_text(f"{dataset['name']}@1 (deleted)").first).to_be_visible()
    expect(page.get_by_text(f"Made {name}@1 (deleted)")).to_be_visible()


def test_tags_are_edited_without_undoing_others_and_lead_to_their_models(page, api, churn):
    model = api.train(churn, model_name=new_name(), tags={"stale": "yes"})["model_id"]
    page.goto(f"/models/{model}")
    page.get_by_role("button", name="Edit tags").click()
    api.patch(f"/v1/models/{model}", json={"tags": {"ticket": "7"}, "description": "Meanwhile"}).raise_for_status()
    page.get_by_role("textbox", name="Tags").fill("=nameless")
    confirm(page, "Save")
    expect(page.get_by_role("textbox", name="Tags")).to_have_attribute("aria-invalid", "true")
    page.get_by_role("textbox", name="Tags").fill("query = a=<b>")
    confirm(page, "Save")
    expect(page.get_by_text("Meanwhile")).to_be_visible()
    assert api.get(f"/v1/models/{model}").json()["tags"] == {"ticket": "7", "query": "a=<b>"}
    page.get_by_role("link", name="query=a=<b>").click()
    expect(page.get_by_label("Search")).to_have_value("query=a=<b>")
    expect(page.locator("tbody tr")).to_have_count(1)


def test_a_request_whose_reply_was_lost_is_not_done_twice(page, api):
    dataset = api.upload(churn_csv(), name=new_name())
    page.goto(f"/jobs/new?dataset={dataset['id']}")
    page.get_by_label("Column to predict").select_option("churned")
    page.route("**/v1/jobs", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    page.errors.clear()
    page.get_by_role("button", name="Start training").click()
    expect(page.get_by_role("link", name="Open the model")).to_be_visible()
    assert len(api.items("/v1/jobs", dataset=dataset["name"])) == 1


def test_copy_says_that_it_worked(page, api, churn):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(f"/models/{api.train(churn)['model_id']}?tab=use")
    curl = page.get_by_role("group", name="curl")
    curl.get_by_role("button", name="Copy").click()
    expect(curl.get_by_role("status")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == curl.locator("pre").inner_text()
