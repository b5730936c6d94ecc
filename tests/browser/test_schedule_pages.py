"""Making, editing and following a schedule in the dashboard."""

import pytest

from tests.support.deployment import new_name
from tests.support.servers import PATIENCE_SECONDS
from tests.support.weeks import PARAMS, add_schedule, begin_run, customers, ended

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow


@pytest.fixture
def name(api):
    """Of a new dataset."""
    return api.upload(customers(0, 600), name=new_name())["name"]


@pytest.fixture(scope="module")
def job(api):
    dataset = api.upload(customers(0, 600), name=new_name())
    return api.train(dataset, id_column="customer", params=PARAMS)


def run(api, schedule):
    return ended(api, begin_run(api, schedule))


def press(page, label):
    page.get_by_role("button", name=label, exact=True).click()


def save(page):
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)


def fact(page, label):
    return page.locator(f"dt:text-is('{label}') + dd")


def choice(page, label):
    return page.get_by_role("combobox", name=label)


def test_a_schedule_named_new_is_made_from_a_job_then_run_paused_and_deleted(page, api, job):
    trusted = api.upload(customers(5000, 5200), name=new_name())["name"]
    page.goto(f"/schedules/new?job={job['id']}")
    expect(fact(page, "Job settings")).to_have_text("id_column customer")
    assert "depth=4" in page.get_by_label("Training options").input_value().split()
    choice(page, "Day").select_option("Sunday")
    page.get_by_label("Time", exact=True).fill("04:30")
    choice(page, "Trusted rows").select_option(trusted)
    page.get_by_label("Schedule name").fill("latest")
    press(page, "Create schedule")
    expect(page.get_by_role("alert")).to_contain_text("“Schedule name”")
    page.get_by_label("Schedule name").fill("new")
    press(page, "Create schedule")
    expect(fact(page, "Repeats")).to_contain_text("At 04:30 on Sunday")
    created = api.get("/v1/schedules/new").json()
    assert created["job"] == job["request"] | {"dataset": job["model_name"], "model_name": job["model_name"]}
    assert created["promotion"] == {"alias": "champion", "metric": None, "min_rows": 50, "dataset": trusted}

    press(page, "Run now")
    expect(page.locator(".timeline li")).to_contain_text("There was no champion")
    expect(page.locator(".chart .scatterlayer .point")).to_have_count(1)
    press(page, "Pause")
    expect(page.get_by_role("button", name="Resume")).to_be_focused()
    page.goto("/schedules/new")
    expect(choice(page, "Job to repeat").get_by_role("option", name=job["model_name"])).to_have_count(1)

    page.goto(f"/datasets/{trusted}")
    press(page, "Delete")
    expect(page.get_by_role("link", name="new", exact=True)).to_have_attribute("href", f"/schedules/{created['id']}")
    page.goto("/schedules")
    expect(page.get_by_role("row", name="Sunday").locator(".badge")).to_have_text(["paused", "promoted"])
    page.get_by_role("link", name="new", exact=True).click()
    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text(f"no longer retrain {job['model_name']}")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    page.wait_for_url("/schedules")
    assert api.get("/v1/schedules/new").status_code == 404


@pytest.mark.parametrize(("l2", "improved"), [(0.01, True), (5000, False)])
def test_a_tuning_is_scheduled_with_its_best_options_and_its_jobs_are_not_offered(page, api, l2, improved):
    rows = "a,b,y\n" + "".join(f"{row % 5},{row % 7},{(row % 5 - 2) * (row % 7 - 3)}\n" for row in range(500))
    name = api.upload(rows, name=new_name())["name"]
    own = {"dataset": name, "target": "y", "params": {"iterations": 20, "learning_rate": 0.2}}
    body = {"kind": "tuning", "job": own, "trials": 2, "space": {"l2_leaf_reg": {"choices": [l2, 2 * l2]}}}
    study = api.post("/v1/studies", json=body)
    assert study.is_success, study.text
    study = api.get(f"/v1/studies/{study.json()['id']}", params={"wait": PATIENCE_SECONDS}).json()
    assert study["result"]["improved"] is improved

    page.goto(f"/schedules/new?job={study['jobs'][0]['job_id']}")
    expect(choice(page, "Job to repeat").get_by_role("option", name=name)).to_contain_text(["Tuning"])
    page.goto(f"/schedules/new?study={study['id']}")
    expect(choice(page, "Job to repeat").get_by_role("option", name=name)).to_have_count(1)
    press(page, "Create schedule")
    expect(page.get_by_role("heading", name=f"retrain-{name}")).to_be_visible()
    params = own["params"] | (study["result"]["best_params"] if improved else {})
    assert api.get(f"/v1/schedules/retrain-{name}").json()["job"] == own | {"model_name": name, "params": params}


