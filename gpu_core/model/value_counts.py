"""Counting rows into bins that follow from a model alone, so that any two sets of rows can be compared.

The service stores these counts. A change to the bins or to their order needs a migration.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa

from gpu_core.arrays import Floats
from gpu_core.features.categories import CategoryColumn, Levels
from gpu_core.features.estimator import EstimatedFeature
from gpu_core.features.profiles import ColumnProfile
from gpu_core.features.space import NumericFeature
from gpu_core.features.terms import Terms
from gpu_core.model.ensemble import Ensemble
from gpu_core.model.links import PROBABILITY_LINKS
from gpu_core.model.scorer import Inputs
from gpu_core.model.trees import FloatSplit, used_splits
from gpu_core.objectives.labels import label_text
from gpu_core.tables.rows import Mask

MISSING, NOVEL, FIRST_KNOWN = range(3)  # A column's bins. A novel value is unseen in training, or out of its range.

_MOST_BORDERS = 63
_FEWEST_BORDERS = 7
_MOST_CATEGORY_BINS = 1024
_SCORE_EDGES = np.sinh(np.linspace(-6, 6, 255))  # in spreads from the bias: fine near it, and far-reaching
_LARGEST_OUTPUT = 1e100  # Sums of squares stay finite.


class Counts(NamedTuple):
    """The parts of a vector of counts. Vectors of one model add up."""

    rows: int
    sums: Floats  # of each probability or predicted value
    squares: Floats
    scores: Floats  # the rows in each bin of the score
    columns: dict[str, Floats]  # the rows in each bin of each feature


class Bins(Protocol):
    """The bins of one column, or of the score."""

    size: int  # not counting the missing and the novel bin
    is_ordered: bool

    def label(self, first: int, last: int) -> str:
        """Name the values of a run of the bins."""


class ValueCounter:
    """Counts a model's inputs and scores."""

    def __init__(self, model: Ensemble) -> None:
        self._model = model
        borders = _borders(model)
        self.columns: dict[str, _NumberBins | _CategoryBins | _PresenceBin] = {}
        for column in model.columns:
            name = column.name
            known = [stage.scorer.levels[name] for stage in model.stages if name in stage.scorer.levels]
            if column.kind == "numeric":
                self.columns[name] = _NumberBins(name, borders[name], model.profile.get(name))
            else:
                self.columns[name] = _CategoryBins(name, known) if known else _PresenceBin(name)
        self.scores = _ClassBins(model) if model.classes and model.dimensions > 1 else _ScoreBins(model)
        sizes = [1, model.dimensions, model.dimensions, self.scores.size]
        sizes += [FIRST_KNOWN + bins.size for bins in self.columns.values()]
        self._starts = list(accumulate(sizes, initial=0))

    def count(self, inputs: Inputs, raw: Floats) -> Floats:
        """The counts of these rows, which have these raw scores, as one vector."""
        outputs = np.nan_to_num(scaled_scores(self._model, raw)).clip(-_LARGEST_OUTPUT, _LARGEST_OUTPUT)
        moments = [inputs.row_count], outputs.sum(axis=0), np.square(outputs).sum(axis=0)
        columns = (bins.count(inputs) for bins in self.columns.values())
        return np.concatenate([*moments, self.scores.count(raw), *columns], dtype=np.float64)

    def parts(self, vector: Floats) -> Counts:
        rows, sums, squares, scores, *columns = (vector[start:end] for start, end in pairwise(self._starts))
        return Counts(int(rows[0]), sums, squares, scores, dict(zip(self.columns, columns, strict=True)))


