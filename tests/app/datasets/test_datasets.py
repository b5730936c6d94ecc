import io
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.deployment import Api, Json, expect, new_name


def parquet(**columns: object) -> bytes:
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file)
    return file.getvalue()


def types(dataset: Json) -> dict[str, str]:
    return {column["name"]: column["type"] for column in dataset["columns"]}


def rows(api: Api, dataset: Json) -> list[Json]:
    return api.items(f"/v1/datasets/{dataset['id']}/rows", limit=2)


def test_form_upload_is_typed_counted_and_named_after_its_file(api: Api) -> None:
    name = new_name()
    content = "age,plan,joined\n30,a,2024-01-31\n,b,\n30,a,2024-02-01\n"
    response = api.post("/v1/datasets", files={"file": (f"../{name}.parquet", content)})
    dataset = expect(201, response)
    assert (dataset["name"], dataset["version"], dataset["rows"], dataset["warnings"]) == (name, 1, 3, [])
    assert [{key: column[key] for key in ("name", "type", "missing", "distinct")} for column in dataset["columns"]] == [
        {"name": "age", "type": "numeric", "missing": 1, "distinct": 1},
        {"name": "plan", "type": "categorical", "missing": 0, "distinct": 2},
        {"name": "joined", "type": "datetime", "missing": 1, "distinct": 2},
    ]
    assert dataset["created_at"].endswith("Z")
    assert api.get(response.headers["location"]).json() == dataset


def test_codes_and_long_ids_stay_as_typed(api: Api) -> None:
    dataset = api.upload("zip,country,id,hex,size\n007,NA,9007199254740993,0x1F,NA\n7,DE,1,0x20,2.5\n8,,2,3,inf\n")
    assert rows(api, dataset) == [
        {"zip": "007", "country": "NA", "id": "9007199254740993", "hex": "0x1F", "size": None},
        {"zip": "7", "country": "DE", "id": "1", "hex": "0x20", "size": 2.5},
        {"zip": "8", "country": None, "id": "2", "hex": "3", "size": None},
    ]


def test_parquet_is_told_from_its_content_and_keeps_its_values(api: Api) -> None:
    content = parquet(
        ratio=pa.array([0.1, None], pa.float32()),
        flag=[True, None],
        code=pa.array(["1", "2"]).dictionary_encode(),
        day=[date(2024, 2, 29), None],
        price=[Decimal("1.50"), None],
        vector=[[0.5], None],
        extra=[{"a": 1}, None],
    )
    dataset = api.upload(content)
    assert list(types(dataset).values()) == [
        *("numeric", "numeric", "categorical", "datetime", "numeric", "embedding", "categorical")
    ]
    assert list(rows(api, dataset)[0].values()) == [0.1, True, "1", "2024-02-29", 1.5, [0.5], "{'a': 1}"]


def test_new_version_inherits_types_until_they_are_overridden(api: Api) -> None:
    name = new_name()
    api.upload("code,size,later\n1,2,\n", name=name, column_types=json.dumps({"code": "categorical"}))
    second = api.upload("code,size,later\n3,4,x\n", name=name)
    assert types(second) == {"code": "categorical", "size": "numeric", "later": "categorical"}

    spoiled = "code,size\n1,2\n1,n/k\n1,3\n"
    [error] = expect(422, api.post("/v1/datasets", content=spoiled, params={"name": name}))["errors"]
    assert (error["column"], error["row"], error["value"]) == ("size", 2, "n/k")
    third = api.upload(spoiled, name=name, column_types=json.dumps({"size": "categorical"}))
    assert (third["version"], types(third)["size"]) == (3, "categorical")


def test_deleted_version_number_is_never_reused(api: Api) -> None:
    name = new_name()
    first, second = (api.upload("a,b\n1,2\n", name=name) for _ in range(2))
    assert expect(200, api.get(f"/v1/datasets/{name}")) == second
    assert f"{name}@2" in expect(422, api.delete(f"/v1/datasets/{name}"))["detail"]
    expect(204, api.delete(f"/v1/datasets/{name}@2"))
    expect(404, api.get(f"/v1/datasets/{second['id']}"))
    assert expect(200, api.get(f"/v1/datasets/{name}@latest")) == first
    assert api.upload("a,b\n1,2\n", name=name)["version"] == 3


