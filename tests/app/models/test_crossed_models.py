"""A job with crossed columns, through the service."""

import io

import pyarrow.parquet as pq

from gpu_core import load_model
from tests.gpu_core.crossed_tables import CROSSED, crossed_table
from tests.support.deployment import expect, new_name


def test_the_service_predicts_from_the_input_columns_as_the_downloaded_model_does(api, tmp_path):
    pq.write_table(crossed_table(500), file := io.BytesIO())
    job = api.train(api.upload(file.getvalue(), name=new_name()), "y", params=CROSSED)
    path = f"/v1/models/{job['model_id']}"
    (tmp_path / "model").write_bytes(api.get(f"{path}/download").content)
    model = load_model(tmp_path / "model")
    assert any(feature.cross for feature in model.stages[0].space.numeric)

    rows = [{"a": a, "b": b, "c": 1e9, "shop": "1"} for a in (None, 0, 1.5) for b in (0, -0.7)]
    reply = expect(200, api.post(f"{path}/predict", json={"rows": rows}))
    assert reply["predictions"] == model.predict(rows).tolist()