class _NumberBins:
    """Some of the borders that the trees split a column at, between the least and the greatest training value."""

    is_ordered = has_novel = True

    def __init__(self, name: str, borders: Sequence[tuple[float, float]], profile: ColumnProfile | None) -> None:
        """Each of the `borders` comes with its feature's offset."""
        offset = borders[0][1] if borders else 0.0
        self._feature = feature = NumericFeature(name, offset=offset)
        inner = np.unique([border + (own - offset) for border, own in borders])
        bounds = profile.bounds if profile and profile.bounds else (-np.inf, np.inf)
        low, high = feature.values(np.array(bounds)).tolist()
        if len(inner) < _FEWEST_BORDERS and profile:
            inner = np.union1d(inner, np.linspace(low, high, _FEWEST_BORDERS + 2)[1:-1])
        inner = np.unique(inner[(inner >= low) & (inner < high)].astype(np.float32))
        inner = inner[:: len(inner) // (_MOST_BORDERS + 1) + 1]
        self._borders = np.array([np.nextafter(np.float32(low), np.float32(-np.inf)), *inner, high], np.float32)
        self._edges = [bounds[0], *(offset + border for border in inner.tolist()), bounds[1]]
        self._had_values = profile is None or profile.bounds is not None
        self.size = len(inner) + 1

    def count(self, inputs: Inputs) -> Floats:
        numbers, bins = inputs.numbers[self._feature.column], np.empty(inputs.row_count, np.uint8)
        self._feature.write_bins(numbers, self._borders, bins)
        counts = np.bincount(bins, minlength=self.size + 2)
        missing = np.count_nonzero(np.isnan(numbers)) if counts[0] else 0
        known = counts[1:-1] * self._had_values
        return np.array([missing, len(numbers) - missing - known.sum(), *known], np.float64)

    def label(self, first: int, last: int) -> str:
        return _interval(self._edges[first], self._edges[last + 1])


class _CategoryBins:
    """A bin for each level, or with very many for each run of them."""

    is_ordered, has_novel = False, True

    def __init__(self, name: str, known: Sequence[Levels]) -> None:
        self._name = name
        self._levels = Levels(pa.concat_arrays([levels.texts for levels in known]).unique().sort())
        self._width = -(-len(self._levels) // _MOST_CATEGORY_BINS)
        self.size = -(-len(self._levels) // self._width)

    def count(self, inputs: Inputs) -> Floats:
        texts, counts = _distinct(inputs, self._name)
        codes = self._levels.encode(CategoryColumn(texts, np.arange(len(texts), dtype=np.int32)))
        bins = np.where(codes == len(self._levels), NOVEL, FIRST_KNOWN + codes // self._width)
        bins[_is_blank(texts)] = MISSING
        return np.asarray(np.bincount(bins, counts, FIRST_KNOWN + self.size), np.float64)

    def label(self, first: int, last: int) -> str:
        texts = self._levels.texts[first * self._width : (last + 1) * self._width]
        return str(texts[0].as_py()) if len(texts) == 1 else f"{texts[0].as_py()} … {texts[-1].as_py()}"


class _PresenceBin:
    """One bin for any value: of a date, a text, an embedding, or a category that no tree reads."""

    size, is_ordered, has_novel = 1, False, False

    def __init__(self, name: str) -> None:
        self._name = name

    def count(self, inputs: Inputs) -> Floats:
        if self._name in inputs.categories:
            texts, counts = _distinct(inputs, self._name)
            missing = counts[_is_blank(texts)].sum()
        elif isinstance(values := inputs.estimator_inputs.get(self._name), Terms):
            missing = np.count_nonzero(~values.present)
        else:
            missing = np.count_nonzero(np.isnan(inputs.numbers[self._name] if values is None else values.norms()))
        return np.array([missing, 0, inputs.row_count - missing], np.float64)

    def label(self, first: int, last: int) -> str:
        return "any value"


class _ScoreBins:
    """Bins of the first raw score, around where the trees start from. They are named on the prediction's scale."""

    size, is_ordered = len(_SCORE_EDGES) + 1, True

    def __init__(self, model: Ensemble) -> None:
        self._model = model
        trees = [tree for stage in model.stages for tree in stage.trees if tree.leaf_weights.any()]
        spread = sum(np.average(np.abs(tree.leaf_values[:, 0]), weights=tree.leaf_weights) for tree in trees)
        self._edges = sum(stage.bias[0] for stage in model.stages) + (spread / 4 or 1.0) * _SCORE_EDGES

    def count(self, raw: Floats) -> Floats:
        first = raw if raw.ndim == 1 else raw[:, 0]
        return np.bincount(np.searchsorted(self._edges, first), minlength=self.size).astype(np.float64)

    def label(self, first: int, last: int) -> str:
        raw = np.repeat(self._edges[np.clip([first - 1, last], 0, self.size - 2), None], self._model.dimensions, axis=1)
        low, high = scaled_scores(self._model, raw if self._model.dimensions > 1 else raw[:, 0])[:, 0]
        return _interval(low if first else -np.inf, high if last < self.size - 1 else np.inf, digits=3)


class _ClassBins:
    """A bin for each predicted class."""

    is_ordered = False

    def __init__(self, model: Ensemble) -> None:
        self._classes = model.classes or ()
        self.size = len(self._classes)

    def count(self, raw: Floats) -> Floats:
        return np.bincount(raw.argmax(axis=1), minlength=self.size).astype(np.float64)

    def label(self, first: int, last: int) -> str:
        return label_text(self._classes[first])


def _borders(model: Ensemble) -> dict[str, list[tuple[float, float]]]:
    """By numeric column, each border that a tree splits it at, with its feature's offset."""
    borders = defaultdict[str, list[tuple[float, float]]](list)
    for stage in model.stages:
        for split in used_splits(stage.trees):
            if isinstance(split, FloatSplit):
                feature = stage.space.numeric[split.feature]
                if not (feature.cross or feature.part or isinstance(feature, EstimatedFeature)):
                    borders[feature.column].append((split.border, feature.offset))
    return borders


def scaled_scores(model: Ensemble, raw: Floats) -> Floats:
    """For each raw score, the probability or the predicted value that it stands for: [rows, dimensions]."""
    link = PROBABILITY_LINKS.get(model.output)
    values = link(raw) if link else model.outputs(raw)[0]
    return values[:, None] if values.ndim == 1 else values[:, -model.dimensions :]


def _distinct(inputs: Inputs, name: str) -> tuple[pa.LargeStringArray, Floats]:
    """A categorical column's texts, and the rows of each."""
    column = inputs.categories[name]
    if isinstance(column, list):
        counts = Counter(column)
        return pa.array(counts, pa.large_string()), np.array(list(counts.values()), np.float64)
    return column.texts, np.bincount(column.positions, minlength=len(column.texts)).astype(np.float64)


def _is_blank(texts: pa.LargeStringArray) -> Mask:
    return np.asarray(np.diff(Levels(texts).buffers[0]) == 0)


def _interval(low: float, high: float, digits: int = 6) -> str:
    """Name the numbers between two, with more digits if fewer would not tell the ends apart."""
    digits = next((each for each in range(digits, 17) if f"{low:.{each}g}" != f"{high:.{each}g}"), digits)
    start, end = (f"{float(f'{number:.{digits}g}'):.15g}" for number in (low, high))
    if np.isinf(low):
        return "any value" if np.isinf(high) else f"up to {end}"
    return f"over {start}" if np.isinf(high) else start if low == high else f"{start} to {end}"
