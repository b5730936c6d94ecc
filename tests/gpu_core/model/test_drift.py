from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from gpu_core import load_model, train
from gpu_core.model.drift import DriftCheck
from gpu_core.tables.rows import Rows
from tests.gpu_core.seeded_tables import mixed_table


def week(seed, rows):
    """With a long tail of names, many of them new each week, and dates that move on."""
    rng, table = np.random.default_rng(seed), mixed_table("RMSE", rows, seed)
    names = rng.zipf(1.3, rows)
    extra = {
        "y": table["y"].to_numpy() + 5 * (names == 1) + 5 * (table["flag"].to_numpy() == "up"),
        "name": names.astype(str),
        "day": (20_000 + 7 * seed + rng.integers(0, 7, rows)).astype("datetime64[D]"),
        "unread": ["same"] * rows,
    }
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | extra)


def warnings_of(model, *batches):
    check = DriftCheck(model)
    for batch in batches:
        check.add(model.reader.read(Rows(batch)))
    return check.warnings()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path, trained = tmp_path_factory.mktemp("drift") / "model", train(week(0, 1000), "y", {"iterations": 30}).model
    trained.save(path)
    loaded = load_model(path)
    assert loaded.profile == trained.profile
    assert replace(loaded, profile={}).fingerprint == loaded.fingerprint
    return loaded


@pytest.mark.parametrize("rows", [0, 1, 3, 10, 100, 5000])
def test_ordinary_batches_raise_no_warning(model, rows):
    assert [warning for seed in range(1, 40) for warning in warnings_of(model, week(seed, rows))] == []


@pytest.mark.parametrize(
    ("column", "spoil", "words"),
    [
        ("flag", lambda _: pa.array(["level"] * 20), "has values unseen in training in 100% of the rows (20 of 20)"),
        ("flag", lambda _: pa.nulls(20), "is missing in 100% of the rows (20 of 20), against 0% in training"),
        ("gaps", lambda _: pa.array([None] * 18 + [0.0] * 2), "is missing in 90% of the rows"),
        ("a", lambda values: pc.add(values, 100), "is out of range in 100% of the rows"),
        (
            "day",
            lambda _: pa.array(["1970-01-01"] * 20),
            "is out of range in 100% of the rows (20 of 20): in training it ran from 2024-10-04",
        ),
    ],
)
def test_a_spoiled_column_is_named_with_its_share(model, column, spoil, words):
    table = week(1, 20)
    table = table.drop_columns(column).append_column(column, spoil(table[column]))
    (warning,) = warnings_of(model, table)
    assert warning.startswith(f"Column {column!r} {words}")
    assert warnings_of(model, *(table.slice(row, 1) for row in range(20))) == [warning]


def test_infinities_are_in_range_if_training_had_them(tmp_path):
    table = pa.table({"x": [-np.inf, 0, 1, np.inf] * 50, "y": [0.5, 1.5, 1.5, 3] * 50})
    train(table, "y", {"iterations": 1}).model.save(tmp_path / "model")
    assert warnings_of(load_model(tmp_path / "model"), table) == []
