"""Models that read text and embeddings."""

import hashlib
import json
from functools import cache

import numpy as np
import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from gpu_core import InvalidInput, load_model, train
from gpu_core.dataset.identities import row_identities
from gpu_core.dataset.roles import Roles
from gpu_core.features.estimator import EstimatedFeature
from gpu_core.model import file as model_file
from gpu_core.model.drift import DriftCheck
from gpu_core.model.trees import FloatSplit
from gpu_core.tables.rows import Rows
from gpu_core.training.plan import plan_training
from gpu_core.training.run import run_training
from tests.gpu_core.documents import document_table, options
from tests.gpu_core.resuming import StopAfter, snapshot_after
from tests.gpu_core.sharding import assert_same, run_sharded

TABLE, NEW = document_table(400), document_table(300, seed=1)


@cache
def trained():
    return train(TABLE, "y", options(iterations=30, embedding_calcers=["LDA", "RBF", "KNN"])).model


def plan_of(loss="Logloss", **params):
    return plan_training(document_table(300, loss), Roles("y"), options(loss, **params), eval_fraction=0.2)


def with_column(table, name, values):
    return table.drop_columns(name).append_column(name, pa.array(values))


def problem_of(call, *arguments, **named):
    with pytest.raises(InvalidInput) as caught:
        call(*arguments, **named)
    return caught.value.problems[0]


@pytest.mark.parametrize("calcer", ["BoW", "NaiveBayes", "BM25", "LDA", "RBF", "KNN"])
def test_each_estimator_learns_by_itself(calcer):
    params = {"iterations": 40, "loss_function": "Logloss", "learning_rate": 0.3, "depth": 4}
    column, own = "note", {"text_features": ["note"], "feature_calcers": calcer}
    if calcer in ("LDA", "RBF", "KNN"):
        column, own = "vector", {"embedding_calcers": calcer}
    model = train(TABLE.select([column, "y"]), "y", params | own).model
    assert (model.predict(NEW) == np.asarray(NEW["y"])).mean() > 0.74  # A constant gets two thirds.


@pytest.mark.parametrize(
    ("loss", "params"),
    [
        ("Logloss", {}),
        ("MultiClass", {"max_ctr_complexity": 1, "data_partition": "DocParallel"}),
        ("RMSE", {"boosting_type": "Ordered", "ctr_target_border_count": 3}),
        ("MAE", {"grow_policy": "Lossguide", "feature_weights": {"note": 2}}),
        ("RMSE", {"grow_policy": "Depthwise", "has_time": True, "monotone_constraints": {"number": 1}}),
    ],
)
@pytest.mark.slow
def test_one_fingerprint_on_any_shards_and_after_a_resume(loss, params, tmp_path):
    plan = plan_of(loss, **params)
    assert_same(plan)
    whole = run_training(plan)
    stage = whole.model.stages[0]
    used = [stage.space.numeric[s.feature] for tree in stage.trees for s in tree.splits if isinstance(s, FloatSplit)]
    assert {each.column for each in used if isinstance(each, EstimatedFeature)} == {"note", "vector"}
    resumed = run_sharded(plan, 2, snapshot=snapshot_after(plan, 3, tmp_path))
    assert resumed.model.fingerprint == whole.model.fingerprint


def test_training_measures_eval_rows_as_the_saved_model_scores_them(tmp_path):
    result = train(document_table(300, "RMSE"), "y", options("RMSE"), eval_set=(new := document_table(99, "RMSE", 1)))
    result.model.save(tmp_path / "model")
    loaded = load_model(tmp_path / "model")
    scores = loaded.predict(new)
    assert (loaded.fingerprint, loaded.columns) == (result.model.fingerprint, result.model.columns)
    np.testing.assert_array_equal(scores, result.eval_scores)
    np.testing.assert_array_equal(scores[:9], [loaded.predict(new[row : row + 1])[0] for row in range(9)])
    assert loaded.metrics["eval"]["RMSE"] == pytest.approx(np.sqrt(np.mean((scores - new["y"]) ** 2)))
    assert train(document_table(300, "RMSE"), "y", loaded.params, eval_set=new).model.fingerprint == loaded.fingerprint


