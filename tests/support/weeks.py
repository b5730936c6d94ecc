"""Customers to retrain on, and the requests that play a week."""

from typing import Literal

import numpy as np

from tests.support.deployment import Api, Json, expect
from tests.support.servers import PATIENCE_SECONDS

NEVER_SOON = "0 3 29 2 *"
PARAMS = {"iterations": 40, "learning_rate": 0.15, "depth": 4, "thread_count": 1}
_MOST_CUSTOMERS = 20_000


def customers(
    start: int,
    stop: int,
    labels: Literal["true", "shuffled", "flipped", "constant"] = "true",
    without: str | None = None,
) -> str:
    """A CSV file. A customer's row is the same in every file that has it."""
    random = np.random.default_rng(0)
    age, spend = random.integers(18, 80, _MOST_CUSTOMERS), random.uniform(0, 100, _MOST_CUSTOMERS).round(2)
    plan = random.choice(["basic", "plus", "family"], _MOST_CUSTOMERS)
    score = (45 - age) / 12 + 2 * np.sin(spend / 8) + 1.5 * (plan == "basic")
    churned = (score + random.logistic(size=_MOST_CUSTOMERS) > 0.5)[start:stop]
    spoiled = {"shuffled": random.permutation(churned), "flipped": ~churned, "constant": np.zeros_like(churned)}
    churned = churned if labels == "true" else spoiled[labels]
    columns = {
        "customer": np.arange(start, stop),
        "age": age[start:stop],
        "spend": spend[start:stop],
        "plan": plan[start:stop],
        "churned": np.where(churned, "yes", "no"),
    }
    columns.pop(without or "", None)
    return "\n".join(",".join(map(str, row)) for row in (columns, *zip(*columns.values(), strict=True))) + "\n"


def schedule_body(name: str, job: Json | None = None, **fields: object) -> Json:
    """The schedule and its dataset share the name, and so do its models unless `job` says otherwise."""
    job = {"dataset": name, "target": "churned", "id_column": "customer", "params": PARAMS, **(job or {})}
    return {"name": name, "cron": NEVER_SOON, "job": job, **fields}


def add_schedule(api: Api, name: str, job: Json | None = None, **fields: object) -> str:
    """Its path."""
    response = api.post("/v1/schedules", json=schedule_body(name, job, **fields))
    expect(201, response)
    return response.headers["location"]


def begin_run(api: Api, schedule: str) -> str:
    """Its path."""
    response = api.post(f"{schedule}/run")
    assert expect(202, response)["outcome"] == "pending"
    return response.headers["location"]


def ended(api: Api, run: str) -> Json:
    return expect(200, api.get(run, params={"wait": PATIENCE_SECONDS}))


def champion_id(api: Api, name: str) -> str:
    return str(expect(200, api.get(f"/v1/models/{name}@champion"))["id"])
