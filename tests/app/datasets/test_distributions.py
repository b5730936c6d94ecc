from tests.app.datasets.test_datasets import parquet
from tests.support.deployment import Api, new_name


def test_each_type_has_its_distribution(api: Api) -> None:
    lines = [f"{row},{'ab'[row > 9]},2024-01-0{1 + row % 2},,{'inf' if row else 1.5}" for row in range(41)]
    dataset = api.upload("\n".join(["size,plan,day,blank,ratio", *lines]), name=new_name())
    size, plan, day, blank, ratio = api.items(f"/v1/datasets/{dataset['id']}/distributions", limit=2)
    assert [each["count"] for each in size["bins"]] == [2] * 19 + [3]
    assert (size["bins"][0]["low"], size["bins"][-1]["high"]) == (0, 40)
    assert plan["values"] == [{"value": "b", "count": 31}, {"value": "a", "count": 10}]
    assert [(each["low"], each["count"]) for each in day["bins"]] == [("2024-01-01", 21), ("2024-01-02", 20)]
    assert blank == {"column": "blank", "counted": 0, "bins": [], "values": []}
    assert ratio["bins"] == [{"low": 1.5, "high": 1.5, "count": 1}]


def test_a_long_table_is_sampled_from_end_to_end(api: Api) -> None:
    dataset = api.upload(parquet(late=[False] * 100_000 + [True] * 100_000), name=new_name())
    [late] = api.items(f"/v1/datasets/{dataset['id']}/distributions")
    assert late["counted"] == 100_000
    assert [round(each["count"], -4) for each in late["values"]] == [50_000, 50_000]
