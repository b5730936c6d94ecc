import csv
import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest

from tests.support.deployment import expect
from tests.support.reviews import as_csv, as_json_lines, as_parquet, records, reviews

NEW = reviews(20, seed=1)


@pytest.fixture(scope="module")
def dataset(service):
    return service.upload(as_csv(reviews()))


@pytest.fixture(scope="module")
def model(service, dataset):
    return service.train(dataset).model


@pytest.fixture(scope="module")
def route(service, model):
    return service.serve(model)


@pytest.mark.parametrize(
    ("fields", "texts"),
    [
        ({}, ["note"]),
        ({"params": {"text_features": [0], "embedding_features": "vector"}}, ["note"]),
        ({"params": {"cat_features": ["note"]}}, []),
        ({"params": {"ignored_features": ["note"]}}, []),
        ({"id_column": "note"}, []),
    ],
)
def test_a_text_column_is_a_text_feature_unless_the_job_says_otherwise(service, fields, texts):
    table = reviews()
    table["note"][1] = "An id cannot be missing"
    resolved = service.check_job(service.upload(as_csv(table)), **fields)["resolved_params"]
    assert (resolved.get("text_features", []), resolved["embedding_features"]) == (texts, ["vector"])


def test_the_option_and_the_type_train_one_model(service, model):
    categories = service.upload(as_parquet(reviews()), column_types={"note": "categorical"})
    assert service.train(categories, text_features=["note"]).model.fingerprint == model.fingerprint


def test_uneven_vectors_are_stored_with_a_warning_and_refused_as_a_feature(service):
    table = reviews()
    table["vector"][40] = [1, 2]
    uneven = service.upload(as_json_lines(table))
    assert "length 2 in row 41" in uneven["warnings"][0]
    [problem] = service.check_job(uneven, 422)["errors"]
    assert (problem["column"], problem["row"]) == ("vector", 41)
    assert service.check_job(uneven, params={"ignored_features": ["vector"]})["features"] == ["note"]


def test_every_input_gets_the_librarys_scores(service, model, route):
    expected = model.predict_raw(NEW).tolist()
    assert len(set(expected)) > 1
    typed = [row | {"vector": row["vector"] and json.dumps(row["vector"])} for row in records(NEW)]
    for rows in (as_csv(NEW), as_json_lines(NEW), as_parquet(NEW), records(NEW), typed):
        assert service.predict(route, rows)["raw"] == expected
    split = {"columns": list(NEW), "data": [list(row.values()) for row in records(NEW)]}
    for body in ({"dataframe_split": split}, {"dataset": service.upload(as_csv(NEW))["id"]}):
        assert expect(200, service.http.post(f"{route}?raw=true", json=body))["raw"] == expected


def test_missing_text_and_vectors_score_alike_however_they_are_written(service, route):
    blank = {"note": [None], "vector": [None], "y": [1]}
    inputs = (as_csv(blank), as_parquet(blank), as_json_lines(blank), records(blank), [{"note": "", "vector": []}])
    assert len({service.predict(route, rows)["raw"][0] for rows in inputs}) == 1


@pytest.mark.parametrize("vector", [[1, 2], [1, "a", 3], [1, None, 3], [[1, 2, 3]], "one", 4, {"a": 1}])
def test_a_wrong_vector_is_refused_by_row(service, route, vector):
    rows = [{"note": "fine", "vector": [1, 2, 3]}, {"note": "fine", "vector": vector}]
    for body in (rows, "\n".join(map(json.dumps, rows))):
        [problem] = service.predict(route, body, 422)["errors"]
        assert (problem["column"], problem["row"]) == ("vector", 2)


@pytest.mark.parametrize("body", [{"json": {"rows": records(NEW)}}, {"content": as_parquet(NEW)}], ids=["rows", "file"])
def test_kept_text_and_vectors_come_back_in_every_output(service, route, body):
    def reply(accept):
        return service.http.post(f"{route}?keep=note,vector", headers={"Accept": accept}, **body)

    kept = {name: NEW[name] for name in ("note", "vector")}
    assert reply("application/json").json()["kept"] == kept
    assert pq.read_table(io.BytesIO(reply("application/parquet").content)).select(list(kept)).to_pydict() == kept
    cells = [row["vector"] for row in csv.DictReader(io.StringIO(reply("text/csv").text))]
    assert [json.loads(cell or "null") for cell in cells] == NEW["vector"]


def test_explanations_and_evaluations_go_by_source_column(service, dataset, model, route):
    base = route.removesuffix("/predict")
    explained = expect(200, service.http.post(f"{base}/explain", content=as_csv(NEW)))
    assert set(explained["contributions"][0]) == {"note", "vector"}
    sums = [explained["base_value"] + sum(row.values()) for row in explained["contributions"]]
    np.testing.assert_allclose(sums, model.predict_raw(NEW), atol=1e-9)
    new = service.upload(as_csv(NEW))["id"]
    assert expect(200, service.http.post(f"{base}/evaluate", json={"dataset": new}))["metrics"]["Accuracy"] >= 0.9
    importance = expect(200, service.http.get(f"{base}/importance", params={"dataset": new}))["features"]
    assert [each["column"] for each in importance] == ["note", "vector"]


@pytest.mark.parametrize("format", ["catboost", "onnx"])
def test_an_export_is_refused_with_the_column(service, route, format):
    refusal = expect(422, service.http.get(route.replace("/predict", "/download"), params={"format": format}))
    assert "'note'" in refusal["detail"]