def test_simultaneous_uploads_get_distinct_versions_and_page_newest_first(api: Api) -> None:
    name = new_name()
    with ThreadPoolExecutor(5) as pool:
        uploads = list(pool.map(lambda _: api.upload("a,b\n1,2\n", name=name), range(5)))
    assert sorted(upload["version"] for upload in uploads) == [1, 2, 3, 4, 5]
    listed = api.items("/v1/datasets", name=name, limit=2)
    assert listed == sorted(uploads, key=lambda upload: upload["id"], reverse=True)


def test_retried_upload_creates_one_dataset(api: Api) -> None:
    headers = {"Idempotency-Key": new_name()}
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: api.post("/v1/datasets", content="a,b\n1,2\n", headers=headers), range(4))
    assert len({expect(201, reply)["id"] for reply in replies}) == 1
    expect(409, api.post("/v1/datasets", content="a,b\n1,3\n", headers=headers))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n", "no rows"),
        (b"a,b\n" + b"1,x\n" * 9 + b"n/k,x\n", "row 10 holds 'n/k'"),
        (b"a,b\n03/04/2024,x\n", "date_order"),
        (b"a;b\n1.234;x\n", "decimal_mark"),
        (b"a,b\n1,2\n3\n", "Row 2 has 1 cells"),
        (b'a,b\n1,"x\n2,y\n', "never closed"),
        (b"a,a\n1,2\n", "named 'a'"),
        (parquet(a=[1, 2])[:-9], "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_refused_with_its_cause(api: Api, content: bytes, cause: str) -> None:
    name = new_name()
    assert cause in expect(422, api.post("/v1/datasets", content=content, params={"name": name}))["detail"]
    expect(404, api.get(f"/v1/datasets/{name}"))


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("a,b\n1,x\n2,x\nn/k,x\n", "'n/k' in row 3"),
        ("a,b\n1.234,x\n", "decimal_mark"),
        ("a,b\n1,NA\nNA,x\n", "missing_values"),
        (",a\n0,x\n", "row index"),
        ("a,b\n1,x\n,\n", "left out: 1"),
    ],
)
def test_doubtful_reading_comes_with_a_warning(api: Api, content: str, warning: str) -> None:
    [sentence] = api.upload(content)["warnings"]
    assert warning in sentence


@pytest.mark.parametrize("name", ["latest", "ds_12ab", "1st", "a/b", "a\n", "x" * 101])
def test_invalid_name_is_refused(api: Api, name: str) -> None:
    [error] = expect(422, api.post("/v1/datasets", content="a,b\n1,2\n", params={"name": name}))["errors"]
    assert error["field"] == "name"


def test_bad_column_types_are_all_named(api: Api) -> None:
    form = {"column_types": json.dumps({"plam": "categorical", "plan": "numeric", "day": "datetime"})}
    reply = expect(422, api.post("/v1/datasets", files={"file": b"plan,day\na,2024-02-30\n"}, data=form))
    assert [error["column"] for error in reply["errors"]] == ["plam", "plan", "day"]
    assert "Did you mean 'plan'" in reply["detail"]


def test_parquet_text_stored_as_bytes_is_text_and_times_are_in_utc(api: Api) -> None:
    dataset = api.upload(parquet(plan=[b"basic"], seen=pa.array([0], pa.timestamp("ms", "Europe/Berlin"))))
    assert rows(api, dataset) == [{"plan": "basic", "seen": "1970-01-01T00:00:00.000Z"}]


def test_column_types_may_be_a_file_of_the_form(api: Api) -> None:
    files = {"file": "code\n1\n", "column_types": '{"code": "categorical"}'}
    assert types(expect(201, api.post("/v1/datasets", files=files))) == {"code": "categorical"}


def test_form_field_given_twice_is_refused(api: Api) -> None:
    files = [("file", "a\n1\n"), ("file", "a\n2\n")]
    reply = expect(422, api.post("/v1/datasets?name=one", files=files, data={"name": "other"}))
    assert [error["field"] for error in reply["errors"]] == ["name", "file"]
