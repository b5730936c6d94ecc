"""The feature estimators of text: bag of words, naive Bayes and BM25.

All of them see only whether a row has a term, not how often, and ignore terms outside their dictionary. They count in
integers and use `exact_log`, so their bits are the same everywhere.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from gpu_core.arrays import Hashes
from gpu_core.exact import exact_log
from gpu_core.features.estimator import EstimatorTarget, FeatureEstimator, Outputs, class_width, margins
from gpu_core.features.terms import FIRST_BIGRAM, Terms
from gpu_core.jit import kernel, row_function
from gpu_core.tables.rows import InputColumn

_MOST_WORDS = 50_000
_MOST_BIGRAMS = 150_000
_MOST_COUNTS = 1 << 22  # With many classes, the dictionaries shrink to keep a model small.
# Naive Bayes's smoothing. A term gets this many extra rows for each class, shared among classes as all terms are.
_PRIOR_ROWS = 1.0
_SATURATION, _LENGTH_SHARE = 1.5, 0.75  # BM25's k1 and b


@dataclass(frozen=True, eq=False)
class BagOfWords(FeatureEstimator[Terms]):
    """A flag for each of the commonest terms."""

    name = "BoW"
    reads = "text"
    sees_target = False
    layout: ClassVar = {"terms": ("u8", "t")}

    terms: Hashes

    @classmethod
    def fit(cls, column: InputColumn, learn: Terms, target: EstimatorTarget, size: int) -> Self | None:
        terms = _commonest_terms(learn, size, target.least_rows, words=True, bigrams=True)
        return cls(column, terms) if len(terms) else None

    @property
    def width(self) -> int:
        return len(self.terms)

    def compute(self, values: Terms) -> Outputs:
        flags = np.zeros((self.width + 1, len(values)), np.bool_)  # The last takes the other terms.
        flags[values.positions_in(self.terms), np.arange(len(values)).repeat(np.diff(values.starts))] = True
        return flags[:-1]

    def is_consistent(self) -> bool:
        return bool((self.terms[:-1] < self.terms[1:]).all())


@dataclass(frozen=True, eq=False)
class _ClassCounts(FeatureEstimator[Terms]):
    """The base of estimators that score each class from the number of its learn rows that have each term."""

    reads = "text"
    layout: ClassVar = {"terms": ("u8", "t"), "counts": ("u4", "tk")}

    terms: Hashes
    counts: NDArray[np.uint32]

    @classmethod
    def fit(cls, column: InputColumn, learn: Terms, target: EstimatorTarget, size: int) -> Self | None:
        most = _MOST_COUNTS // target.class_count
        terms = _commonest_terms(learn, min(most, _MOST_WORDS), target.least_rows, words=True, bigrams=False)
        if not len(terms):
            return None
        if cls is NaiveBayes:
            bigrams = _commonest_terms(
                learn, min(most - len(terms), _MOST_BIGRAMS), target.least_rows, words=False, bigrams=True
            )
            terms = np.append(terms, bigrams)
        positions, classes = learn.positions_in(terms), target.classes.repeat(np.diff(learn.starts))
        slots = (positions * target.class_count + classes)[positions >= 0]
        counts = np.bincount(slots, minlength=len(terms) * target.class_count).astype(np.uint32)
        return cls(column, terms, counts.reshape(len(terms), target.class_count))

    @property
    def width(self) -> int:
        return class_width(self.counts.shape[1]) * (2 if isinstance(self, NaiveBayes) else 1)

    def compute(self, values: Terms) -> Outputs:
        rows, unlabelled = np.arange(len(values), dtype=np.uint32), np.empty(0, np.int32)
        return self._features(
            values.starts, values.positions_in(self.terms), rows, unlabelled, self.counts, self._totals
        )

    def compute_ordered(
        self, learn: Terms, target: EstimatorTarget, permutations: NDArray[np.uint32]
    ) -> Iterator[Outputs]:
        positions = learn.positions_in(self.terms)
        for order in permutations:
            counts, totals = np.zeros_like(self.counts), np.zeros_like(self._totals)
            yield self._features(learn.starts, positions, order, target.classes, counts, totals)

    def is_consistent(self) -> bool:
        return bool(len(self.terms) and self.counts.shape[1] > 1 and (self.terms[:-1] < self.terms[1:]).all())

    @cached_property
    def _totals(self) -> NDArray[np.int64]:
        return np.asarray(self.counts.sum(axis=0, dtype=np.int64))

    def _features(
        self,
        starts: NDArray[np.int64],
        positions: NDArray[np.int32],
        order: NDArray[np.uint32],
        classes: NDArray[np.int32],
        counts: NDArray[np.uint32],
        totals: NDArray[np.int64],
    ) -> Outputs:
        bayes, word_count = isinstance(self, NaiveBayes), int(self.terms.searchsorted(FIRST_BIGRAM))
        of_words, of_bigrams = _score_rows(bayes, starts, positions, word_count, order, classes, counts, totals)
        return np.concatenate([margins(of_words), margins(of_words + of_bigrams)]) if bayes else margins(of_words)


class NaiveBayes(_ClassCounts):
    """Each class's multinomial log-likelihood, of the words, and again of the words and bigrams."""

    name = "NaiveBayes"