def test_a_ranker_and_a_model_of_several_targets_read_them_too():
    table = document_table(300, "MultiClass").append_column("other", pa.array(np.arange(300) // 10))
    for model in (
        train(table, "y", options("YetiRank"), group_id="other").model,
        train(table, ["y", "number"], options("MultiRMSE", ignored_features=["other"])).model,
    ):
        assert model.importance()["note"] + model.importance()["vector"] > 50


def test_a_resume_reads_the_stored_embedding_features(tmp_path, monkeypatch):
    whole = train(TABLE, "y", options()).model
    train(TABLE, "y", options(), snapshot_file=tmp_path / "run", callbacks=[StopAfter(3)])
    with monkeypatch.context() as patch:
        for name in ("eigh", "svd", "solve"):  # as on a machine whose LAPACK would give other bits
            patch.delattr(np.linalg, name)
        assert train(TABLE, "y", options(), snapshot_file=tmp_path / "run").model.fingerprint == whole.fingerprint
    for file in (tmp_path / "run.embeddings").iterdir():
        file.write_bytes(file.read_bytes()[:999])
    assert train(TABLE, "y", options(), snapshot_file=tmp_path / "run").model.fingerprint == whole.fingerprint


def test_fitting_to_embeddings_uses_one_blas_thread_and_gives_the_others_back(monkeypatch):
    def threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen, eigh = set(), np.linalg.eigh
    monkeypatch.setattr(np.linalg, "eigh", lambda matrix: seen.update(threads()) or eigh(matrix))
    with threadpool_limits(2, "blas"):
        train(TABLE, "y", options(iterations=1))
        assert (seen, threads()) == ({1}, {2})


@pytest.mark.parametrize("policy", ["SymmetricTree", "Lossguide"])
def test_shap_values_add_up_under_the_source_columns(policy):
    model = train(TABLE, "y", options(grow_policy=policy)).model
    explanation = model.explain(NEW)
    assert set(explanation.columns) == set(model.importance()) == {"note", "vector", "number", "shop"}
    total = explanation.base_value + explanation.contributions.sum(axis=1)
    np.testing.assert_allclose(total[:, 0], model.predict_raw(NEW), atol=1e-9)


def test_empty_text_unseen_words_and_missing_vectors_are_ordinary_values():
    rows = with_column(with_column(NEW[:4], "note", [None, "", "zzz 未知", " "]), "vector", [None, [], None, []])
    rows = with_column(with_column(rows, "number", [0.0] * 4), "shop", ["1"] * 4)
    untyped = with_column(with_column(rows, "note", [None] * 4), "vector", [np.nan] * 4)
    scores = np.append(trained().predict_raw(rows), trained().predict_raw(untyped))
    assert np.isfinite(scores).all() and len(set(scores)) == 1
    assert len(plan_training(TABLE, Roles("y"), options(), eval_set=untyped).eval) == 4
    assert trained().predict_raw(NEW[:0]).shape == (0,)


@pytest.mark.parametrize(("notes", "vectors"), [([None] * 4, [[]] * 4), (["a"] * 4, [[1.0]] * 4)])
def test_columns_that_say_nothing_give_a_constant(notes, vectors):
    table = pa.table({"note": notes, "vector": vectors, "y": [0, 1, 0, 1]})
    model = train(table, "y", options(nan_mode="Forbidden", feature_calcers="BoW")).model
    assert len(set(model.predict_raw(table))) == 1


@pytest.mark.parametrize("odd", [[1.0, 2.0], [1.0, 2.0, None, 4.0, 5.0], [1e39] * 5])
def test_an_odd_vector_is_refused_by_its_row(odd):
    for position in (0, 7):
        vectors = NEW["vector"].to_pylist()
        vectors[position] = odd
        bad = with_column(NEW, "vector", vectors)
        for problem in (
            problem_of(plan_training, bad, Roles("y"), options(), eval_fraction=0.2),
            problem_of(plan_training, TABLE, Roles("y"), options(), eval_set=bad),
            problem_of(plan_training, bad, Roles("y"), {"ignored_features": "vector"}, init_model=trained()),
            problem_of(trained().predict, bad[: position + 1]),
        ):
            assert (problem.column, problem.row) == ("vector", position + 1)


@pytest.mark.parametrize(
    "params",
    [
        {"text_features": ["number"]},
        {"embedding_features": ["shop"]},
        {"cat_features": ["vector"]},
        {"cat_features": ["note"]},
        {"monotone_constraints": {"note": 1}},
        {"per_float_feature_quantization": ["vector:border_count=3"]},
        {"per_feature_ctr": ["note:Counter"]},
        {"feature_calcers": ["BoW:gram_order=3"]},
        {"feature_calcers": ["BoW"], "text_features": []},
        {"embedding_calcers": ["LDA:components=2"]},
        {"tokenizers": [{"tokenizer_id": "Space"}]},
        {"text_processing": {}},
    ],
)
def test_an_option_that_cannot_hold_is_refused_by_name(params):
    assert next(iter(params)) in problem_of(plan_training, TABLE, Roles("y"), options(**params)).message


def test_training_continues_with_the_same_kinds_of_column():
    model = train(NEW, "y", {"iterations": 3}, init_model=trained()).model
    assert model.columns == trained().columns
    assert model.metrics["learn"]["Logloss"] < 0.5


def test_a_row_keeps_its_identity_whatever_type_holds_its_vector():
    narrow = with_column(NEW, "vector", NEW["vector"].cast(pa.large_list(pa.float32())).combine_chunks())
    identities = row_identities(NEW, ["note", "vector"])
    np.testing.assert_array_equal(identities[50:], row_identities(narrow[50:], ["note", "vector"]))
    assert not np.isin(row_identities(TABLE.drop_null(), ["vector"]), row_identities(NEW, ["vector"])).any()


def test_drift_is_reported_for_another_language_and_another_scale():
    def warnings(table):
        check = DriftCheck(trained())
        check.add(trained().reader.read(Rows(table)))
        return check.warnings()

    assert warnings(NEW) == []
    text, vector = warnings(with_column(with_column(NEW, "note", ["ganz neu"] * 300), "vector", [[99.0] * 5] * 300))
    assert "words unseen" in text and "norm" in vector


@pytest.mark.parametrize("format", ["catboost", "onnx"])
def test_an_export_is_refused_with_the_reason(format, tmp_path):
    assert "text column 'note'" in problem_of(trained().save, tmp_path / "export", format).message
    assert not (tmp_path / "export").exists()


def test_a_file_whose_estimators_do_not_hold_together_is_refused(tmp_path):
    trained().save(path := tmp_path / "model")
    content = path.read_bytes()[:-32]
    end = model_file.PREFIX.size + model_file.PREFIX.unpack_from(content)[2]

    def damaged():
        for number, estimator in enumerate(
            json.loads(content[model_file.PREFIX.size : end])["function"]["stages"][0]["estimators"]
        ):
            yield number, {"name": "Other"}
            yield number, {"column": "number"}
            for name, (array, shape) in estimator["arrays"].items():
                yield number, {"arrays": estimator["arrays"] | {name: [array, [1, *shape]]}}
                if len(estimator["arrays"]) > 1 and shape:
                    cut = array | {"length": array["length"] // shape[0] * (shape[0] - 1)}, [shape[0] - 1, *shape[1:]]
                    yield number, {"arrays": estimator["arrays"] | {name: cut}}

    for number, change in damaged():
        header = json.loads(content[model_file.PREFIX.size : end])
        header["function"]["stages"][0]["estimators"][number] |= change
        text = json.dumps(header).encode()
        text += b" " * (-len(text) % 8)
        forged = model_file.PREFIX.pack(model_file.MAGIC, model_file.VERSION, len(text)) + text + content[end:]
        path.write_bytes(forged + hashlib.sha256(forged).digest())
        assert "damaged" in problem_of(load_model, path).message
