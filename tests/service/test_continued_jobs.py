"""`init_model` and `refit`."""

from tests.service.deployment import churn_csv, expect, new_name


def test_a_job_adds_its_trees_to_the_init_model(api):
    name = new_name()
    first = api.train(api.upload(churn_csv(200)), model_name=name, eval_fraction=0)
    second = api.train(api.upload(churn_csv(300)), init_model=f"{name}@latest", eval_fraction=0)
    assert second["init_model_id"] == first["model_id"]
    models = [expect(200, api.get(f"/v1/models/{job['model_id']}")) for job in (first, second)]
    assert [model["tree_count"] for model in models] == [10, 20]
    assert models[1]["metrics"]["learn"]["Logloss"] < models[0]["metrics"]["learn"]["Logloss"]


def test_refit_is_the_model_of_every_row_and_the_history_is_the_holdouts(api):
    dataset = api.upload(churn_csv())
    job = api.train(dataset, refit=True, params={"iterations": 40, "learning_rate": 0.9})
    model = expect(200, api.get(f"/v1/models/{job['model_id']}"))
    history = api.items(f"/v1/jobs/{job['id']}/metrics")
    assert (model["refit"], model["tree_count"], len(history)) == (True, job["best_iteration"] + 1, 40)
    assert model["metrics"]["eval"] == history[job["best_iteration"]]["eval"]
    by_hand = api.train(dataset, eval_fraction=0, params=model["params"])
    assert expect(200, api.get(f"/v1/models/{by_hand['model_id']}"))["fingerprint"] == model["fingerprint"]


def test_refit_without_a_holdout_and_an_unknown_init_model_are_refused(api):
    body = {"dataset": api.upload(churn_csv())["id"], "target": "churned"}
    for field, extra in (("refit", {"refit": True, "eval_fraction": 0}), ("init_model", {"init_model": "nobody@1"})):
        [error] = expect(422, api.post("/v1/jobs", json=body | extra))["errors"]
        assert error["field"] == field