class BM25(_ClassCounts):
    """The row's words as a query, against each class as one document."""

    name = "BM25"


def known_words(estimators: Iterable[FeatureEstimator[Any]]) -> Hashes | None:
    """The dictionary of the first naive Bayes or BM25 among these, or None. A bag of words has too few terms."""
    return next((each.terms for each in estimators if isinstance(each, _ClassCounts)), None)


def _commonest_terms(learn: Terms, most: int, least_rows: int, *, words: bool, bigrams: bool) -> Hashes:
    """The terms that most rows have, ascending. A word needs `least_rows` and a bigram two. Lower hashes win ties."""
    terms, rows = learn.frequencies
    wanted = np.flatnonzero(np.where(terms < FIRST_BIGRAM, words & (rows >= least_rows), bigrams & (rows > 1)))
    return terms[np.sort(wanted[np.argsort(-rows[wanted], kind="stable")[:most]])]


@row_function
def _add_bayes(counts: NDArray[np.uint32], shares: NDArray[np.float64], scores: NDArray[np.float64]) -> None:
    """Add one term's ln P(term | class) to each class's score, less what is the same for all classes."""
    for k in range(len(scores)):
        scores[k] += exact_log(counts[k] / shares[k] + _PRIOR_ROWS * len(scores))


@row_function
def _add_bm25(
    counts: NDArray[np.uint32], rarity: float, shares: NDArray[np.float64], scores: NDArray[np.float64]
) -> None:
    for k in range(len(scores)):
        damping = _SATURATION * (1 - _LENGTH_SHARE + _LENGTH_SHARE * shares[k] * len(scores))
        scores[k] += rarity * counts[k] * (_SATURATION + 1) / (counts[k] + damping)


@kernel
def _score_rows(
    bayes: bool,
    starts: NDArray[np.int64],
    positions: NDArray[np.int32],
    word_count: int,
    order: NDArray[np.uint32],
    classes: NDArray[np.int32],
    counts: NDArray[np.uint32],
    totals: NDArray[np.int64],
) -> NDArray[np.float64]:
    """The scores [2, rows, classes] of words and of bigrams. Given `classes`, a row is counted once it is scored.

    `counts` is [terms, classes], and `totals` its sum for each class. `positions` are those of the rows' terms in it.
    """
    class_count = len(totals)
    scores, shares = np.zeros((2, len(order), class_count)), np.empty(class_count)
    for row in order:
        total, own = totals.sum(), positions[starts[row] : starts[row + 1]]
        for k in range(class_count):
            shares[k] = (totals[k] + 1) / (total + class_count)
        for term in own:
            seen = np.int64(counts[term].sum()) if term >= 0 else 0
            if seen and bayes:
                _add_bayes(counts[term], shares, scores[int(term >= word_count), row])
            elif seen:
                _add_bm25(counts[term], exact_log(total / seen), shares, scores[0, row])
        if len(classes):
            for term in own:
                if term >= 0:
                    counts[term, classes[row]] += 1
                    totals[classes[row]] += 1
    return scores
