"""Each estimator by itself: against plain NumPy, and never showing a row its own label."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from gpu_core.dataset.roles import Roles
from gpu_core.features.estimation import ESTIMATORS
from gpu_core.features.estimator import EstimatorTarget, read_estimator_input
from gpu_core.features.terms import FIRST_BIGRAM, Terms
from gpu_core.features.vectors import Vectors
from gpu_core.tables.rows import InputColumn, Rows
from gpu_core.training.plan import plan_training
from gpu_core.training.reading import read_dataset
from tests.gpu_core.documents import document_table, options

TABLE = document_table(300, "MultiClass")
CLASSES = np.asarray(TABLE["y"], np.int32)
COLUMNS = {"text": InputColumn("note", "text"), "embedding": InputColumn("vector", "embedding", 5)}
SEE_THE_TARGET = [name for name, kind in ESTIMATORS.items() if kind.sees_target]


def terms_of(text):
    return Terms.of(pa.chunked_array([[text]], pa.string())).hashes


def fitted(name, classes=CLASSES, size=7):
    column = COLUMNS[ESTIMATORS[name].reads]
    cells = read_estimator_input(Rows(TABLE), column)
    return ESTIMATORS[name].fit(column, cells, EstimatorTarget(classes, 3), size), cells


def leads(scores):
    return np.array([scores[k] - np.delete(scores, k).max() for k in range(len(scores))])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Good,\tGOOD film!", ["good", ",", "good", "film", "!"]),
        ("Straße cafe\u0301 \uff21\uff22 so\u00adft", ["strasse", "café", "ab", "soft"]),
        ("東京タワーへgo", ["東", "京", "タ", "ワ", "ー", "へ", "go"]),
        ("ที่ดี", ["ที่", "ดี"]),
        ("हिन्दी 좋은 영화", ["हिन्दी", "좋은", "영화"]),
        ("ok👍\ufe0f don\u2019t", ["ok", "👍", "don", "t"]),
        (" \n\x00", []),
        (None, []),
    ],
)
def test_text_becomes_these_words_and_their_bigrams(text, words):
    found = terms_of(text)
    assert all(len(terms_of(word)) == 1 for word in words)
    assert set(found[found < FIRST_BIGRAM]) == {terms_of(word)[0] for word in words}
    assert (found >= FIRST_BIGRAM).sum() == len(set(pairwise(words)))
    np.testing.assert_array_equal(found, terms_of(" ".join(words)))


def test_a_term_keeps_the_hash_that_models_have_stored():
    assert terms_of("good film").tolist() == [6257494754065054083, 7603663863948043652, 18216501556976051216]


def test_bag_of_words_flags_the_commonest_words():
    estimator, cells = fitted("BoW")
    rows = [set((note or "").split()) for note in TABLE["note"].to_pylist()]
    flags = {terms_of(word)[0]: [word in row for row in rows] for word in set().union(*rows)}
    np.testing.assert_array_equal(estimator.compute(cells), [flags[term] for term in estimator.terms])
    assert sorted(estimator.compute(cells).sum(axis=1)) == sorted(map(sum, flags.values()))[-7:]


@pytest.mark.parametrize("name", ["NaiveBayes", "BM25"])
def test_class_scores_follow_their_formulas_on_the_rows_before(name):
    estimator, cells = fitted(name)
    has = np.array([np.isin(estimator.terms, cells[row : row + 1].hashes) for row in range(len(cells))])
    order = np.random.default_rng(0).permutation(len(cells)).astype(np.uint32)
    [outputs] = estimator.compute_ordered(cells, EstimatorTarget(CLASSES, 3), order[None])
    new = estimator.compute(cells)
    for before, row, found in [*((order[:n], order[n], outputs) for n in (0, 1, 40, 299)), (order, 5, new)]:
        counts = has[before].T @ np.eye(3)[CLASSES[before]]
        shares = (counts.sum(axis=0) + 1) / (counts.sum() + 3)
        known = has[row] & counts.any(axis=1)
        own, is_word = counts[known], estimator.terms[known] < FIRST_BIGRAM
        if name == "BM25":
            rarity = np.log(counts.sum() / own.sum(axis=1, keepdims=True))
            expected = leads((rarity * own * 2.5 / (own + 1.5 * (0.25 + 0.75 * 3 * shares))).sum(axis=0))
        else:
            logs = np.log(own / shares + 3)
            expected = np.append(leads(logs[is_word].sum(axis=0)), leads(logs.sum(axis=0)))
        np.testing.assert_allclose(found[:, row], expected, atol=1e-8)


@pytest.mark.slow
def test_lda_agrees_with_scikit_learn():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    estimator, cells = fitted("LDA")
    points, classes = cells.values[cells.present], CLASSES[cells.present]
    theirs = np.array(
        [leads(row) for row in LinearDiscriminantAnalysis().fit(points, classes).decision_function(points)]
    )
    # Ours is shrunk a little.
    np.testing.assert_allclose(estimator.compute(cells)[:, cells.present], theirs.T, rtol=0.1, atol=0.3)


def test_votes_are_those_of_the_nearest_rows_before():
    estimator, cells = fitted("KNN")
    order = np.random.default_rng(0).permutation(len(cells)).astype(np.uint32)
    [outputs] = estimator.compute_ordered(cells, EstimatorTarget(CLASSES, 3), order[None])
    order = order[cells.present[order]]
    for count in (3, 50, 250):
        distances = ((cells.values[order[:count]] - cells.values[order[count]]) ** 2).sum(axis=1)
        nearest = np.argsort(distances)[:7]
        weights = np.interp(distances[nearest], distances[nearest[[0, -1]]], [1, 0.1])
        expected = np.bincount(CLASSES[order[nearest]], weights, 3) / weights.sum()
        np.testing.assert_allclose(outputs[:, order[count]], expected, atol=1e-4)


def test_a_few_leaves_of_many_hold_the_nearest_neighbour():
    rng = np.random.default_rng(0)
    points, classes = rng.normal(size=(20_200, 6)).astype(np.float32), rng.integers(0, 2, 20_000, np.int32)
    cells = Vectors(points, np.ones(len(points), bool))
    estimator = ESTIMATORS["KNN"].fit(InputColumn("v", "embedding", 6), cells[:20_000], EstimatorTarget(classes, 2), 1)
    exact = [classes[((points[:20_000] - point) ** 2).sum(axis=1).argmin()] for point in points[20_000:]]
    assert len(estimator.points) == 256
    assert (estimator.compute(cells[20_000:])[0] == exact).mean() > 0.98


@pytest.mark.parametrize("name", SEE_THE_TARGET)
def test_changing_a_label_changes_only_the_features_of_later_rows(name):
    rng = np.random.default_rng(1)
    orders = np.array([rng.permutation(300) for _ in range(3)], np.uint32)
    random_labels = rng.integers(0, 3, 300, np.int32)

    def features(classes):
        estimator, cells = fitted(name, classes)
        return list(estimator.compute_ordered(cells, EstimatorTarget(classes, 3), orders))

    original, moved_others = features(random_labels), False
    for row in (0, 17, 150, 299):
        changed = random_labels.copy()
        changed[row] = (changed[row] + 1) % 3
        for order, before, after in zip(orders, original, features(changed), strict=True):
            until = order[: list(order).index(row) + 1]
            np.testing.assert_array_equal(before[:, until], after[:, until])
            moved_others |= not np.array_equal(before, after, equal_nan=True)
    assert moved_others


def test_with_random_labels_the_bins_that_trees_see_say_nothing_of_them():
    rng, rows = np.random.default_rng(0), 2000
    # Each row has words and a place of its own, which would give its label away at once.
    notes = [f"only{row} " + " ".join(map(str, rng.integers(0, 3000, 8))) for row in range(rows)]
    table = pa.table({"note": notes, "vector": rng.normal(size=(rows, 100)).tolist(), "y": rng.integers(0, 2, rows)})
    data = read_dataset(plan_training(table, Roles("y"), options()))
    assert len(data.features.permuted) == 5
    for bins in data.features.permuted.values():
        assert len({each.tobytes() for each in bins}) == 4
        assert all(abs(np.corrcoef(each, data.target)[0, 1]) < 4 / np.sqrt(rows) for each in bins)
