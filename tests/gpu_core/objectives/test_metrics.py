import numpy as np
import pytest
from catboost.utils import eval_metric
from sklearn import metrics as sklearn

from gpu_core.backends.cpu.sorted_sums import rank_gains
from gpu_core.objectives.metric import ScoredRows
from gpu_core.objectives.metrics import METRIC_NAMES, read_metric

ROWS = 400
RANDOM = np.random.default_rng(0)
# CatBoost keeps targets and weights in float32.
WEIGHT = RANDOM.integers(1, 40, ROWS) / 8
AMOUNT = RANDOM.integers(0, 80, (1, ROWS)) / 4
CLASS = RANDOM.integers(0, 3, (1, ROWS)) * 1.0
LABELS = RANDOM.integers(0, 2, (3, ROWS)) * 1.0
NOISE = RANDOM.normal(size=(3, ROWS)).round(1)  # rounded, so that scores tie
STARTS = np.array([0, 1, 3, 10, 27, 60, 65, 200, 230, ROWS])
GROUP_WEIGHT = RANDOM.integers(1, 20, len(STARTS) - 1) / 4

CASES = {
    "value": (AMOUNT, np.abs(AMOUNT + 3 * NOISE[:1])),
    "log_value": (AMOUNT, np.log1p(AMOUNT) + NOISE[:1] / 4),
    "quantiles": (AMOUNT, AMOUNT + NOISE[:2]),
    "normal": (AMOUNT, np.vstack([AMOUNT + NOISE[0], NOISE[1] / 4])),
    "values": (LABELS, LABELS + NOISE),
    "binary": (LABELS[:1], LABELS[:1] - 0.55 + NOISE[:1]),
    "probability": (AMOUNT / 32, NOISE[:1]),
    "multiclass": (CLASS, (np.arange(3)[:, None] == CLASS) + NOISE + RANDOM.normal(size=(3, ROWS)) / 100),
    "multilabel": (LABELS, LABELS - 0.55 + NOISE),
    "rank": (CLASS / 2, CLASS / 2 + NOISE[:1]),
}
CASES["one_vs_all"] = CASES["multiclass"]
AS_IN_CATBOOST = {
    "value": "RMSE MAE Quantile:alpha=0.8 MAPE Huber:delta=2 Expectile:alpha=0.3 Lq:q=3 R2 MSLE SMAPE",
    "log_value": "Poisson Tweedie:variance_power=1.4",
    "quantiles": "MultiQuantile:alpha=0.1,0.7",
    "normal": "RMSEWithUncertainty",
    "values": "MultiRMSE",
    "binary": "Logloss Accuracy Accuracy:proba_border=0.7 Precision Precision:proba_border=0.3 Recall F1 TotalF1 MCC "
    "BalancedAccuracy BrierScore AUC",
    "probability": "CrossEntropy AUC",
    "multiclass": "MultiClass Accuracy MCC TotalF1 TotalF1:average=Macro TotalF1:average=Micro AUC:type=Mu "
    "AUC:type=Mu;misclass_cost_matrix=0/0.5/2/1/0/1/0/0.5/0",
    "one_vs_all": "MultiClassOneVsAll",
    "multilabel": "Accuracy",
}
RANK_METRICS = [
    *("NDCG", "NDCG:top=10", "NDCG:top=5;type=Exp", "NDCG:denominator=Position", "PFound", "PFound:top=3;decay=0.5"),
    *("MAP", "MAP:top=5", "MAP:border=0.75", "MRR", "MRR:top=1;border=0.75"),
]
WEIGHTED = pytest.mark.parametrize("weighted", [False, True])


def ours(name, output, weighted):
    groups = {"group_starts": STARTS, "group_weight": GROUP_WEIGHT} if output == "rank" else {}
    return read_metric(with_weights(name, weighted)).compute(ScoredRows(output, *CASES[output], WEIGHT, **groups))


def with_weights(name, weighted):
    return f"{name}{';' if ':' in name else ':'}use_weights={str(weighted).lower()}"


