"""A table gives one model and one set of predictions, through every door and in every container."""

import csv
import io
import random
import unicodedata
from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from boostyard import TableFile
from boostyard.client.files import as_file
from boostyard.estimators import BoostyardRegressor
from boostyard.pipeline.datasets.stored import open_dataset
from gpu_core import load_model, train
from tests.app.datasets.test_every_spelling import MAKERS, SPELLINGS, random_columns
from tests.support.saving import as_json_lines, as_parquet, as_records, as_text, as_xlsx, rows_of

PARAMS = {"iterations": 10, "depth": 3, "learning_rate": 0.5}
MARKER = -999


def generated(seed):
    """A clean table, and the same with a marker for each missing count, yes and no, and decomposed accents."""
    rng = random.Random(seed)
    kinds = {name: name for name in ["amount", "count", *rng.sample(list(MAKERS)[2:], 4)]}
    clean = random_columns(rng, kinds, 90)
    clean["y"] = [round(sum(len(str(value)) * hash_of(value) for value in row), 3) for row in rows_of(clean)]
    untidy = {name: [untidied(name, value) for value in values] for name, values in clean.items()}
    return clean, untidy, {name: value for group in SPELLINGS[:-1] for name, value in rng.choice(group).items()}


def hash_of(value):
    return random.Random(str(value)).random()


def untidied(name, value):
    if name == "count" and value is None:
        return MARKER
    if isinstance(value, bool):
        return "Yes" if value else "no"
    return unicodedata.normalize("NFD", value) if isinstance(value, str) else value


def containers(table):
    frame = pa.table(table).to_pandas()
    strings = [name for name, values in table.items() if any(isinstance(value, str) for value in values)]
    return {
        "dict": table,
        "arrow": pa.table(table),
        "pandas": frame,
        "pandas objects": pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in table.items()}),
        "pandas nullable": frame.convert_dtypes().astype(dict.fromkeys(strings, "category")),
        "polars": pl.DataFrame(table),
        "records": [dict(zip(table, row, strict=True)) for row in rows_of(table)],
        "json records": as_records(table),
    }


def files(table, dialect):
    # Windows-1252 has no combining marks.
    text = as_text(
        table, **dialect | {"encoding": "utf-16" if dialect["encoding"] == "cp1252" else dialect["encoding"]}
    )
    return {"csv": text, "parquet": as_parquet(table), "jsonl": as_json_lines(table), "xlsx": as_xlsx(table)}


@pytest.mark.parametrize("seed", range(4))
def test_every_door_and_container_gives_one_fingerprint_and_the_same_predictions(service, tmp_path, seed):
    clean, untidy, dialect = generated(seed)
    reference = train(pa.table(clean), "y", PARAMS).model
    expected, explained = reference.predict_raw(clean).tolist(), reference.explain(clean).contributions
    saved, options = files(untidy, dialect), {"missing_values": [MARKER]}
    for name, content in saved.items():
        (tmp_path / name).write_bytes(content)
    sources = containers(untidy) | {name: tmp_path / name for name in saved}

    fingerprints = {
        name: train(data, "y", PARAMS, read_options=options).model.fingerprint for name, data in sources.items()
    }
    for name in ("pandas", "pandas objects", "pandas nullable", "polars"):
        with as_file(sources[name]) as path:
            saved[f"client's {name}"] = path.read_bytes()
    for name, content in saved.items():
        fingerprints[f"uploaded {name}"] = service.train(service.upload(content, **options)).model.fingerprint
    features = {name: values for name, values in clean.items() if name != "y"}
    (tmp_path / "features").write_bytes(as_text({name: untidy[name] for name in features}))
    for name, X in (containers(features) | {"file": TableFile(tmp_path / "features", missing_values="-999")}).items():
        fingerprints[f"fitted {name}"] = BoostyardRegressor(**PARAMS).fit(X, clean["y"]).model_.fingerprint
    assert fingerprints == dict.fromkeys(fingerprints, reference.fingerprint)

    dataset = service.upload(saved["csv"], **options)
    with open_dataset(service.context.storage, dataset["id"]) as stored:
        route = service.serve(replace(service.train(dataset).model, spellings=stored.spellings()))
    (tmp_path / "model").write_bytes(service.http.get(route.replace("predict", "download")).content)
    model, estimator = load_model(tmp_path / "model"), BoostyardRegressor().load_model(tmp_path / "model")
    written = cells_as_written(untidy, dialect)
    sources |= {"strings": pd.DataFrame(written), "string records": written}
    sources["array"] = np.array([row[:-1] for row in rows_of(untidy)], object)
    scores = {name: model.predict_raw(data).tolist() for name, data in sources.items()}
    scores |= {
        f"estimator's {name}": estimator.predict(data).tolist() for name, data in sources.items() if name != "array"
    }
    requests = saved | {"json": as_records(untidy), "json strings": written}
    scores |= {f"served {name}": service.predict(route, body)["raw"] for name, body in requests.items()}
    scores["dataset"] = service.http.post(route, params={"raw": True}, json={"dataset": dataset["id"]}).json()["raw"]
    assert [name for name, values in scores.items() if values != expected] == []
    assert np.array_equal(model.explain(tmp_path / "csv").contributions, explained)


def cells_as_written(table, dialect):
    """The rows of a CSV file as dicts of strings."""
    spelling = {name: dialect[name] for name in ("decimal_mark", "thousands", "missing", "date", "time")}
    text = as_text(table, **spelling, zone_hours=dialect.get("zone_hours", 0)).decode()
    return list(csv.DictReader(io.StringIO(text, newline="")))


def test_an_array_trains_as_the_table_whose_columns_are_named_by_index():
    array = np.random.default_rng(0).normal(size=(50, 12))
    named = {str(index): column for index, column in enumerate(array.T)}
    model = train(array, "11", PARAMS).model
    assert model.fingerprint == train(named, "11", PARAMS).model.fingerprint
    assert (
        model.predict(array).tolist() == model.predict(array[:, :11].tolist()).tolist() == model.predict(named).tolist()
    )


def test_evaluate_applies_the_models_markers_to_a_dataset_that_was_uploaded_without_them(service):
    clean = {"x": [None, 1, 2, 3] * 20, "day": [date(2024, 1, 1)] * 80, "y": [9.5, 1.5, 2.5, 3.5] * 20}
    marked = clean | {"x": [999, 1, 2, 3] * 20}
    route = service.serve(train(marked, "y", PARAMS, read_options={"missing_values": 999}).model)
    first, second = (
        service.http.post(route.replace("predict", "evaluate"), json={"dataset": service.upload(as_text(rows))["id"]})
        for rows in (clean, marked)
    )
    assert first.json()["metrics"] == second.json()["metrics"]
