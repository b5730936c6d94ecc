import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpu_core import load_model
from gpu_core.exports.formats import EXPORTS
from tests.support.deployment import Api, Json, churn_csv, expect, new_name

YOUNG = {"age": 20, "plan": "basic", "zip": "001", "joined": "2024-03-01"}
OLD = {"age": 65, "plan": "NA", "zip": "011", "joined": None}


def predict(api: Api, job: Json, source: list[Json] | str | bytes, status: int = 200) -> Json:
    path = f"/v1/models/{job['model_id']}/predict?raw=true"
    response = api.post(path, json={"rows": source}) if isinstance(source, list) else api.post(path, content=source)
    return expect(status, response)


def test_models_are_numbered_under_the_datasets_name(api: Api) -> None:
    dataset = api.upload(churn_csv(), name=new_name())
    first, second = (api.train(dataset)["model_id"] for _ in range(2))
    name = dataset["name"]
    assert [model["id"] for model in api.items("/v1/models", name=name, limit=1)] == [second, first]
    assert [api.get(f"/v1/models/{name}{suffix}").json()["id"] for suffix in ("@1", "@latest")] == [first, second]
    model = expect(200, api.get(f"/v1/models/{name}"))
    assert (model["version"], model["dataset_id"], model["classes"]) == (2, dataset["id"], ["no", "yes"])
    assert model["features"] == ["age", "joined", "plan", "zip"]
    assert model["metrics"]["eval"]["Logloss"] < 0.7
    expect(404, api.get(f"/v1/models/{name}@3"))


def test_classifier_gives_labels_and_probabilities_and_raw_scores_on_request(api: Api, trained: Json) -> None:
    result = expect(200, api.post(f"/v1/models/{trained['model_id']}/predict", json={"rows": [YOUNG, OLD]}))
    assert result.keys() == {"model_id", "predictions", "classes", "probabilities", "warnings"}
    assert (result["predictions"], result["classes"]) == (["yes", "no"], ["no", "yes"])
    assert [sum(row) for row in result["probabilities"]] == pytest.approx([1, 1])
    assert predict(api, trained, [])["predictions"] == []


def test_json_csv_parquet_and_the_downloaded_model_agree(api: Api, trained: Json, tmp_path: Path) -> None:
    expected = predict(api, trained, [YOUNG, OLD])
    table, file = pa.Table.from_pylist([YOUNG, OLD]), io.BytesIO()
    pq.write_table(table, file)
    assert predict(api, trained, file.getvalue()) == expected
    assert predict(api, trained, "zip,extra,joined,plan,age\n001,x,2024-03-01,basic,20\n011,y,,NA,65\n") == expected
    assert predict(api, trained, [OLD])["raw"] == expected["raw"][1:]

    (tmp_path / "model").write_bytes(api.get(f"/v1/models/{trained['model_id']}/download?format=native").content)
    model = load_model(tmp_path / "model")
    assert model.predict_raw(table).tolist() == expected["raw"]
    assert model.fingerprint == api.get(f"/v1/models/{trained['model_id']}").json()["fingerprint"]


def test_dates_in_mixed_forms_score_as_they_do_alone(api: Api, trained: Json) -> None:
    rows = [YOUNG | {"joined": time} for time in ("2024-03-01", "2024-07-31 23:30:00", "2024-11-01T01:00:00+02:00")]
    assert predict(api, trained, rows)["raw"] == [predict(api, trained, [row])["raw"][0] for row in rows]


def test_numbers_in_mixed_forms_score_as_they_do_alone(api: Api, trained: Json) -> None:
    rows = [YOUNG | {"age": age} for age in ("61.5", True, "false", 70, None)]
    assert predict(api, trained, rows)["raw"] == [predict(api, trained, [row])["raw"][0] for row in rows]


def test_bad_rows_are_named_by_column_and_row(api: Api, trained: Json) -> None:
    rows: list[Json] = [YOUNG | {"zip": [1]}, {"age": "n/k", "zip": "001", "joined": "soon"}]
    errors = predict(api, trained, rows, 422)["errors"]
    assert [(error["column"], error["row"]) for error in errors] == [("age", 2), ("joined", 2), ("plan", 2), ("zip", 1)]
    [error] = predict(api, trained, "age,zip,joined\n1,001,\n", 422)["errors"]
    assert error["column"] == "plan"


def test_empty_rows_of_a_file_keep_their_place_and_are_counted(api: Api, trained: Json) -> None:
    result = predict(api, trained, "age,plan,zip,joined\n,,,\n20,basic,001,2024-03-01\n")
    assert result["raw"][1:] == predict(api, trained, [YOUNG])["raw"]
    assert result["warnings"][0].endswith(": 1.")


