"""Previews of a table's scores, and what an explanation's base value stands for."""

import csv
import datetime
import decimal
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from tests.support.deployment import Api, Json, churn_csv, expect, new_name

pytestmark = pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session")

QUICK = {"iterations": 20, "learning_rate": 0.3, "depth": 3}
ROW = {"age": 30, "plan": "basic", "zip": "011", "joined": "2024-01-01"}


@pytest.fixture(scope="module")
def dataset(api: Api) -> Json:
    return api.upload(churn_csv(400), name=new_name())


@pytest.fixture(scope="module")
def model(api: Api, dataset: Json) -> str:
    job = api.train(dataset, params=QUICK | {"auto_class_weights": "Balanced"}, model_name=new_name())
    return f"/v1/models/{job['model_id']}"


def by_name(columns: list[Json]) -> dict[str, list[str | None]]:
    return {column["name"]: column["cells"] for column in columns}


def test_preview_has_the_first_rows_of_the_csv_and_the_warnings_of_all(api: Api, model: str) -> None:
    table = churn_csv(10) + "30,gold,011,2024-01-01,no\n" * 200
    preview = expect(200, api.post(f"{model}/preview?corrected=true", content=table))
    scored = api.post(f"{model}/predict?corrected=true&keep=zip", content=table, headers={"Accept": "text/csv"})
    written = {name: cells[:10] for name, *cells in zip(*csv.reader(io.StringIO(scored.text)), strict=True)}
    assert {"zip": by_name(preview["columns"])["zip"]} | by_name(preview["scores"]) == written
    assert (preview["rows"], preview["unseen"]) == (210, [])
    assert preview["warnings"] == expect(200, api.post(f"{model}/predict?corrected=true", content=table))["warnings"]
    assert any("'plan' has values unseen" in warning for warning in preview["warnings"])


def test_a_bad_last_row_is_refused(api: Api, model: str) -> None:
    refusal = expect(422, api.post(f"{model}/preview", content=churn_csv(50) + "old,plus,011,2024-01-01,no\n"))
    assert [(error["column"], error["row"]) for error in refusal["errors"]] == [("age", 51)]


def test_a_dataset_and_a_table_of_no_rows_are_previewed(api: Api, model: str, dataset: Json) -> None:
    preview = expect(200, api.post(f"{model}/preview", json={"dataset": dataset["id"]}))
    assert (preview["rows"], by_name(preview["columns"])["zip"][:2]) == (400, ["001", "011"])
    preview = expect(200, api.post(f"{model}/preview", content=churn_csv(0)))
    assert (preview["rows"], by_name(preview["scores"])["prediction"]) == (0, [])


def test_unseen_categories_come_with_the_nearest_that_was_seen(api: Api, model: str) -> None:
    rows = [ROW | {"plan": plan} for plan in ("basik", "BASIC", None, "zzz", "basik", "plus")]
    assert expect(200, api.post(f"{model}/preview", json={"rows": rows}))["unseen"] == [
        {"column": "plan", "value": "basik", "nearest": "basic"},
        {"column": "plan", "value": "zzz", "nearest": None},
    ]


def test_columns_of_any_type_are_shown_as_the_csv_has_them(api: Api, model: str) -> None:
    cells = (2**63 - 1, decimal.Decimal("1.50"), datetime.date(2024, 2, 29), [0.5, 2.0], {"a": 1}, b"\xff", None)
    extra, file = {f"extra{number}": cell for number, cell in enumerate(cells)}, io.BytesIO()
    pyarrow.parquet.write_table(pa.Table.from_pylist([ROW | extra]), file)
    shown = by_name(expect(200, api.post(f"{model}/preview", content=file.getvalue()))["columns"])
    scored = api.post(
        f"{model}/predict?keep={','.join(extra)}", content=file.getvalue(), headers={"Accept": "text/csv"}
    )
    [written] = csv.DictReader(io.StringIO(scored.text))
    assert [shown[name] for name in extra] == [[written[name] or None] for name in extra]
    assert shown["extra0"] == ["9223372036854775807"]


def test_an_explanation_says_what_its_base_value_stands_for(api: Api, model: str) -> None:
    reply = expect(200, api.post(f"{model}/explain", json={"rows": [ROW]}))
    positive = 1 / (1 + np.exp(-reply["base_value"]))
    assert reply["base_probabilities"] == pytest.approx([1 - positive, positive])
    assert reply["base_prediction"] == reply["classes"][int(positive > 0.5)]
    assert reply["base_corrected_probabilities"][1] < positive  # The rarer class was weighed up.
