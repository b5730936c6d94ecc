"""The forms that prediction and explanation take and give."""

import csv
import io
import json
import re

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.deployment import Api, Json, churn_csv, expect

PARQUET = "application/vnd.apache.parquet"
ROWS: list[Json] = [
    {"id": 2**60 + 1, "age": 20, "plan": "basic", "zip": "001", "joined": "2024-03-01"},
    {"id": None, "age": 65, "plan": "NA", "zip": "011", "joined": None},
]
COPIES = 250  # of `churn_csv`, which makes several pieces of a file and several batches


@pytest.fixture
def model(trained: Json) -> str:
    return f"/v1/models/{trained['model_id']}"


def read_csv(response: httpx.Response) -> list[dict[str, str]]:
    assert response.headers["content-type"].startswith("text/csv"), response.text
    return list(csv.DictReader(io.StringIO(response.text, newline="")))


def read_parquet(response: httpx.Response) -> pa.Table:
    assert response.headers["content-type"] == PARQUET, response.text
    return pq.read_table(io.BytesIO(response.content))


def as_parquet(table: pa.Table) -> bytes:
    file = io.BytesIO()
    pq.write_table(table, file)
    return file.getvalue()


def long_csv() -> str:
    header, *lines = churn_csv().splitlines()
    return f"id,{header}\n" + "".join(f"{number},{line}\n" for number, line in enumerate(lines * COPIES))


def test_mlflows_forms_and_a_stored_dataset_score_like_rows(api: Api, model: str, churn: Json) -> None:
    expected = expect(200, api.post(f"{model}/predict", json={"rows": ROWS}))
    split = {"columns": list(ROWS[0]), "data": [list(row.values()) for row in ROWS], "index": [0, 1]}
    assert api.post(f"{model}/predict", json={"dataframe_records": ROWS}).json() == expected
    assert api.post(f"{model}/predict", json={"dataframe_split": split}).json() == expected
    stored = expect(200, api.post(f"{model}/predict", json={"dataset": churn["name"]}))
    assert stored == api.post(f"{model}/predict", content=churn_csv()).json()
    assert stored["warnings"] == []


def test_a_body_needs_one_well_formed_source(api: Api, model: str) -> None:
    expect(422, api.post(f"{model}/predict", json={}))
    expect(422, api.post(f"{model}/predict", json={"rows": ROWS, "dataset": "churn"}))
    expect(404, api.post(f"{model}/predict", json={"dataset": "absent"}))
    ragged = {"dataframe_split": {"columns": ["age", "plan"], "data": [[1, "a"], [2]]}}
    assert expect(422, api.post(f"{model}/predict", json=ragged))["errors"][0]["row"] == 2
    expect(422, api.post(f"{model}/predict", content=as_parquet(pa.Table.from_pylist(ROWS))[:-20]))


def test_json_csv_and_parquet_replies_hold_the_same_numbers_and_kept_ids(api: Api, model: str) -> None:
    def ask(accept: str) -> httpx.Response:
        return api.post(f"{model}/predict?keep=id,zip&raw=true", json={"rows": ROWS}, headers={"Accept": accept})

    reply, rows, table = ask("*/*").json(), read_csv(ask("text/csv")), read_parquet(ask(PARQUET))
    assert reply["kept"] == {"id": [2**60 + 1, None], "zip": ["001", "011"]}
    assert table.to_pydict() == reply["kept"] | {
        "prediction": reply["predictions"],
        "probability_no": [no for no, _ in reply["probabilities"]],
        "probability_yes": [yes for _, yes in reply["probabilities"]],
        "raw": reply["raw"],
    }
    assert list(rows[0]) == table.column_names
    assert [(row["id"], float(row["raw"])) for row in rows] == [
        (str(2**60 + 1), reply["raw"][0]),
        ("", reply["raw"][1]),
    ]


@pytest.mark.parametrize(
    ("accept", "chosen"),
    [("text/csv;q=0.5, application/json", "application/json"), ("*/*, text/csv", "text/csv"), ("text/*", "text/csv")],
)
def test_accept_is_weighed(api: Api, model: str, accept: str, chosen: str) -> None:
    reply = api.post(f"{model}/predict", json={"rows": []}, headers={"Accept": accept})
    assert reply.headers["content-type"].startswith(chosen)
    expect(406, api.post(f"{model}/predict", json={"rows": []}, headers={"Accept": f"{chosen};q=0"}))


def test_a_kept_column_must_exist_and_not_hide_an_output(api: Api, model: str) -> None:
    assert expect(422, api.post(f"{model}/predict?keep=ids", json={"rows": ROWS}))["errors"][0]["column"] == "ids"
    assert expect(422, api.post(f"{model}/predict?keep=ids", content=churn_csv()))["errors"][0]["column"] == "ids"
    rows = [ROWS[0] | {"prediction": 1}]
    expect(422, api.post(f"{model}/predict?keep=prediction", json={"rows": rows}, headers={"Accept": "text/csv"}))