def test_a_deleted_job_or_dataset_is_explained(page, api, job, name):
    trained = api.train({"id": name})
    for address in (f"/v1/models/{trained['model_id']}", f"/v1/datasets/{name}@1"):
        api.delete(address).raise_for_status()
    page.goto(f"/schedules/new?job={trained['id']}")
    expect(page.get_by_text("This job's dataset has been deleted")).to_be_visible()
    api.delete(f"/v1/jobs/{trained['id']}").raise_for_status()
    page.reload()
    expect(page.get_by_role("alert")).to_contain_text("has been deleted")
    expect(choice(page, "Job to repeat")).to_have_value("")


def test_editing_starts_at_the_schedules_own_frequency_day_and_time(page, api, name):
    schedule = add_schedule(api, name, timezone="Asia/Tokyo", paused=True)
    page.goto(f"/schedules/{name}")
    for cron, frequency, time, on_monday in (
        ("15 22 * * 5", "Every week", "22:15", "15 22 * * 1"),
        ("5 9 * * SUN", "Every week", "09:05", "5 9 * * 1"),
        ("30 4 * * *", "Every day", "04:30", "30 4 * * 1"),
        ("0 0 1 * *", "On the 1st of the month", "00:00", "0 0 * * 1"),
        ("0 * * * *", "Every hour", "03:00", "0 3 * * 1"),
        ("45 6 * * 1-5", "By a cron expression", "06:45", "45 6 * * 1"),
    ):
        description = api.patch(schedule, json={"cron": cron}).json()["description"]
        expect(fact(page, "Repeats")).to_have_text(description)
        press(page, "Edit")
        expect(choice(page, "Repeat").locator(":checked")).to_have_text(frequency)
        if frequency == "Every week":
            expect(choice(page, "Day").locator(":checked")).to_have_text("Sunday" if "SUN" in cron else "Friday")
        choice(page, "Repeat").select_option("Every week")
        expect(page.get_by_label("Time", exact=True)).to_have_value(time)
        choice(page, "Day").select_option("Monday")
        save(page)
        saved = api.get(schedule).json()
        assert (saved["cron"], saved["timezone"]) == (on_monday, "Asia/Tokyo")


def test_an_edit_keeps_what_was_typed_and_reverts_nothing_that_changed_elsewhere(page, api, name):
    dataset_id = api.get(f"/v1/datasets/{name}").json()["id"]
    trusted = api.upload(customers(5000, 5200), name=new_name())
    schedule = add_schedule(api, name, {"dataset": dataset_id}, promotion={"dataset": trusted["id"]})
    page.goto(f"/schedules/{name}")
    expect(fact(page, "Trains on")).to_have_text(f"{name}@1")
    expect(fact(page, "Promotes to")).to_have_text(f"{name}@champion")
    expect(page.get_by_role("link", name="champion")).to_have_count(0)
    press(page, "Edit")
    expect(choice(page, "Trusted rows").locator(":checked")).to_have_text(f"{trusted['name']}@1")
    page.get_by_label("Least gain").fill("0.01")
    for options, complaint in (("depth 3", "a name and a value"), ("depth=99", "depth=99")):
        page.get_by_label("Training options").fill(options)
        press(page, "Save")
        expect(page.get_by_role("alert")).to_contain_text(complaint)
    page.get_by_label("Training options").fill('depth=3\nloss_function=Logloss\nignored_features=["age"]')

    changes = {"keep_versions": 7, "promotion": {"alias": "live"}, "job": {"params": PARAMS | {"rsm": 0.5}}}
    elsewhere = api.patch(schedule, json=changes).json()
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("nothing was saved")
    expect(page.get_by_role("dialog").locator("dd")).to_contain_text(["rsm 0.5", f"{name}@live", "7"])
    assert api.get(schedule).json() == elsewhere
    save(page)
    saved = api.get(schedule).json()
    assert (saved["keep_versions"], saved["promotion"]) == (7, elsewhere["promotion"] | {"min_gain": 0.01})
    assert saved["job"]["params"] == {"depth": 3, "rsm": 0.5, "loss_function": "Logloss", "ignored_features": ["age"]}
    options = fact(page, "Training options").get_by_role("listitem")
    expect(options).to_have_text(["depth 3", "rsm 0.5", "loss_function Logloss", "ignored_features age"])
    page.get_by_role("link", name="See every change").click()
    expect(page.locator("tbody tr")).to_have_count(3)


