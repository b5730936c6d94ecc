import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

from gpu_core import InvalidInput, train
from gpu_core.explain.evaluation import Evaluation, evaluate
from gpu_core.explain.importance import loss_change
from gpu_core.explain.labelled import read_labelled
from gpu_core.explain.metrics import applicable_metrics, metric_value
from tests.gpu_core.seeded_tables import mixed_table

NEW = mixed_table("Logloss", 3000, seed=1, weighted=True)


def with_column(table, name, values):
    return table.drop_columns(name).append_column(name, pa.array(values))


@pytest.fixture(scope="module")
def model():
    return train(mixed_table("Logloss", 500), "y", {"iterations": 20}).model


@pytest.mark.parametrize("loss", ["RMSE", "Logloss", "CrossEntropy", "MultiClass"])
def test_every_metric_is_the_one_that_training_reports(loss):
    learn, held = mixed_table(loss, 300, weighted=True), mixed_table(loss, 300, seed=1, weighted=True)
    names = applicable_metrics(train(learn, "y", {"loss_function": loss, "iterations": 1}).model)
    params = {"loss_function": loss, "iterations": 5, "custom_metric": names}
    model = train(learn, "y", params, eval_set=held, weight="w").model
    evaluation = evaluate(model, held, "w")
    assert evaluation.metrics == pytest.approx(model.metrics["eval"], rel=1e-9)
    assert (evaluation.rows, evaluation.warnings) == (300, [])
    assert sum(point.rows for point in evaluation.calibration) == 300
    assert Evaluation.model_validate_json(evaluation.model_dump_json()) == evaluation


def test_a_classifiers_charts_are_small_and_match_scikit_learn(model):
    evaluation, target, weight = evaluate(model, NEW, "w"), NEW["y"].to_numpy(), NEW["w"].to_numpy()
    labels = evaluation.confusion_matrix.labels
    assert (
        evaluation.confusion_matrix.counts
        == metrics.confusion_matrix(target, model.predict(NEW), labels=labels).tolist()
    )
    positive, probability = target == model.positive_label, model.predict_proba(NEW)[:, 1]
    assert 100 < len(evaluation.roc) <= 401
    for point in evaluation.roc[1:]:
        called = probability >= point.threshold
        assert point.true_positive_rate == pytest.approx(np.average(called, weights=weight * positive))
        assert point.false_positive_rate == pytest.approx(np.average(called, weights=weight * ~positive))
    curve = np.array([(point.false_positive_rate, point.true_positive_rate) for point in evaluation.roc])
    assert curve[[0, -1]].tolist() == [[0, 0], [1, 1]]
    assert metrics.auc(*curve.T) == pytest.approx(evaluation.metrics["AUC"], abs=1e-3)
    lowest = np.argsort(probability)[: evaluation.calibration[0].rows]
    assert evaluation.calibration[0].observed == pytest.approx(np.average(positive[lowest], weights=weight[lowest]))


def test_residual_quantiles_are_weighted():
    table = mixed_table("RMSE", 300, weighted=True)
    model = train(table, "y", {"iterations": 3}, weight="w").model
    residuals = table["y"].to_numpy() - model.predict(table)
    for point in evaluate(model, table, "w").residual_quantiles:
        assert point.residual == np.quantile(residuals, point.quantile, weights=table["w"], method="inverted_cdf")


def test_auc_on_one_class_is_null_with_the_reason(model):
    evaluation = evaluate(model, with_column(NEW, "y", np.ones(len(NEW), int)))
    assert (evaluation.metrics["AUC"], evaluation.roc) == (None, None)
    assert "AUC is undefined, because every row that counts has the same 'y'." in evaluation.warnings


def test_blank_and_unknown_labels_are_left_out_and_counted(model):
    table = with_column(NEW.slice(0, 6), "y", ["1", None, "maybe", "0", " ", "maybe"])
    known = read_labelled(model, table)
    assert known.rows.tolist() == [0, 3]
    assert "blank in 2 of 6 rows" in known.warnings[0]
    assert "'maybe' (2 rows)" in known.warnings[1]
    assert evaluate(model, table).metrics == evaluate(model, table.take([0, 3])).metrics
    nothing = read_labelled(model, table.slice(1, 1))
    assert metric_value("Logloss", model, nothing.target, np.empty(0), nothing.weight) is None
    with pytest.raises(InvalidInput, match="No row has a usable value"):
        evaluate(model, table.slice(1, 2))


def test_a_table_that_cannot_be_judged_is_refused_by_column_and_row(model):
    table = with_column(NEW.slice(0, 3), "y", [None, 0, 1])
    for spoiled, column, row in [
        (table.drop_columns("y"), "y", None),
        (table.drop_columns("a"), "a", None),
        (with_column(table, "a", ["1", "2", "n/k"]), "a", 3),
        (with_column(table, "w", [1, -1, 1]), "w", 2),
    ]:
        with pytest.raises(InvalidInput) as refusal:
            evaluate(model, spoiled, "w")
        assert [(problem.column, problem.row) for problem in refusal.value.problems] == [(column, row)]


def test_batches_change_no_result_and_no_row_number(model, monkeypatch):
    among = np.r_[5:40, 900:2000:3]
    whole, changes = evaluate(model, NEW.take(among), "w"), loss_change(model, NEW, "w")
    monkeypatch.setattr("gpu_core.explain.labelled._BATCH_CELLS", 300 * NEW.num_columns)
    assert evaluate(model, NEW, "w", among) == whole
    assert loss_change(model, NEW, "w") == pytest.approx(changes)
    for column, good, bad in [("a", "1", "n/k"), ("w", 1, -1)]:
        spoiled = with_column(NEW, column, [bad if row == 1500 else good for row in range(len(NEW))])
        with pytest.raises(InvalidInput) as refusal:
            evaluate(model, spoiled, "w", among)
        assert [problem.row for problem in refusal.value.problems] == [1501]
