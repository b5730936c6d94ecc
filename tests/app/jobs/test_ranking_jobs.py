"""A ranker from upload to promotion."""

from collections.abc import Iterator

import pyarrow as pa
import pytest

from boostyard import BoostyardError, Client
from gpu_core import train
from tests.gpu_core.rankings import pairs_of, queries, with_group_weights, with_row_weights
from tests.support.deployment import Api, new_name
from tests.support.weeks import NEVER_SOON, begin_run, ended

pytestmark = [
    pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session"),
    pytest.mark.filterwarnings("ignore::boostyard.BoostyardWarning"),
]

PARAMS = {"iterations": 15, "depth": 3, "learning_rate": 0.3, "thread_count": 1}


@pytest.fixture
def client(api: Api, monkeypatch: pytest.MonkeyPatch) -> Iterator[Client]:
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Client(str(api.base_url)) as client:
        yield client


def test_a_job_with_groups_and_pairs_trains_the_librarys_model(client: Client) -> None:
    table, roles = with_group_weights(queries()), {"group_id": "query", "group_weight": "gw"}
    pairs = pa.table(pairs_of(table, 0.5))
    model = client.train(table, "y", pairs_dataset=pairs, params=PARAMS, refit=False, progress=False, **roles)
    expected = train(table, "y", PARAMS, pairs=pairs, eval_fraction=0.2, **roles).model
    assert model.details.loss_function == "PairLogit"
    assert list(model.predict(table.select(expected.features))) == pytest.approx(expected.predict(table))
    assert model.evaluate(table).metrics["NDCG"] > 0.9
    with pytest.raises(BoostyardError, match="its winner's group"):
        client.submit(table, "y", pairs_dataset=pa.table({"winner": [0], "loser": [len(table) - 1]}), **roles)


def test_the_gate_judges_a_ranker_by_its_groups(api: Api, client: Client) -> None:
    name = client.upload(queries(150), new_name()).name
    job = {"dataset": name, "target": "y", "group_id": "query", "params": PARAMS | {"loss_function": "YetiRank"}}
    client.create_schedule(name, NEVER_SOON, job)
    run = ended(api, begin_run(api, f"/v1/schedules/{name}"))
    assert run["outcome"] == "promoted", run["reason"]
    assert "NDCG" in run["reason"]


@pytest.mark.parametrize("metric", ["RMSE", "QueryRMSE", "NDCG"])
def test_training_evaluate_and_the_gate_give_a_metric_one_value(api: Api, client: Client, metric: str) -> None:
    dataset = client.upload(with_row_weights(with_group_weights(queries(150))), new_name())
    roles = {"group_id": "query", "group_weight": "gw", "weight": "w"}
    job = {"dataset": dataset.name, "target": "y", "params": PARAMS | {"eval_metric": metric}, **roles}
    client.create_schedule(dataset.name, NEVER_SOON, job, promotion={"metric": metric})
    run = ended(api, begin_run(api, f"/v1/schedules/{dataset.name}"))
    model = client.model(run["model_id"])
    trained = pytest.approx(model.details.metrics["eval"][metric])
    assert model.evaluate(dataset, weight="w", before_refit=True).metrics[metric] == trained
    assert run["challenger_score"] == trained
