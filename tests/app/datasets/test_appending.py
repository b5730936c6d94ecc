from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pyarrow as pa
import pytest

from tests.app.datasets.test_datasets import parquet, rows, types
from tests.support.deployment import Api, Deployment, churn_csv, expect, new_name
from tests.support.servers import FreshSettings


def test_appended_rows_match_by_name_and_inherit_types(api: Api) -> None:
    first = api.upload("zip,size,seen,note,gone\n007,1,2024-01-31,,1\n", name=new_name())
    content = "note,gone,seen,size,zip\nnew,,2024-02-01T10:30,2.5,12\n"
    form = {"name": first["name"], "append": "true"}
    second = expect(201, api.post("/v1/datasets", data=form, files={"file": ("week.csv", content)}))
    assert (second["version"], second["rows"], len(rows(api, first))) == (2, 2, 1)
    assert types(second) == types(first) | {"note": "categorical"}
    assert rows(api, second) == [
        {"zip": "007", "size": 1.0, "seen": "2024-01-31T00:00:00.000000", "note": None, "gone": 1},
        {"zip": "12", "size": 2.5, "seen": "2024-02-01T10:30:00.000000", "note": "new", "gone": None},
    ]


def test_csv_can_be_appended_to_parquet(api: Api) -> None:
    content = parquet(count=pa.array([1], pa.int8()), ratio=pa.array([0.5], pa.float32()), day=[date(2024, 2, 29)])
    name = api.upload(content, name=new_name())["name"]
    grown = api.upload("count,ratio,day\n300,16777217,2024-03-01\n", name=name, append="true")
    assert rows(api, grown) == [
        {"count": 1, "ratio": 0.5, "day": "2024-02-29"},
        {"count": 300, "ratio": 16777217, "day": "2024-03-01"},
    ]


@pytest.mark.parametrize(
    ("content", "options", "named"),
    [
        ("age,paid\n1,true\n", {}, [("plan", None)]),
        ("age,plan,paid,extra\n1,a,true,1\n", {}, [("extra", None)]),
        ("age,plans,paid\n1,a,true\nold,b,false\n", {}, [("plan", None), ("plans", None), ("age", 2)]),
        ("age,plan,paid\n1,a,5\n", {}, [("paid", None)]),
        ("age,plan,paid\n1,a,true\n", {"column_types": '{"age": "categorical"}'}, [("age", None)]),
    ],
)
def test_append_that_does_not_fit_names_every_column(
    api: Api, content: str, options: dict[str, str], named: list[tuple[str, int | None]]
) -> None:
    first = api.upload("age,plan,paid\n30,a,true\n", name=new_name())
    query = {"name": first["name"], "append": "true", **options}
    errors = expect(422, api.post("/v1/datasets", content=content, params=query))["errors"]
    assert [(error["column"], error.get("row")) for error in errors] == named
    assert api.items("/v1/datasets", name=first["name"]) == [first]


def test_append_needs_a_name_that_exists(api: Api) -> None:
    unnamed = expect(422, api.post("/v1/datasets?append=true", content="a\n1\n"))
    assert unnamed["errors"][0]["field"] == "name"
    expect(404, api.post(f"/v1/datasets?append=true&name={new_name()}", content="a\n1\n"))


def test_concurrent_appends_lose_no_rows(api: Api) -> None:
    name = api.upload("week\n0\n", name=new_name())["name"]
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(lambda week: api.upload(f"week\n{week}\n", name=name, append="true"), range(1, 7)))
    assert sorted((dataset["version"], dataset["rows"]) for dataset in made) == [(n, n) for n in range(2, 8)]
    assert sorted(row["week"] for row in api.items(f"/v1/datasets/{name}/rows")) == list(range(7))


@pytest.mark.slow
def test_appends_through_two_processes_lose_no_rows(settings: FreshSettings, tmp_path: Path) -> None:
    with Deployment(tmp_path, settings()) as deployment:
        assert deployment.run("migrate").returncode == 0
        apis = [deployment.listen("api") for _ in range(2)]
        apis[0].upload("week\n0\n", name="weeks")

        def append(request: int) -> int:
            """Each week is sent to both processes."""
            content = f"week\n{request // 2}\n"
            return apis[request % 2].post("/v1/datasets?name=weeks&append=true", content=content).status_code

        with ThreadPoolExecutor(8) as pool:
            assert Counter(pool.map(append, range(2, 22))) == {201: 10, 409: 10}
        assert sorted(row["week"] for row in apis[1].items("/v1/datasets/weeks/rows")) == list(range(11))
        assert [part["version"] for part in apis[1].items("/v1/datasets/weeks/parts")] == list(range(1, 12))


def test_retried_append_adds_its_rows_once(api: Api) -> None:
    name = api.upload("week\n0\n", name=new_name())["name"]
    url, key = f"/v1/datasets?name={name}", {"Idempotency-Key": name}
    first, again = (expect(201, api.post(f"{url}&append=true", content="week\n1\n", headers=key)) for _ in range(2))
    assert (first, first["rows"]) == (again, 2)
    expect(409, api.post(url, content="week\n1\n", headers=key))


def test_same_rows_have_the_same_digest_however_they_came(api: Api) -> None:
    whole = api.upload(parquet(n=[1, None, 3], text=["ab", "c", None]))
    first = api.upload("n,text\n1,ab\n", name=new_name())
    grown = api.upload("text,n\nc,NA\n,3\n", name=first["name"], append="true")
    assert whole["digest"] == grown["digest"] != first["digest"]


def test_digest_follows_every_value_and_its_place(api: Api) -> None:
    columns = {"n": [1, None, 3], "text": ["ab", "c", None], "vector": [[0.5], None, [1.0, 2.0]]}
    changes = [
        {"n": [1, 3, None]},
        {"n": [1, None, 4]},
        {"text": ["a", "bc", None]},
        {"text": ["ab", "d", None]},
        {"vector": [[0.5, 1.0], None, [2.0]]},
        {name: values[::-1] for name, values in columns.items()},
        {},
    ]
    assert len({api.upload(parquet(**columns | change))["digest"] for change in changes}) == len(changes)


def test_dataset_that_a_schedule_needs_cannot_be_deleted(api: Api) -> None:
    dataset = api.upload(churn_csv(), name=new_name())
    job = {"dataset": dataset["name"], "target": "churned", "model_name": new_name()}
    body = {"name": new_name(), "cron": "0 3 1 1 *", "job": job, "promotion": {"alias": "champion"}}
    schedule = expect(201, api.post("/v1/schedules", json=body))
    assert schedule["name"] in expect(409, api.delete(f"/v1/datasets/{dataset['id']}"))["detail"]
    expect(204, api.delete(f"/v1/schedules/{schedule['id']}"))
    expect(204, api.delete(f"/v1/datasets/{dataset['id']}"))