def catboosts(name, output, weighted):
    targets, raw = CASES[output]
    label = targets[0] if len(targets) == 1 else targets.T
    weight = WEIGHT if weighted else None
    return eval_metric(label, raw[0] if len(raw) == 1 else raw.T, with_weights(name, weighted), weight, thread_count=1)


@WEIGHTED
@pytest.mark.parametrize("output", AS_IN_CATBOOST)
def test_metrics_equal_catboosts(output, weighted):
    names = AS_IN_CATBOOST[output].split()
    theirs = {name: catboosts(name, output, weighted)[0] for name in names}
    # CatBoost takes 1e-6 off each residual of a quantile loss.
    assert {name: ours(name, output, weighted) for name in names} == pytest.approx(theirs, rel=1e-6, abs=1e-6)


@WEIGHTED
def test_prauc_equals_catboosts_where_no_scores_tie(weighted):
    score = NOISE[0] + LABELS[0] + np.arange(ROWS) / 1e5
    weight = WEIGHT if weighted else None
    [theirs] = eval_metric(LABELS[0], score, with_weights("PRAUC", weighted), weight, thread_count=1)
    scored = ScoredRows("binary", LABELS[:1], score[None], WEIGHT)
    assert read_metric(with_weights("PRAUC", weighted)).compute(scored) == pytest.approx(theirs, rel=1e-6)


@WEIGHTED
@pytest.mark.parametrize("output", ["multiclass", "multilabel"])
@pytest.mark.parametrize("name", ["Precision", "Recall", "F1"])
def test_each_class_has_catboosts_value(name, output, weighted):
    values = [ours(f"{name}:class={k}", output, weighted) for k in range(3)]
    assert values == pytest.approx(catboosts(name, output, weighted), rel=1e-6)


@WEIGHTED
def test_metrics_equal_scikit_learns(weighted):
    weight = WEIGHT if weighted else None
    [target], [value] = CASES["value"]
    median = np.median(np.repeat(np.abs(target - value), (WEIGHT * 8).astype(int) if weighted else 1))
    assert ours("MedianAbsoluteError", "value", weighted) == pytest.approx(median)
    assert ours("LogCosh", "value", weighted) == pytest.approx(
        np.average(np.log(np.cosh(target - value)), None, weight)
    )
    labels, raw = CASES["multilabel"]
    each = [sklearn.log_loss(labels[k], 1 / (1 + np.exp(-raw[k])), sample_weight=weight) for k in range(3)]
    assert ours("MultiLogloss", "multilabel", weighted) == pytest.approx(np.mean(each))
    [target], raw = CASES["multiclass"]
    balanced = sklearn.balanced_accuracy_score(target, raw.argmax(axis=0), sample_weight=weight)
    assert ours("BalancedAccuracy", "multiclass", weighted) == pytest.approx(balanced)
    area = sklearn.roc_auc_score(target == 2, raw[2], sample_weight=weight)
    assert ours("AUC:type=OneVsAll;class=2", "multiclass", weighted) == pytest.approx(area)
    precision, recall, _ = sklearn.precision_recall_curve(target == 1, raw[1], sample_weight=weight)
    assert ours("PRAUC:class=1", "multiclass", weighted) == pytest.approx(sklearn.auc(recall, precision))


@WEIGHTED
def test_rank_metrics_are_means_of_catboosts_value_for_each_group(weighted):
    [target], [score] = CASES["rank"]
    groups = [slice(*STARTS[number : number + 2]) for number in range(len(GROUP_WEIGHT))]

    def theirs(name):
        values = [eval_metric(target[g], score[g], name, group_id=[0] * len(score[g]), thread_count=1) for g in groups]
        return np.average(np.ravel(values), weights=GROUP_WEIGHT if weighted else None)

    expected = {name: theirs(name) for name in RANK_METRICS}
    assert {name: ours(name, "rank", weighted) for name in RANK_METRICS} == pytest.approx(expected, rel=1e-6)


