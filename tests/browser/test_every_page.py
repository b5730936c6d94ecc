"""What holds on every page, in a service that has long names and from which things have been deleted."""

import json
import re
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.deployment import expect as answered
from tests.support.servers import PATIENCE_SECONDS
from tests.support.weeks import PARAMS, add_schedule, begin_run, customers, ended

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

NAME = "customers_of_the_northern_region_with_a_name_that_has_nowhere_to_break_2024"
TAGS = {"commit": "4f2a9c1" * 9}
API_LANGUAGE = re.compile(
    r"`|\b(GET|POST|PUT|PATCH|DELETE)\b|/v1/|\b[a-z]{2,3}_[0-9a-f]{24}\b|\de\+0\d"
    r"|\bundefined\b|(?<!is )\bNaN\b|\[object"
)

# Only rows of data, code and charts may be wider than their place. Whatever reacts to a click must take the focus.
MISPLACED = """() => [...document.querySelectorAll("body *")]
  .filter((each) => each.checkVisibility() && !each.closest(".data, .confusion, pre, .chart, .unseen, .skip, select"))
  .filter((each) => {
    const place = each.parentElement.closest(".card, .figures > div, td, body").getBoundingClientRect();
    const isSpilling = each.matches(".figures > div") && each.scrollWidth > each.clientWidth;
    const isMouseOnly = getComputedStyle(each).cursor === "pointer" && !each.closest("a, button, summary, label");
    return each.getBoundingClientRect().right > Math.min(place.right, innerWidth) + 1 || isSpilling || isMouseOnly;
  })
  .map((each) => each.outerHTML.slice(0, 120))"""

WORDS = """() => {
  const main = document.querySelector("main").cloneNode(true);
  main.querySelectorAll("pre, code").forEach((each) => each.remove());
  return main.textContent;
}"""


@pytest.fixture(scope="module")
def addresses(api):
    """The pages that show what is there, and those that make something new."""
    first = api.upload(customers(0, 600), name=NAME)
    schedule = add_schedule(api, NAME)
    runs = [ended(api, begin_run(api, schedule))]
    for start in (600, 900):
        latest = api.upload(customers(start, start + 300), name=NAME, append="true")
        runs.append(ended(api, begin_run(api, schedule)))
    job = api.train(latest, params=PARAMS, tags=TAGS, description=NAME, id_column="customer")
    body = {"kind": "tuning", "trials": 2, "job": {"dataset": first["id"], "target": "churned", "params": PARAMS}}
    study = answered(202, api.post("/v1/studies", json=body))
    study = api.get(f"/v1/studies/{study['id']}", params={"wait": PATIENCE_SECONDS}).json()
    model = f"/models/{job['model_id']}"
    answered(200, api.put(f"/v1/models/{NAME}/aliases/champion", json={"version": 4}))
    answered(200, api.put(f"/v1/models/{NAME}/monitor", json={"log": True, "id_column": "customer"}))
    answered(200, api.post(f"/v1{model}/predict", content=customers(2000, 2300)))
    gone = [f"datasets/{first['id']}", f"models/{runs[0]['model_id']}", f"models/{study['model_id']}"]
    for each in (*gone, f"jobs/{runs[1]['job_id']}"):
        answered(204, api.delete(f"/v1/{each}"))
    shown = [
        *("/", "/datasets", "/jobs", "/studies", "/models", "/schedules", "/workers", "/audit"),
        *(f"/datasets/{NAME}", f"/studies/{study['id']}", f"/schedules/{NAME}", f"/models/{runs[1]['model_id']}"),
        *(f"/jobs/{job['id']}", f"/jobs/{runs[0]['job_id']}", f"/jobs/compare?ids={job['id']},{runs[0]['job_id']}"),
        *(f"{model}?tab={tab}" for tab in ("overview", "predict", "score", "monitor", "versions", "use")),
    ]
    return shown, [f"/jobs/new?from={job['id']}", "/studies/new?kind=tuning", "/schedules/new", "/webhooks", "/keys"]


def visit(page, address):
    page.goto(address, wait_until="networkidle")
    expect(page.locator(".loading")).to_have_count(0)


def links(page):
    return set(page.locator("main a").evaluate_all("(links) => links.map((link) => link.href)"))


def resources_of(link):
    """The API's paths for what a link's page is about."""
    _, _, path, query, _ = urlsplit(link)
    section = path.split("/")[1]
    sections = {"from": section, "job": "jobs", "study": "studies", "dataset": "datasets"}
    if path.endswith("/new"):
        return [f"/v1/{sections[name]}/{value}" for name, value in parse_qsl(query) if name in sections]
    return [f"/v1{path}"] if path.count("/") == 2 and not path.endswith("/compare") else []


def test_pages_fit_a_phone_speak_plainly_and_have_no_dead_link(page, api, addresses):
    page.set_viewport_size({"width": 360, "height": 740})
    faults = {}
    for address in (*addresses[0], *addresses[1]):
        visit(page, address)
        page.locator("details").evaluate_all("(folds) => folds.forEach((fold) => (fold.open = true))")
        expect(page.locator(".loading")).to_have_count(0)
        words = page.evaluate(WORDS)
        found = [
            *page.evaluate(MISPLACED)[:3],
            *(words[max(0, each.start() - 40) : each.end() + 40] for each in API_LANGUAGE.finditer(words)),
            *(link for link in links(page) if any(api.get(each).is_error for each in resources_of(link))),
            *page.get_by_text(re.compile("^(Not found|This page could not be shown)$")).all_inner_texts(),
        ]
        if found:
            faults[address] = found
    assert not faults, json.dumps(faults, indent=1)


def test_a_focused_field_is_not_under_the_job_forms_bar_on_a_phone(page, addresses):
    page.set_viewport_size({"width": 360, "height": 640})
    visit(page, addresses[1][0])
    expect(page.get_by_role("button", name="Start training")).to_be_enabled()
    page.locator(".pending > :first-child").evaluate("(plan) => plan.style.height = '100vh'")  # as with many warnings
    page.locator("main select").first.focus()
    gaps = []
    while not page.evaluate("document.activeElement.closest('.pending') !== null"):
        gaps.append(page.locator(".pending").bounding_box()["y"] - page.locator(":focus").bounding_box()["y"])
        page.keyboard.press("Tab")
    assert len(gaps) > 10 and min(gaps) > 16


def test_a_read_key_is_offered_nothing_that_it_would_be_refused(page, api, addresses):
    admin = answered(201, api.post("/v1/keys", json={"role": "admin"}))["key"]
    api.headers["Authorization"] = f"Bearer {admin}"
    page.goto("/sign-in")
    page.get_by_label("API key").fill(answered(201, api.post("/v1/keys", json={"role": "read"}))["key"])
    page.keyboard.press("Enter")
    page.wait_for_url("/")
    refused = []
    page.on("response", lambda response: response.status == 403 and refused.append(response.url))
    only_reading = re.compile(r"Compare|Copy|Download.*|Next row|Predict|Refresh|Score.*|.* to score.*|Search|Show .*")
    offered = {}
    for address in addresses[0]:
        visit(page, address)
        buttons = page.locator("main :is(button, .drop strong):visible").all_inner_texts()
        found = [
            *(label for label in buttons if not only_reading.fullmatch(label)),
            *(link for link in links(page) if urlsplit(link).path.endswith(("/new", "/webhooks", "/keys"))),
        ]
        if found:
            offered[address] = found
    assert (offered, refused) == ({}, [])
    page.goto("/jobs/new")
    expect(page.get_by_text("Your key can only read")).to_be_visible()
