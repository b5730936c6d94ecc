"""A default model keeps no training row's vector, and no word or id that only one row has."""

import json
from zipfile import ZipFile

import numpy as np
import pyarrow as pa
import pytest

from gpu_core import load_model, train
from gpu_core.boosting.snapshots import Snapshot
from gpu_core.dataset.roles import Roles
from gpu_core.features.estimator import estimators_of
from gpu_core.features.terms import Terms
from gpu_core.features.vectors import project
from gpu_core.model.drift import DriftCheck
from gpu_core.tables.rows import Rows
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.resuming import StopAfter
from tests.gpu_core.sharding import assert_same

FEW = {"iterations": 8, "depth": 3, "learning_rate": 0.3, "thread_count": 1}
ROWS = np.arange(400)
# Three rows in four have a name of their own. The others share one of four, which tells their target.
PEOPLE = pa.table(
    {
        "name": [f"person{row}" if row % 4 else f"zteam{row // 4 % 4}" for row in ROWS],
        "town": (ROWS % 7).astype(str),
        "y": np.where(ROWS % 4, ROWS * ROWS % 7 % 2, ROWS // 4 % 2),
    }
)
NOTES = PEOPLE.append_column("note", pa.array([f"secret{row} common{row % 8}" for row in ROWS]))


def vector_table(vectors, classes):
    return pa.table({"vector": vectors.tolist(), "y": classes})


def saved(model, folder, format="native"):
    model.save(folder / "model", format)
    return (folder / "model").read_bytes()


@pytest.mark.parametrize(("calcers", "holds_rows"), [(None, False), (["KNN"], True)])
def test_only_nearest_neighbours_by_name_keep_the_rows_vectors(calcers, holds_rows):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(300, 12)).astype(np.float32)
    vectors[0] += 50  # K-means would give this one a cluster of its own.
    model = train(vector_table(vectors, rng.integers(0, 3, 300)), "y", FEW | {"embedding_calcers": calcers}).model
    [estimator] = [each for each in estimators_of(model.stages[0].space) if hasattr(each, "axes")]
    kept = (
        estimator.points.transpose(0, 2, 1).reshape(-1, 12) if hasattr(estimator, "points") else estimator.centroids.T
    )
    rows = project(vectors, estimator.centre, estimator.axes)
    gaps = np.linalg.norm(rows[:, None] - kept, axis=2).min(axis=1) / np.linalg.norm(rows, axis=1)
    assert (gaps.min() < 0.2) == holds_rows
    assert holds_rows or len(kept) <= len(vectors) // 5


def test_the_only_row_of_a_class_leaves_no_trace_in_the_estimators():
    def arrays(first):
        vectors = np.random.default_rng(0).normal(size=(60, 4))
        vectors[0] = first
        model = train(vector_table(vectors, np.append(2, ROWS[1:60] % 2)), "y", FEW | {"loss_function": "MultiClass"})
        return [
            array.tolist() for each in estimators_of(model.model.stages[0].space) for array in each.arrays().values()
        ]

    assert arrays(1.0) == arrays(-3.0) != []


def test_the_default_estimators_learn_classes_that_no_plane_divides():
    vectors = np.random.default_rng(0).normal(size=(1200, 3))
    table = vector_table(vectors, np.prod(vectors, axis=1) > 0)
    model = train(table[:900], "y", FEW).model
    assert (model.predict(table[900:]) == np.asarray(table["y"][900:])).mean() > 0.85


@pytest.mark.parametrize("rows", [1, 4])
def test_columns_with_too_few_values_to_share_still_train(rows, tmp_path):
    vectors = [[float(row), 1.0] if row < rows else None for row in range(9)]
    table = pa.table({"vector": vectors, "note": [f"word{row}" for row in range(9)], "y": ROWS[:9] % 2})
    saved(train(table, "y", FEW | {"text_features": ["note"]}).model, tmp_path)
    model = load_model(tmp_path / "model")
    assert [each.name for each in estimators_of(model.stages[0].space)] == ["LDA"] * (rows > 1)
    assert np.isfinite(model.predict_raw(table)).all()