def test_groups_of_any_size_are_sorted_by_score_with_the_worst_of_a_tie_first():
    [target], [score] = CASES["rank"]
    groups = np.repeat(np.arange(len(GROUP_WEIGHT)), np.diff(STARTS))
    assert np.array_equal(rank_gains(target, score, STARTS), target[np.lexsort((target, -score, groups))])


@pytest.mark.parametrize("name", ["RMSE", "MAE", "R2", "SMAPE", "MSLE", "MedianAbsoluteError"])
def test_metrics_of_values_are_on_the_targets_scale(name):
    targets, raw = CASES["log_value"]
    plain = read_metric(name).compute(ScoredRows("value", targets, np.exp(raw), WEIGHT))
    assert ours(name, "log_value", True) == pytest.approx(plain)
    with_deviation = ScoredRows("normal", targets, np.vstack([np.exp(raw), NOISE[0]]), WEIGHT)
    assert read_metric(name).compute(with_deviation) == pytest.approx(plain)


@pytest.mark.parametrize("name", ["AUC", "PRAUC", "MCC", "BalancedAccuracy", "Precision", "Recall", "F1"])
def test_a_metric_that_compares_classes_is_undefined_with_no_positive_row(name):
    assert read_metric(name).compute(ScoredRows("binary", np.zeros((1, ROWS)), NOISE[:1], WEIGHT)) is None


@pytest.mark.parametrize("name", ["AUC", "PRAUC", "NDCG", "MAP", "MRR", "PFound"])
def test_a_score_that_is_nan_ties_with_the_lowest(name):
    def with_every_fifth(score):
        raw = np.where(np.arange(ROWS) % 5, NOISE[:1], score)
        return read_metric(name).compute(ScoredRows("binary", LABELS[:1], raw, WEIGHT, STARTS))

    assert with_every_fifth(np.nan) == with_every_fifth(-np.inf) == with_every_fifth(-99.0) != with_every_fifth(99.0)


@pytest.mark.parametrize(("positive", "negative"), [(1e-30, 1.0), (1e100, 1e-100), (1e-200, 1e-200)])
def test_auc_does_not_depend_on_the_scale_of_a_classs_weights(positive, negative):
    scored = ScoredRows("binary", *CASES["binary"], WEIGHT * np.where(LABELS[0], positive, negative))
    area = sklearn.roc_auc_score(LABELS[0], scored.score, sample_weight=WEIGHT)
    assert read_metric("AUC").compute(scored) == pytest.approx(area, rel=1e-14)


def test_orders_with_as_many_pairs_right_have_the_very_same_auc():
    """So rounding cannot make a later iteration the best."""
    target, random, by_pairs = LABELS[:1, :30], np.random.default_rng(0), {}
    for raw in random.integers(20, size=(300, 1, 30)) * 1.0:
        right = np.sign(raw[target == 1][:, None] - raw[target == 0]).sum()
        area = read_metric("AUC").compute(ScoredRows("binary", target, raw, np.ones(30)))
        assert by_pairs.setdefault(right, area) == area
    assert len(by_pairs) < 200


def test_ndcg_of_one_huge_group_equals_scikit_learns_and_the_best_order_scores_exactly_one():
    random = np.random.default_rng(0)
    target, starts = 1.0 * random.integers(5, size=(1, 50_000)), np.array([0, 50_000])
    raw = target + random.normal(size=target.shape)
    noisy, best = (ScoredRows("rank", target, scores, np.ones(50_000), starts) for scores in (raw, target))
    # Our logarithm is a short polynomial.
    assert read_metric("NDCG").compute(noisy) == pytest.approx(sklearn.ndcg_score(target, raw), rel=1e-9)
    assert read_metric("NDCG").compute(best) == 1.0


def test_every_metric_has_an_oracle():
    tested = {name.partition(":")[0] for name in (*" ".join(AS_IN_CATBOOST.values()).split(), *RANK_METRICS)}
    group_losses = {"QueryRMSE", "QuerySoftMax", "PairLogit", "PairLogitPairwise", "YetiRank"}  # tested with ranking
    assert set(METRIC_NAMES) - group_losses == tested | {"MedianAbsoluteError", "LogCosh", "MultiLogloss", "PRAUC"}