def test_pause_pauses_even_if_another_tab_did_so_first(page, api, name):
    schedule = add_schedule(api, name)
    page.add_init_script("Object.defineProperty(document, 'hidden', { value: true })")  # A hidden tab does not poll.
    with page.expect_response(f"**{schedule}/history*"):
        page.goto(f"/schedules/{name}")
    for label, other, paused in (("Pause", "Resume", True), ("Resume", "Pause", False)):
        expect(page.get_by_role("button", name=label)).to_be_visible()
        page.wait_for_load_state("networkidle")
        api.patch(schedule, json={"paused": paused}).raise_for_status()
        press(page, label)
        expect(page.get_by_role("button", name=other)).to_be_visible()
        assert api.get(schedule).json()["paused"] is paused


def test_skips_hide_neither_counts_nor_the_chart_nor_older_runs(page, api, name):
    schedule = add_schedule(api, name)
    first = run(api, schedule)
    for _ in range(101):
        run(api, schedule)
    api.upload(customers(0, 100, without="age"), name=name)
    for _ in range(20):
        run(api, schedule)
    page.goto(f"/schedules/{name}")
    expect(page.locator(".figures dd").filter(has_not=page.locator("time"))).to_have_text(["1", "0", "101", "20"])
    expect(page.locator(".chart .scatterlayer .point")).to_have_count(1)
    entries = page.locator(".timeline li")
    expect(entries).to_have_count(20)
    press(page, "Show older runs")
    expect(entries.nth(20)).to_contain_text("101 runs in a row")
    expect(page.get_by_role("button", name="Show older runs")).to_be_hidden()

    run(api, schedule)
    api.delete(f"/v1/jobs/{first['job_id']}").raise_for_status()
    expect(entries).to_have_count(23)
    expect(entries.last.get_by_text("Job (deleted)")).to_be_visible()
    expect(entries.last.get_by_role("link")).to_contain_text(["Challenger", "Data"])


def test_a_suspect_week_is_shown_set_aside_then_accepted_or_gone(page, api):
    name = api.upload(customers(0, 1500), name=new_name())["name"]
    schedule = add_schedule(api, name)
    run(api, schedule)
    for start, undone in ((1500, True), (1800, False)):
        api.upload(customers(start, start + 300, "flipped"), name=name, append="true")
        run(api, schedule)
        if undone:
            api.upload(customers(0, 1500), name=name)
    page.goto(f"/schedules/{name}")
    batches = page.locator(".card", has_text="Rows set aside")
    expect(batches.locator(".badge")).to_have_text(["set aside", "gone"])
    press(page, "Accept")
    page.get_by_role("dialog").get_by_role("button", name="Accept").click()
    expect(batches.locator(".badge")).to_have_text(["accepted", "gone"])
    expect(batches).to_contain_text("Accepted just now")
    assert [batch["status"] for batch in api.items(f"{schedule}/set-aside")] == ["accepted", "gone"]
