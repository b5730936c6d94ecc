from tests.support.deployment import ENDLESS, churn_csv, expect, new_name
from tests.support.weeks import NEVER_SOON


def dependents(api, path):
    found = api.items(f"/v1/{path}/dependents")
    return [(each["kind"], each["references"], each["blocks_deletion"]) for each in found]


def test_a_dataset_lists_what_blocks_its_deletion_and_what_would_stay(api):
    name = new_name()
    first, second = (api.upload(churn_csv(rows), name=name) for rows in (200, 300))
    done = api.train(second)
    body = {"name": name, "cron": NEVER_SOON, "job": {"dataset": f"{name}@2", "target": "churned"}}
    expect(201, api.post("/v1/schedules", json=body))
    running = api.submit(first, eval_dataset=second["id"], params=ENDLESS)
    stays = [("model", [f"{name}@1"], False), ("dataset", [name], False)]
    try:
        blockers = [("schedule", [name], True), ("job", [running["id"]], True)]
        assert dependents(api, f"datasets/{name}@2") == [*blockers, *stays, ("job", [done["id"]], False)]
    finally:
        api.post(f"/v1/jobs/{running['id']}/cancel")
        api.delete(f"/v1/schedules/{name}")
    assert dependents(api, f"datasets/{name}@2") == [*stays, ("job", [running["id"], done["id"]], False)]

    expect(204, api.delete(f"/v1/datasets/{name}@2"))
    expect(404, api.get(f"/v1/datasets/{name}@2/dependents"))
    assert [job["id"] for job in api.items("/v1/jobs", dataset=name)] == [running["id"], done["id"]]
    assert api.items("/v1/jobs", dataset=name[:-1]) == []


def test_a_model_lists_its_aliases_its_name_and_the_traffic_that_goes_with_the_last_version(api, churn):
    name = new_name()
    jobs = [api.train(churn, model_name=name) for _ in range(2)]
    alias = f"/v1/models/{name}/aliases/champion"
    for version in (1, 2):
        moved = expect(200, api.put(alias, json={"version": version}))
    assert moved["rollback_version"] == 1
    assert dependents(api, f"jobs/{jobs[0]['id']}") == [("model", [f"{name}@1"], False)]
    assert dependents(api, f"models/{name}@1") == [("alias", [f"{name}@champion"], False)]
    assert dependents(api, f"models/{name}@2") == [("alias", [f"{name}@champion"], True), ("model", [name], False)]

    expect(204, api.delete(f"/v1/models/{name}@1"))
    assert expect(200, api.get(alias))["rollback_version"] is None
    expect(409, api.delete(alias, params={"expected_version": 1}))
    expect(204, api.delete(alias, params={"expected_version": 2}))
    assert [move["version"] for move in api.items(f"/v1/models/{name}/alias-history", limit=1)] == [None, 2, 1]
    expect(200, api.put(f"/v1/models/{name}/monitor", json={"log": True}))
    assert dependents(api, f"models/{name}@2") == [("monitor", [name], False), ("model", [name], False)]


def test_a_dataset_names_the_later_versions_that_keep_its_rows(api):
    name = new_name()
    for rows, append in ((200, False), (300, True), (100, False)):
        api.upload(churn_csv(rows), name=name, append=append)
    assert dependents(api, f"datasets/{name}@1") == [("dataset", [f"{name}@2"], False)]
    assert dependents(api, f"datasets/{name}@2") == []


def test_the_last_version_of_a_model_names_the_schedules_that_use_its_name(api, churn):
    name = new_name()
    api.train(churn, model_name=name)
    expect(200, api.put(f"/v1/models/{name}/monitor", json={"log": True, "id_column": "customer"}))
    job = {"dataset": churn["name"], "target": "churned", "model_name": name, "init_model": name}
    body = {"name": name, "cron": NEVER_SOON, "job": job, "source": f"traffic:{name}"}
    expect(201, api.post("/v1/schedules", json=body))
    found = dependents(api, f"models/{name}@1")
    assert [group for group in found if group[0] == "schedule"] == [
        ("schedule", [name], True),
        ("schedule", [name], False),
    ]
    expect(409, api.delete(f"/v1/models/{name}@1"))

    api.train(churn, model_name=name)
    expect(204, api.delete(f"/v1/models/{name}@1"))
    expect(204, api.delete(f"/v1/schedules/{name}"))
