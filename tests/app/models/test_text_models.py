"""Text and embeddings through a running service and its client."""

import numpy as np
import pandas as pd
import pytest

from boostyard import Client
from tests.support.deployment import new_name
from tests.support.reviews import as_csv, records, reviews
from tests.support.weeks import add_schedule, begin_run, ended

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("settings", ["embedded"], indirect=True, scope="session")]

QUICK = {"iterations": 10, "depth": 3, "learning_rate": 0.5}


@pytest.fixture
def client(api):
    with Client(str(api.base_url)) as client:
        yield client


def test_the_client_takes_vectors_as_arrays_lists_and_a_matrix(client):
    table = reviews(200)
    arrays = [np.nan if vector is None else np.array(vector, np.float32) for vector in table["vector"]]
    frame = pd.DataFrame(table | {"vector": arrays})
    model = client.train(frame, target="y", **QUICK)
    assert model.details.column_types == {"note": "text", "vector": "embedding"}
    expected = model.predict_raw(records(table))
    for rows in (frame, frame.to_dict("records")):
        np.testing.assert_array_equal(model.predict_raw(rows), expected)
    matrix = {"note": table["note"][3:], "vector": np.array(table["vector"][3:])}
    np.testing.assert_array_equal(model.predict_raw(matrix), expected[3:])
    held_out = model.evaluate(frame, before_refit=True)
    assert held_out.metrics["Logloss"] == pytest.approx(model.details.metrics["eval"]["Logloss"], rel=1e-4)


@pytest.mark.parametrize("boosting_type", ["Plain", "Ordered"])
def test_shards_train_the_same_model(api, boosting_type):
    dataset, params = api.upload(as_csv(reviews(400))), QUICK | {"boosting_type": boosting_type}
    jobs = [api.train(dataset, "y", params=params, shards=shards) for shards in (1, 2)]
    whole, sharded = (api.get(f"/v1/models/{job['model_id']}").json()["fingerprint"] for job in jobs)
    assert sharded == whole


@pytest.mark.parametrize(("first", "then"), [("text", "categorical"), ("categorical", "text")])
def test_a_continued_model_reads_a_column_as_it_did(client, first, then):
    model = client.train(client.upload(reviews(), column_types={"note": first}), target="y", **QUICK)
    later = client.upload(reviews(seed=1), column_types={"note": then})
    continued = client.train(later, target="y", init_model=model.details.id, **QUICK)
    assert continued.details.column_types["note"] == first


def test_the_gate_sets_mislabelled_texts_aside_and_compares_on_new_ones(api):
    name = new_name()
    api.upload(as_csv(reviews(400)), name=name)
    schedule = add_schedule(api, name, {"dataset": name, "target": "y", "id_column": None, "params": QUICK})
    first = ended(api, begin_run(api, schedule))
    assert first["outcome"] == "promoted", first

    noise = reviews(800, seed=1) | {"y": reviews(800, seed=2)["y"]}
    api.upload(as_csv(noise), name=name, append="true")
    second = ended(api, begin_run(api, schedule))
    assert (second["outcome"], second["job_id"]) == ("rejected", None)

    api.upload(as_csv(reviews(400, seed=3)), name=name, append="true")
    third = ended(api, begin_run(api, schedule))
    assert (third["outcome"], third["champion_id"], third["left_out_rows"]) == ("promoted", first["model_id"], 800)
    assert 0 < third["rows"] <= 400
