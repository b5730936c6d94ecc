import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.support.deployment import ENDLESS, Api, Deployment, Json, expect, new_name
from tests.support.servers import FreshSettings, eventually

ROWS = {"rows": [{"age": 20, "plan": "basic", "zip": "001", "joined": "2024-03-01"}]}


@pytest.fixture(scope="module")
def files(api: Api, churn: Json, trained: Json) -> list[bytes]:
    """Two models that score differently."""
    return [api.get(f"/v1/models/{job['model_id']}/download").content for job in (trained, api.train(churn))]


def two_versions(api: Api, files: list[bytes]) -> str:
    name = new_name()
    for file in files:
        expect(201, api.post("/v1/models", params={"name": name}, content=file))
    return f"/v1/models/{name}"


def test_alias_keeps_its_history_and_rolls_back_in_one_call(api: Api, files: list[bytes]) -> None:
    model = two_versions(api, files)
    alias = f"{model}/aliases/champion"
    expect(200, api.put(alias, json={"version": 1}))
    expect(409, api.post(f"{alias}/rollback"))
    for _ in range(2):  # A retry must not make version 2 its own predecessor.
        expect(200, api.put(alias, json={"version": 2, "reason": "Better in March."}))
    assert [item["aliases"] for item in api.items("/v1/models", name=model.split("/")[-1])] == [["champion"], []]

    assert expect(200, api.post(f"{alias}/rollback"))["version"] == 1
    assert expect(200, api.get(f"{model}@champion"))["version"] == 1
    history = expect(200, api.get(alias))["history"]
    assert [move["version"] for move in history] == [1, 2, 1]
    assert history[1]["reason"] == "Better in March."


def test_aliases_are_listed_and_a_removed_one_keeps_its_history(api: Api, files: list[bytes]) -> None:
    model = two_versions(api, files)
    for alias, version in (("b", 2), ("a", 1)):
        expect(200, api.put(f"{model}/aliases/{alias}", json={"version": version}))
    assert [(item["alias"], item["version"]) for item in api.items(f"{model}/aliases", limit=1)] == [("a", 1), ("b", 2)]
    expect(204, api.delete(f"{model}/aliases/a"))
    expect(404, api.post(f"{model}@a/predict", json=ROWS))
    history = expect(200, api.put(f"{model}/aliases/a", json={"version": 2}))["history"]
    assert [move["version"] for move in history] == [2, None, 1]


def test_alias_needs_a_valid_name_and_a_version_that_exists(api: Api, files: list[bytes]) -> None:
    model = two_versions(api, files)
    expect(422, api.put(f"{model}/aliases/latest", json={"version": 1}))
    expect(422, api.put(f"{model}/aliases/7", json={"version": 1}))
    expect(404, api.put(f"{model}/aliases/champion", json={"version": 3}))
    expect(404, api.get(f"{model}/aliases/champion"))


def test_moves_at_the_same_time_all_enter_the_history(api: Api, files: list[bytes]) -> None:
    alias = f"{two_versions(api, files)}/aliases/champion"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda turn: expect(200, api.put(alias, json={"version": 1 + turn % 2})), range(8)))
    shown = expect(200, api.get(alias))
    versions = [move["version"] for move in shown["history"]]
    assert versions[0] == shown["version"]
    assert versions[1:] == [3 - version for version in versions[:-1]]


def test_move_and_rollback_that_expect_another_version_change_nothing(api: Api, files: list[bytes]) -> None:
    alias = f"{two_versions(api, files)}/aliases/champion"
    assert "does not exist" in expect(409, api.put(alias, json={"version": 1, "expected_version": 2}))["detail"]
    expect(200, api.put(alias, json={"version": 1, "expected_version": 0}))
    expect(409, api.put(alias, json={"version": 2, "expected_version": 0}))
    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(lambda _: api.put(alias, json={"version": 2, "expected_version": 1}), range(4)))
    assert sorted(reply.status_code for reply in replies) == [200, 409, 409, 409]

    expect(200, api.post(f"{alias}/rollback", json={"expected_version": 2}))
    assert "holds version 1" in expect(409, api.post(f"{alias}/rollback", json={"expected_version": 2}))["detail"]
    assert [move["version"] for move in expect(200, api.get(alias))["history"]] == [1, 2, 1]


