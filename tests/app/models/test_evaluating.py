"""`evaluate` never passes a score on training rows off as a held-out one."""

import pytest

from tests.support.deployment import Api, Json, expect, new_name

pytestmark = pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session")


def table(rows: range) -> str:
    return "x,y\n" + "".join(f"{row * 0.37:.2f},{row % 17}\n" for row in rows)


def evaluate(api: Api, status: int, job: Json, dataset: Json, **fields: object) -> Json:
    return expect(status, api.post(f"/v1/models/{job['model_id']}/evaluate", json={"dataset": dataset["id"], **fields}))


def eval_rmse(api: Api, job: Json) -> float:
    return expect(200, api.get(f"/v1/models/{job['model_id']}"))["metrics"]["eval"]["RMSE"]


@pytest.fixture(scope="module")
def dataset(api: Api) -> Json:
    """300 labelled rows, and one with no label, which no model trains on."""
    return api.upload(table(range(300)) + "0.001,\n", name=new_name())


@pytest.fixture(scope="module")
def refit(api: Api, dataset: Json) -> Json:
    return api.train(dataset, "y")


def test_training_rows_are_left_out_by_default(api: Api, refit: Json) -> None:
    longer, new = (evaluate(api, 200, refit, api.upload(table(range(first, 350)))) for first in (0, 300))
    assert (longer["rows"], longer["training_rows"], new["training_rows"]) == (50, 300, 0)
    assert longer["metrics"] == new["metrics"]


def test_where_no_row_is_left_the_error_gives_the_holdouts_score(api: Api, dataset: Json, refit: Json) -> None:
    [error] = evaluate(api, 422, refit, dataset)["errors"]
    assert error["field"] == "unseen_only"
    assert f"RMSE {eval_rmse(api, refit):.4g}" in error["message"] and "`before_refit`" in error["message"]
    message = evaluate(api, 422, api.train(dataset, "y", eval_fraction=0), dataset)["detail"]
    assert "every labelled row" in message and "held out" not in message and "refit" not in message


def test_the_model_from_before_a_refit_scores_as_the_job_reported(api: Api, dataset: Json, refit: Json) -> None:
    held_out = len(api.items(f"/v1/jobs/{refit['id']}/eval-predictions"))
    result = evaluate(api, 200, refit, dataset, before_refit=True)
    assert (result["rows"], result["training_rows"]) == (held_out, 300 - held_out)
    assert result["metrics"]["RMSE"] == pytest.approx(eval_rmse(api, refit))
    plain = api.train(dataset, "y", refit=False)
    assert evaluate(api, 200, plain, dataset)["metrics"] == result["metrics"]
    assert evaluate(api, 422, plain, dataset, before_refit=True)["errors"][0]["field"] == "before_refit"


def test_training_rows_are_kept_in_on_request_with_a_warning(api: Api, dataset: Json, refit: Json) -> None:
    result = evaluate(api, 200, refit, dataset, unseen_only=False)
    assert (result["rows"], result["training_rows"]) == (300, 300)
    assert "trained on 300 of these 301 rows" in result["warnings"][0]


def test_an_imported_model_is_evaluated_on_all_rows_with_a_warning(api: Api, dataset: Json, refit: Json) -> None:
    file = api.get(f"/v1/models/{refit['model_id']}/download").content
    imported = {"model_id": expect(201, api.post("/v1/models", params={"name": new_name()}, content=file))["id"]}
    result = evaluate(api, 200, imported, dataset)
    assert (result["rows"], result["training_rows"]) == (300, None)
    assert "imported" in result["warnings"][0]
    assert "imported" in evaluate(api, 422, imported, dataset, unseen_only=True)["detail"]


def test_new_rows_of_a_few_categories_are_not_taken_for_training_rows(api: Api) -> None:
    def few(rows: int) -> str:
        return "size,y\n" + "".join(f"{'SML'[row % 3]},{row % 3 + row % 7}\n" for row in range(rows))

    own = api.upload(few(300), name=new_name())
    job = api.train(own, "y")
    other = evaluate(api, 200, job, api.upload(few(40)))
    assert (other["rows"], other["training_rows"]) == (40, None)
    assert "repeat by nature" in other["warnings"][0]
    assert evaluate(api, 200, job, api.upload(few(40), name=own["name"], append="true"))["rows"] == 40
    evaluate(api, 422, job, api.upload(few(300)))


def test_metrics_come_with_the_units_and_directions_that_the_service_lists(
    api: Api, dataset: Json, refit: Json
) -> None:
    result, listed = evaluate(api, 200, refit, dataset, unseen_only=False), expect(200, api.get("/v1/metrics"))
    assert result["constant_prediction"] == pytest.approx(sum(row % 17 for row in range(300)) / 300)
    assert result["metric_details"].keys() == result["metrics"].keys()
    assert all(details.items() > listed[name].items() for name, details in result["metric_details"].items())
    assert [listed[name]["unit"] for name in ("RMSE", "MAPE", "SMAPE", "R2")] == ["target", "share", "percent", None]
    assert [listed[name]["larger_is_better"] for name in ("RMSE", "R2", "NDCG")] == [False, True, True]