def test_text_stays_text_when_a_spreadsheet_opens_the_csv(api: Api, model: str) -> None:
    rows = [ROWS[0] | {"=a, b": note} for note in ("=1+1", "@home", "-5", 'say "hi"\n')]
    reply = api.post(
        f"{model}/predict", params={"keep": '"=a, b"'}, json={"rows": rows}, headers={"Accept": "text/csv"}
    )
    assert [row["'=a, b"] for row in read_csv(reply)] == ["'=1+1", "'@home", "-5", 'say "hi"\n']
    assert "apostrophe: 3." in reply.headers["boostyard-warnings"]


def test_drift_warnings_reach_csv_and_parquet_callers(api: Api) -> None:
    name = "größe\n€"
    job = api.train(api.upload(f'"{name}",y\n' + "small,1.5\nlarge,7.5\n" * 100), "y")
    path, body = f"/v1/models/{job['model_id']}/predict", {"rows": [{name: "medium"}] * 100}
    [warning] = expect(200, api.post(path, json=body))["warnings"]
    assert repr(name) in warning
    for accept in ("text/csv", PARQUET):
        reply = api.post(path, json=body, headers={"Accept": accept})
        assert json.loads(reply.headers["boostyard-warnings"]) == [warning]
        assert reply.headers["boostyard-model-id"] == job["model_id"]
    assert json.loads(pq.read_metadata(io.BytesIO(reply.content)).metadata[b"warnings"]) == [warning]


def test_a_long_file_scores_as_its_rows_do_in_a_short_one(api: Api, model: str) -> None:
    expected = api.post(f"{model}/predict?raw=true", content=churn_csv()).json()["raw"] * COPIES
    path, file = f"{model}/predict?raw=true&keep=id", long_csv()
    reply = expect(200, api.post(path, content=file))
    assert (reply["raw"], reply["kept"]["id"]) == (expected, [str(number) for number in range(len(expected))])
    assert [
        float(row["raw"]) for row in read_csv(api.post(path, content=file, headers={"Accept": "text/csv"}))
    ] == expected
    stored = {"dataset": api.upload(file)["id"]}
    assert read_parquet(api.post(path, json=stored, headers={"Accept": PARQUET}))["raw"].to_pylist() == expected


@pytest.mark.parametrize("last_line", ["0,n/k,basic,001,,no", "0,20,basic", '0,20,basic,001,,"no\n0,20,basic,001,,no'])
def test_a_bad_row_at_the_end_of_a_long_file_is_a_422_that_names_it(api: Api, model: str, last_line: str) -> None:
    reply = api.post(f"{model}/predict", content=f"{long_csv()}{last_line}\n", headers={"Accept": "text/csv"})
    [error] = expect(422, reply)["errors"]
    row = 300 * COPIES + 1
    assert error.get("row", row) == row
    assert re.search(rf"\b(row {row}|line {row + 1})\b", error["message"].lower())


def test_contributions_add_up_to_the_raw_score(api: Api, model: str) -> None:
    raw = api.post(f"{model}/predict?raw=true", json={"rows": ROWS}).json()["raw"]
    reply = expect(200, api.post(f"{model}/explain", json={"rows": ROWS}))
    assert [reply["base_value"] + sum(row.values()) for row in reply["contributions"]] == pytest.approx(raw)
    table = read_parquet(api.post(f"{model}/explain?keep=id", json={"rows": ROWS}, headers={"Accept": PARQUET}))
    assert table["contribution_age"].to_pylist() == [row["age"] for row in reply["contributions"]]
    assert api.post(f"{model}/explain", json={"rows": []}).json()["contributions"] == []


def test_multiclass_contributions_have_a_number_for_each_class(api: Api, churn: Json) -> None:
    model = f"/v1/models/{api.train(churn, 'plan')['model_id']}"
    body = {"rows": [row | {"churned": "yes"} for row in ROWS]}
    raw = api.post(f"{model}/predict?raw=true", json=body).json()["raw"]
    reply = expect(200, api.post(f"{model}/explain", json=body))
    totals = [np.sum([reply["base_value"], *row.values()], axis=0) for row in reply["contributions"]]
    np.testing.assert_allclose(totals, raw, atol=1e-12)
    rows = read_csv(api.post(f"{model}/explain", json=body, headers={"Accept": "text/csv"}))
    assert float(rows[0]["contribution_age_plus"]) == reply["contributions"][0]["age"][reply["classes"].index("plus")]