def test_a_word_of_one_row_is_not_in_the_file(tmp_path):
    content = saved(train(NOTES.select(["note", "y"]), "y", FEW | {"text_features": ["note"]}).model, tmp_path)
    words = ["common1", *(f"secret{row}" for row in ROWS)]
    hashes = Terms.of(pa.chunked_array([words])).hashes
    assert [word for word, own in zip(words, hashes, strict=True) if own.tobytes() in content] == ["common1"]


@pytest.mark.parametrize("format", ["native", pytest.param("onnx", marks=pytest.mark.slow)])
def test_a_name_of_one_row_is_not_in_the_file(format, tmp_path):
    content = saved(train(PEOPLE, "y", FEW).model, tmp_path, format)
    assert b"zteam1" in content and b"person" not in content


def test_names_are_left_out_although_some_people_come_back(tmp_path):
    names = pa.array([f"zteam{row // 2}" if row < 160 else f"person{row}" for row in ROWS])
    table = pa.table({"name": names, "y": ROWS // 2 % 2})
    content = saved(train(table, "y", FEW).model, tmp_path)
    assert b"zteam1" in content and b"person" not in content


def test_no_table_counts_a_row_with_a_name_of_its_own():
    tables = train(PEOPLE, "y", FEW | {"model_size_reg": 0}).model.stages[0].ctr_tables
    with_names = [(tensor.categories, table.counts.sum()) for tensor, table in tables.items() if 0 in tensor.categories]
    assert set(with_names) == {((0,), 100), ((0, 1), 100)}


def test_categories_that_recur_keep_their_rare_values(tmp_path):
    products = PEOPLE.set_column(0, "name", pa.array([f"item{row if row < 100 else row // 2 + 99}" for row in ROWS]))
    assert b"item17item" in saved(train(products, "y", FEW | {"iterations": 30}).model, tmp_path)


@pytest.mark.parametrize("table", [PEOPLE, PEOPLE.filter(ROWS % 4 > 0).select(["name", "y"])])
@pytest.mark.parametrize("ctrs", [["Borders", "Counter"], ["FloatTargetMeanValue"], ["FeatureFreq", "Borders"]])
def test_eval_rows_are_scored_in_training_as_the_file_scores_them(table, ctrs, tmp_path):
    saved(train(table, "y", FEW | {"loss_function": "RMSE", "simple_ctr": ctrs}, eval_set=table).model, tmp_path)
    model = load_model(tmp_path / "model")
    error = np.sqrt(np.mean((model.predict(table) - table["y"]) ** 2))
    assert model.metrics["eval"]["RMSE"] == pytest.approx(error, rel=1e-9)


@pytest.mark.parametrize("params", [{}, {"max_ctr_complexity": 1}])
def test_shards_leave_out_the_same_names(params):
    assert_same(plan_training(PEOPLE, Roles("y"), FEW | params, eval_set=PEOPLE[:99]))


def test_new_names_are_no_drift():
    model = train(PEOPLE, "y", FEW).model
    (check := DriftCheck(model)).add(model.reader.read(Rows(PEOPLE)))
    assert check.warnings() == []


def test_a_run_that_the_first_release_began_ends_as_it_would_have(tmp_path):
    """The digest and the fingerprint are those that version 0.1.0 gives."""
    params, file = FEW | {"text_features": ["note"]}, tmp_path / "run"
    plan = plan_training(NOTES, Roles("y"), params, eval_set=NOTES[:99])
    run_training(plan, [StopAfter(3)], snapshot=(snapshot := Snapshot(version=1)))
    snapshot.save(file)
    with ZipFile(file) as archive:
        assert json.loads(archive.read("header"))["digest"].startswith("a852d7771cf5e007")
    result = train(NOTES, "y", params, eval_set=NOTES[:99], snapshot_file=file)
    assert result.model.fingerprint.startswith("273c14fb8b5feec9")
    assert "The snapshot is from version 0.1.0" in result.warnings[-1]
