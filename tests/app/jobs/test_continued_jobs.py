"""`init_model` and `refit`."""

import pytest

from tests.support.deployment import churn_csv, expect, new_name


def model_of(api, job):
    return expect(200, api.get(f"/v1/models/{job['model_id']}"))


def eval_rows(api, job):
    return {item["row"] for item in api.items(f"/v1/jobs/{job['id']}/eval-predictions")}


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
    job = api.train(dataset, params={"iterations": 40, "learning_rate": 0.9})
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


def test_a_job_refits_only_a_holdout_of_its_own(api):
    dataset, other = api.upload(churn_csv()), api.upload(churn_csv(50))
    for fields in ({}, {"refit": False}, {"eval_fraction": 0}, {"eval_dataset": other["id"]}):
        body = {"dataset": dataset["id"], "target": "churned"} | fields
        outline = expect(200, api.post("/v1/jobs?dry_run=true", json=body))
        assert outline["refit"] == model_of(api, api.train(dataset, **fields))["refit"] == (not fields)


def test_continuing_a_refit_is_judged_as_continuing_its_holdout_model(api):
    dataset, grown = api.upload(churn_csv(200)), api.upload(churn_csv(300))
    firsts = [api.train(dataset, refit=refit) for refit in (True, False)]
    refit, plain = (
        api.train(grown, init_model=job["model_id"], refit=refit)
        for job, refit in zip(firsts, (None, False), strict=True)
    )
    assert eval_rows(api, refit) > eval_rows(api, firsts[0])
    assert model_of(api, refit)["metrics"]["eval"] == model_of(api, plain)["metrics"]["eval"]
    by_hand = api.train(grown, init_model=firsts[0]["model_id"], eval_fraction=0, params=model_of(api, refit)["params"])
    assert model_of(api, by_hand)["fingerprint"] == model_of(api, refit)["fingerprint"]


@pytest.mark.parametrize(("first", "second"), [({"eval_fraction": 0}, {}), ({}, {"refit": False})])
def test_rows_that_the_init_model_learned_are_not_held_out(api, first, second):
    dataset = api.upload(churn_csv(200))
    init_model = api.train(dataset, **first)["model_id"]
    assert min(eval_rows(api, api.train(api.upload(churn_csv(300)), init_model=init_model, **second))) > 200
    again = api.train(dataset, init_model=init_model, **second)
    assert not model_of(api, again)["metrics"]["eval"]
    assert "no eval rows" in again["warnings"][0]


def test_continuing_with_a_new_column_is_not_judged_on_learned_rows(api):
    first = api.train(api.upload(churn_csv()))
    header, *lines = churn_csv().splitlines()
    wider = "\n".join([f"{header},visits", *(f"{line},{row % 17}" for row, line in enumerate(lines))])
    assert eval_rows(api, api.train(api.upload(wider), init_model=first["model_id"])) <= eval_rows(api, first)
