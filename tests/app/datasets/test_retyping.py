import httpx

from tests.app.datasets.test_datasets import rows, types
from tests.support.deployment import Api, Json, expect, new_name


def retype(api: Api, reference: str, **column_types: str) -> httpx.Response:
    return api.post(f"/v1/datasets/{reference}/retype", json={"column_types": column_types})


def column(api: Api, dataset: Json, name: str) -> list[object]:
    return [row[name] for row in rows(api, dataset)]


def test_retyping_keeps_the_cells_as_they_were_written(api: Api) -> None:
    first = api.upload("size,zip\n1.50,007\n,\nNA,012\n", name=new_name())
    second = expect(201, retype(api, first["name"], zip="numeric"))
    assert (second["version"], column(api, second, "zip")) == (2, [7, 12])
    assert [warning for warning in first["warnings"] if "'zip'" not in warning] == second["warnings"]
    third = expect(201, retype(api, second["id"], size="categorical", zip="categorical"))
    assert rows(api, third) == [{"size": "1.50", "zip": "007"}, {"size": "NA", "zip": "012"}]
    assert column(api, first, "size") == [1.5, None]


def test_retyping_an_appended_version_keeps_every_row(api: Api) -> None:
    name = api.upload("size,day\n1.50,2024-01-31\n2,\n", name=new_name())["name"]
    api.upload("size,day\n3,2024-02-01\n", name=name, append="true")
    retyped = expect(201, retype(api, name, size="categorical"))
    assert types(retyped) == {"size": "categorical", "day": "datetime"}
    assert column(api, retyped, "size") == ["1.5", "2", "3"]
    assert "spelled from its stored values" in retyped["warnings"][0]
    back = expect(201, retype(api, name, size="numeric"))
    assert (column(api, back, "size"), back["warnings"]) == ([1.5, 2, 3], [])


def test_retyping_that_does_not_fit_makes_no_version(api: Api) -> None:
    name = api.upload("size\n1\nbig\n", name=new_name())["name"]
    [problem] = expect(422, retype(api, name, size="numeric"))["errors"]
    assert (problem["column"], problem["row"], problem["value"]) == ("size", 2, "big")
    assert "'size'" in expect(422, retype(api, name, sizes="numeric"))["detail"]
    expect(422, retype(api, name))
    expect(404, retype(api, f"{name}@2", size="categorical"))