def test_move_that_would_break_the_callers_needs_force(api: Api, churn: Json) -> None:
    name = new_name()
    api.train(churn, model_name=name, params={"iterations": 2, "ignored_features": ["zip"]})
    api.train(churn, model_name=name, params={"iterations": 2})
    api.train(churn, "age", model_name=name, params={"iterations": 2, "ignored_features": ["churned"]})
    alias = f"/v1/models/{name}/aliases/champion"
    expect(200, api.put(alias, json={"version": 2}))
    expect(200, api.put(alias, json={"version": 1}))  # It needs fewer columns.
    for refused in (api.put(alias, json={"version": 2}), api.post(f"{alias}/rollback")):
        assert "also needs 'zip'" in expect(409, refused)["detail"]
    assert expect(200, api.post(f"{alias}/rollback", json={"force": True}))["version"] == 2
    assert "predicts 'age', not 'churned'" in expect(409, api.put(alias, json={"version": 3}))["detail"]
    assert expect(200, api.put(alias, json={"version": 3, "force": True}))["version"] == 3


def test_move_to_other_labels_or_another_form_of_reply_needs_force(api: Api) -> None:
    name = new_name()
    versions = [
        ("ny", None, "y"),
        ("ny", None, "n"),
        ("01", None, 1),
        ("01", "CrossEntropy", None),
        ("01", "RMSE", None),
    ]
    for labels, loss, positive in versions:
        dataset = api.upload("x,y\n" + "".join(f"{row % 5},{labels[row % 2]}\n" for row in range(40)))
        api.train(
            dataset, "y", model_name=name, positive_label=positive, params={"iterations": 2, "loss_function": loss}
        )
    alias = f"/v1/models/{name}/aliases/champion"
    for version, cause in enumerate(("is 'n', not 'y'", "classes are [0, 1]", "another form", "another form"), 1):
        expect(200, api.put(alias, json={"version": version, "force": True}))
        assert cause in expect(409, api.put(alias, json={"version": version + 1}))["detail"]


def test_deletion_names_the_alias_that_holds_the_model(api: Api, files: list[bytes]) -> None:
    model = two_versions(api, files)
    expect(200, api.put(f"{model}/aliases/champion", json={"version": 2}))
    assert "champion" in expect(409, api.delete(f"{model}@2"))["detail"]
    expect(422, api.delete(model))
    expect(422, api.delete(f"{model}@champion"))

    expect(200, api.put(f"{model}/aliases/champion", json={"version": 1}))
    expect(200, api.post(f"{model}@2/predict", json=ROWS))
    expect(204, api.delete(f"{model}@2"))
    expect(404, api.post(f"{model}@2/predict", json=ROWS))
    assert "deleted" in expect(409, api.post(f"{model}/aliases/champion/rollback"))["detail"]


def test_deletion_names_the_job_that_continues_the_model(api: Api, churn: Json) -> None:
    model_id = api.train(churn, model_name=new_name())["model_id"]
    job = api.submit(churn, init_model=model_id, params=ENDLESS)
    refusal = api.delete(f"/v1/models/{model_id}")
    api.post(f"/v1/jobs/{job['id']}/cancel")
    assert job["id"] in expect(409, refusal)["detail"]
    expect(204, api.delete(f"/v1/models/{model_id}"))


@pytest.mark.slow
def test_move_switches_every_api_process_with_no_failed_request(
    settings: FreshSettings, files: list[bytes], tmp_path: Path
) -> None:
    with Deployment(tmp_path, settings()) as deployment, ThreadPoolExecutor(2) as pool:
        assert deployment.run("migrate").returncode == 0
        apis = [deployment.listen("api") for _ in range(2)]
        model = two_versions(apis[0], files)
        expected = [expect(200, apis[0].post(f"{model}@{version}/predict", json=ROWS)) for version in (1, 2)]
        expect(200, apis[0].put(f"{model}/aliases/live", json={"version": 1}))
        seen: list[Json] = []
        done = threading.Event()

        def traffic(api: Api) -> None:
            while not done.is_set():
                seen.append(expect(200, api.post(f"{model}@live/predict", json=ROWS)))

        clients = [pool.submit(traffic, api) for api in apis]
        try:
            eventually(lambda: seen, "traffic flows")
            for version in (2, 1) * 10 + (2,):
                expect(200, apis[0].put(f"{model}/aliases/live", json={"version": version}))
                assert apis[1].post(f"{model}@live/predict", json=ROWS).json() == expected[version - 1]
            expect(204, apis[1].delete(f"{model}@1"))
        finally:
            done.set()
        for client in clients:
            client.result()
    assert all(reply in expected for reply in seen)