def test_numbers_made_categorical_are_one_level_however_they_are_spelled(api: Api) -> None:
    dataset = api.upload("code,y\n" + "2,10.5\n2.50,20.5\nNA,30.5\n7,40.5\n" * 20)
    params = {"iterations": 30, "learning_rate": 0.5, "cat_features": ["code"], "one_hot_max_size": 10}
    job = api.train(dataset, "y", params=params, eval_fraction=0)
    from_json = predict(api, job, [{"code": code} for code in (2, 2.0, "2", 2.5, None)])
    assert from_json["predictions"] == pytest.approx([10.5, 10.5, 10.5, 20.5, 30.5], abs=0.5)
    assert predict(api, job, "code\n2\n2.0\n2\n2.50\nNA\n") == from_json
    assert "classes" not in from_json


def test_labels_keep_their_type_and_odd_column_names_work(api: Api) -> None:
    name = 'größe, [a.b] "x"'
    dataset = api.upload('"größe, [a.b] ""x""",y\n' + "1,3\n2,5\n3,7\n" * 20)
    job = api.train(dataset, "y", params={"iterations": 10, "loss_function": "MultiClass"})
    result = predict(api, job, [{name: 3}, {name: 1}])
    assert [repr(label) for label in result["predictions"]] == ["7", "3"]
    assert [len(scores) for scores in result["raw"]] == [3, 3]
    assert len(api.items(f"/v1/jobs/{job['id']}/eval-predictions")[0]["probabilities"]) == 3


def test_an_imported_file_is_the_same_model_and_a_damaged_one_is_refused(api: Api, trained: Json) -> None:
    path, name = f"/v1/models/{trained['model_id']}", new_name()
    file = api.get(f"{path}/download").content
    for damaged in (b"", file[:-1], file[:200] + b"x" + file[201:], churn_csv().encode()):
        expect(422, api.post(f"/v1/models?name={name}", content=damaged))
    response = api.post(f"/v1/models?name={name}", content=file)
    model = expect(201, response)
    assert (model["version"], model["job_id"], model["fingerprint"]) == (1, None, api.get(path).json()["fingerprint"])
    assert api.get(response.headers["location"]).json() == model
    assert predict(api, {"model_id": model["id"]}, [YOUNG])["raw"] == predict(api, trained, [YOUNG])["raw"]


@pytest.mark.parametrize("format", ["catboost", "onnx"])
def test_exports_are_the_engines_and_state_their_input(api: Api, trained: Json, tmp_path: Path, format: str) -> None:
    path, export = f"/v1/models/{trained['model_id']}", EXPORTS[format]
    (tmp_path / "model").write_bytes(api.get(f"{path}/download").content)
    model = load_model(tmp_path / "model")
    export.write(model, tmp_path / "export")
    response = api.get(f"{path}/download?format={format}")
    assert response.content == (tmp_path / "export").read_bytes()
    assert response.headers["content-disposition"].endswith(f'-1{export.suffix}"')
    described = expect(200, api.get(f"{path}/expected-input?format={format}"))
    assert described == export.expected_input(model).model_dump(mode="json")


def test_importance_finds_the_columns_that_decide_the_label(api: Api, trained: Json, churn: Json) -> None:
    path = f"/v1/models/{trained['model_id']}/importance"
    by_prediction, by_loss = (expect(200, api.get(path + query)) for query in ("", f"?dataset={churn['id']}"))
    assert (by_prediction["type"], by_loss["type"]) == ("prediction_change", "loss_change")
    assert sum(feature["importance"] for feature in by_prediction["features"]) == pytest.approx(100)
    assert {feature["column"] for feature in by_loss["features"][:2]} == {"age", "plan"}
    expect(422, api.get(f"{path}?weight=age"))


def test_evaluation_agrees_with_the_predictions(api: Api, trained: Json, churn: Json) -> None:
    path, body = f"/v1/models/{trained['model_id']}", {"dataset": churn["id"]}
    result = expect(200, api.post(f"{path}/evaluate", json=body | {"unseen_only": False}))
    scored = api.post(f"{path}/predict?keep=churned", json=body).json()
    right = sum(map(str.__eq__, scored["predictions"], scored["kept"]["churned"]))
    assert (result["rows"], result["metrics"]["Accuracy"]) == (300, pytest.approx(right / 300))
    assert result["roc"] and result["confusion_matrix"]
    unlabelled = api.upload("age,plan,zip,joined\n20,basic,001,2024-03-01\n")
    [error] = expect(422, api.post(f"{path}/evaluate", json={"dataset": unlabelled["id"]}))["errors"]
    assert error["column"] == "churned"


def test_a_cursor_of_another_list_is_refused(api: Api, trained: Json) -> None:
    [error] = expect(422, api.get("/v1/models", params={"after": trained["id"]}))["errors"]
    assert error["field"] == "after"
