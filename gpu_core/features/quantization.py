"""Quantization: fitting the features and their borders to the learn rows, and turning rows into bins and codes.

Every column passes through here, so this is also where those that look like an id or a copy of the target are noticed.
"""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from gpu_core.features.borders import choose_borders
from gpu_core.features.categories import CategoryColumn, Levels
from gpu_core.features.crosses import Operand, crosses_of, standard_score
from gpu_core.features.dates import DATE_PARTS
from gpu_core.features.profiles import ColumnProfile, profile_categories, profile_numbers
from gpu_core.features.quantized import Codes, QuantizedFeatures, read_on_demand, write_bins
from gpu_core.features.raw_values import read_categories, read_numbers, read_seconds
from gpu_core.features.space import NAN_BORDER, CategoricalFeature, FeatureSpace, NumericFeature, choose_offset
from gpu_core.machine import usable_cores
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.peers import ALONE, Peers
from gpu_core.randomness import Purpose, random_words, stream_key
from gpu_core.tables.rows import ESTIMATED_KINDS, InputColumn, Rows

BORDER_SAMPLE_SIZE = 200_000  # Borders are chosen from at most this many rows.

# On shorter columns, threads would only take turns at the interpreter's lock.
_FEWEST_ROWS_FOR_THREADS = 10_000

# In fewer rows than this, an ordinary feature is often distinct in every row.
_FEWEST_ROWS_OF_AN_ID = 50
# Levels of one row are taken for ids if each is expected to recur at most this often.
_MOST_RECURRENCE = 0.2

# In fewer rows than this, an ordinary feature may match the target by luck.
_FEWEST_ROWS_OF_A_COPY = 30
# This many evenly spaced rows clear nearly every feature of being a copy, and spare it a pass over the rest.
_COPY_SAMPLE_ROWS = 500

_NO_TARGETS = np.empty((0, 0))

T = TypeVar("T")


def quantize_features(
    columns: Sequence[InputColumn],
    learn: Rows,
    eval: Rows | None,
    options: ResolvedOptions,
    targets: NDArray[np.float64] = _NO_TARGETS,
    *,
    keep_bins: bool = True,
    peers: Peers = ALONE,
) -> QuantizedFeatures:
    """Fit the features of `columns` to the learn rows, and quantize the learn and eval rows.

    Each thread reads one column or one crossed pair at a time, so the raw table is never in memory at once. Without
    `keep_bins` the binned table is not either: there is one thread, and the result reads columns again when asked.
    Shards that all make this call divide the columns among them, as `peers`.

    A column that copies one of the `targets` [T, rows] gets a warning. Text and embeddings are left to `estimation`.
    """
    ordered = sorted(
        (column for column in columns if column.kind not in ESTIMATED_KINDS), key=lambda column: column.name
    )
    numeric = [column for column in ordered if column.kind != "categorical"]
    categorical = [column for column in ordered if column.kind == "categorical"]
    first_bins = np.cumsum([0] + [len(_unfitted_features(column)) for column in numeric])
    source = [learn] if eval is None else [learn, eval]
    quantizer = _Quantizer(source, options, _TargetCopyCheck(targets[:, : len(learn)]), keep_bins)
    most_borders = max((options.of_column(column.name).border_count for column in numeric), default=0)
    bins = np.empty((first_bins[-1], sum(map(len, source)) if keep_bins else 0), np.min_scalar_type(most_borders))

    with ThreadPoolExecutor(host_threads(options, len(learn)) if keep_bins else 1) as pool:
        divided = partial(quantizer.map, pool, peers)
        encoded = divided(quantizer.encode, categorical)
        binned = [pair for pairs in divided(quantizer.bin, numeric, np.split(bins, first_bins[1:-1])) for pair in pairs]
        scores = quantizer.standard_scores
        pairs = list(combinations([scores[name] for name in crossable_columns(ordered, options) if name in scores], 2))
        crossed = [each for crosses in divided(quantizer.cross, pairs) for each in crosses]
    binned += [(feature, borders) for feature, borders, _ in crossed]
    space = FeatureSpace(tuple(feature for feature, _ in binned), tuple(feature for feature, _ in encoded))
    borders = tuple(borders for _, borders in binned)

    warnings = [
        f"Column {name!r} is different in every row, like an id. If it is one, add it to ignored_features."
        for name in sorted(quantizer.id_like)
    ]
    if len(ordered) == len(columns):
        warnings += constant_warnings(space, borders)
    constraints = options.monotone_constraints or {}
    features = QuantizedFeatures(
        space,
        borders,
        (*bins, *(own for _, _, own in crossed)),
        tuple(codes for _, codes in encoded),
        len(learn),
        dict(sorted(quantizer.profile.items())),  # Threads and shards finish their columns in any order.
        (*warnings, *quantizer.copies.warnings()),
        directions={n: constraints[each.column] for n, each in enumerate(space.numeric) if each.column in constraints},
        digest=b"".join(
            [quantizer.digests[each.name] for each in ordered] + [quantizer.digests[pair] for pair in pairs]
        ),
    )
    return features if keep_bins else read_on_demand(features, source)


def crossable_columns(columns: Sequence[InputColumn], options: ResolvedOptions) -> list[str]:
    """The columns that may be crossed: the numeric ones with no monotone constraint, which a cross could break."""
    constraints = options.monotone_constraints or {}
    return [column.name for column in columns if column.kind == "numeric" and column.name not in constraints]


def host_threads(options: ResolvedOptions, rows: int) -> int:
    """How many threads to use for NumPy's work on columns of so many rows."""
    if rows < _FEWEST_ROWS_FOR_THREADS:
        return 1
    return min(options.thread_count, usable_cores()) if options.thread_count > 0 else usable_cores()


def constant_warnings(space: FeatureSpace, borders: Sequence[NDArray[np.float32]]) -> list[str]:
    """A warning if no feature can be split on."""
    if any(map(len, borders)) or any(feature.cardinality > 1 for feature in space.categorical):
        return []
    return ["Every feature is constant in the learn rows, so the model predicts a constant."]


class _Quantizer:
    """Quantizes one column a call, from any thread, and collects the columns' profiles, digests and warnings."""

    def __init__(
        self, parts: list[Rows], options: ResolvedOptions, copies: "_TargetCopyCheck", keep_bins: bool
    ) -> None:
        self._parts, self._options, self._keep_bins = parts, options, keep_bins
        self._sample = _border_sample(len(parts[0]), options.random_seed)
        self.copies = copies
        self.digests: dict[str | tuple[Operand, Operand], bytes] = {}  # by column, or by crossed pair
        self.id_like: set[str] = set()
        self.profile: dict[str, ColumnProfile] = {}
        self.standard_scores: dict[str, Operand] = {}  # of the crossed columns that vary

    def map(self, pool: Executor, peers: Peers, method: Callable[..., T], *arguments: Sequence[Any]) -> list[T]:
        """Like `pool.map`, but the peers take the items in turn, and then share their results and all they noticed."""
        own = list(pool.map(method, *(each[peers.rank :: peers.size] for each in arguments)))
        noticed: list[Any] = [self.digests, self.id_like, self.profile, self.standard_scores, self.copies.found]
        by_peer = peers.all_gather((own, noticed))
        for _, theirs in by_peer:
            for ours, other in zip(noticed, theirs, strict=True):
                ours.update(other)
        return [by_peer[item % peers.size][0][item // peers.size] for item in range(len(arguments[0]))]

    def encode(self, column: InputColumn) -> tuple[CategoricalFeature, Codes]:
        """Fit a categorical column's feature, and return it with its rows' codes."""
        parts = [CategoryColumn.of(read_categories(rows, column.name)) for rows in self._parts]
        levels = Levels.of(parts[0])
        if len(levels) == len(self._parts[0]) >= _FEWEST_ROWS_OF_AN_ID:
            self.id_like.add(column.name)
        learn, *others = map(levels.encode, parts)
        counts = np.bincount(learn, minlength=len(levels))
        feature = CategoricalFeature(column.name, levels, _identifying_levels(counts, self._options))
        codes = feature.join_codes(learn, *others)
        self.profile[column.name] = profile_categories(feature, counts)
        self.digests[column.name] = hashlib.sha256(codes.data).digest()
        self.copies.check_codes(feature, codes)
        return feature, codes if self._keep_bins else codes[:0].copy()

    def bin(self, column: InputColumn, bins: Codes) -> list[tuple[NumericFeature, NDArray[np.float32]]]:
        """Fill a row of `bins` for each of the column's features, and return them with their borders."""
        read = read_seconds if column.kind == "datetime" else read_numbers
        parts = [read(rows, column.name) for rows in self._parts]
        self.profile[column.name] = profile_numbers(parts[0])
        if column.kind == "numeric" and _looks_like_id(parts[0]):
            self.id_like.add(column.name)
        if column.name in self._options.crossed_columns and (score := standard_score(column.name, parts[0])):
            self.standard_scores[column.name] = score

        if not self._keep_bins:
            bins = np.empty((len(bins), sum(map(len, parts))), bins.dtype)
        fitted, digest = [], hashlib.sha256()
        for unfitted, feature_bins in zip(_unfitted_features(column), bins, strict=True):
            x = unfitted.select(parts[0])
            feature, borders = self._fit(unfitted, x, self._options.of_column(column.name))
            write_bins(feature, x, borders, feature_bins[: len(x)])
            for numbers in parts[1:]:
                write_bins(feature, feature.select(numbers), borders, feature_bins[len(x) :])
            fitted.append((feature, borders))
            self.copies.check_bins(feature, borders, feature_bins)
            digest.update(borders.tobytes())
            digest.update(feature_bins.data)
        self.digests[column.name] = digest.digest()
        return fitted

    def cross(self, pair: tuple[Operand, Operand]) -> list[tuple[NumericFeature, NDArray[np.float32], Codes]]:
        """Fit the crosses of two columns, and return them with their borders and their rows' bins."""
        parts = [[read_numbers(rows, score.column) for score in pair] for rows in self._parts]
        first, second = (self._options.of_column(score.column) for score in pair)
        options = first if first == second else self._options
        # Crosses soon outnumber the columns, and a tree's time grows with their borders.
        options = options.model_copy(update={"border_count": -(-options.border_count // 4)})
        fitted, digest = [], hashlib.sha256()
        for cross in crosses_of(*pair):
            x = np.concatenate([cross.compute(*numbers) for numbers in parts])
            unfitted = NumericFeature(cross.first.column, cross=cross)
            feature, borders = self._fit(unfitted, x[: len(self._parts[0])], options)
            bins = np.empty(len(x), np.min_scalar_type(len(borders)))
            write_bins(feature, x, borders, bins)
            fitted.append((feature, borders, bins if self._keep_bins else bins[:0].copy()))
            digest.update(borders.tobytes())
            digest.update(bins.data)
        self.digests[pair] = digest.digest()
        return fitted

    def _fit(
        self, unfitted: NumericFeature, x: NDArray[np.float64], options: ResolvedOptions
    ) -> tuple[NumericFeature, NDArray[np.float32]]:
        """Choose a feature's offset, its side for missing values and its borders, from its learn values `x`."""
        missing = np.isnan(x)
        if missing.all():
            return unfitted, np.empty(0, np.float32)
        has_missing = bool(missing.any())
        sample = x[self._sample]
        if has_missing:
            sample = sample[~np.isnan(sample)]
        largest = has_missing and options.nan_mode == "Max"
        feature = replace(unfitted, offset=choose_offset(sample), missing_is_largest=largest)
        borders = choose_borders(
            feature.values(sample), options.border_count - has_missing, options.feature_border_type
        )
        if has_missing:
            borders = np.append(borders, np.float32(NAN_BORDER)) if largest else np.insert(borders, 0, -NAN_BORDER)
        return feature, borders


def _unfitted_features(column: InputColumn) -> list[NumericFeature]:
    if column.kind == "datetime":
        return [NumericFeature(column.name, part) for part in DATE_PARTS]
    return [NumericFeature(column.name)]


def _border_sample(row_count: int, seed: int) -> NDArray[np.int64]:
    """The rows that borders are chosen from: those whose positions have the smallest hashes."""
    if row_count <= BORDER_SAMPLE_SIZE:
        return np.arange(row_count)
    hashes = random_words(stream_key(seed, Purpose.BORDER_SAMPLE), row_count)
    return np.flatnonzero(hashes < np.partition(hashes, BORDER_SAMPLE_SIZE)[BORDER_SAMPLE_SIZE])


def _identifying_levels(counts: NDArray[np.int64], options: ResolvedOptions) -> NDArray[np.bool_] | None:
    """Mark the levels that only one learn row has, if there are many, and they are most rows or seldom recur.

    Good-Turing expects such a level to recur 2 N2 / N1 times in as many new rows, where Nk levels have k rows each.
    Where that is more often, as with products, they are worth keeping.
    """
    # One-hot splits name their levels, and FeatureFreq divides by the rows in its table.
    needs_all = len(counts) <= options.one_hot_max_size or any(ctr.type == "FeatureFreq" for ctr in options.all_ctrs())
    single: NDArray[np.bool_] = counts == 1
    seldom_recur = 2 * (counts == 2).sum() <= _MOST_RECURRENCE * single.sum()
    are_ids = single.sum() >= _FEWEST_ROWS_OF_AN_ID and (seldom_recur or 2 * single.sum() > counts.sum())
    return single if are_ids and not needs_all and not options.begun_by_0_1_0 else None


def _looks_like_id(numbers: NDArray[np.float64]) -> bool:
    """Whether these are whole numbers that never repeat. The first rows spare nearly every column a full sort."""
    if len(numbers) < _FEWEST_ROWS_OF_AN_ID:
        return False
    for part in (numbers[:4096], numbers):
        ordered = np.sort(part)
        if (ordered != np.floor(ordered)).any() or (ordered[1:] == ordered[:-1]).any():
            return False
    return True


class _TargetCopyCheck:
    """Finds the columns that leak the target by copying it. It is given each feature as that is quantized."""

    def __init__(self, targets: NDArray[np.float64]) -> None:
        """`targets` [T, learn rows] hold, for a classifier, the numbers of the classes."""
        count = targets.shape[1]
        self._targets = [
            target for target in targets if count >= _FEWEST_ROWS_OF_A_COPY and target.min() < target.max()
        ]
        self._sample_then_all = slice(0, count, max(count // _COPY_SAMPLE_ROWS, 1)), slice(count)
        self.found: set[str] = set()

    def check_bins(self, feature: NumericFeature, borders: NDArray[np.float32], bins: Codes) -> None:
        for target in self._targets:
            if self._maps_to_target(bins, target) or all(
                _has_same_bins(feature, borders, bins[rows], target[rows]) for rows in self._sample_then_all
            ):
                self.found.add(feature.column)

    def check_codes(self, feature: CategoricalFeature, codes: Codes) -> None:
        for target in self._targets:
            # An id also has one target for each of its values.
            if 2 * feature.cardinality <= len(target) and self._maps_to_target(codes, target):
                self.found.add(feature.column)

    def warnings(self) -> Iterator[str]:
        return map(copy_warning, sorted(self.found))

    def _maps_to_target(self, codes: Codes, target: NDArray[np.float64]) -> bool:
        return all(_is_one_to_one(codes[rows], target[rows]) for rows in self._sample_then_all)


def copy_warning(name: str) -> str:
    return (
        f"Column {name!r} copies the target in every learn row. If it is not known before the target is, "
        "add it to ignored_features."
    )


def _is_one_to_one(codes: NDArray[Any], target: NDArray[np.float64]) -> bool:
    """Whether codes and targets pair off one to one."""
    by_code = np.full(int(codes.max()) + 1, np.nan)
    by_code[codes] = target
    met = by_code[~np.isnan(by_code)]
    # In a small table each row may have a bin to itself, and then pairs off with anything.
    return 2 * len(met) <= len(target) and bool((by_code[codes] == target).all()) and len(np.unique(met)) == len(met)


def _has_same_bins(
    feature: NumericFeature, borders: NDArray[np.float32], bins: Codes, target: NDArray[np.float64]
) -> bool:
    """Whether the target, binned as the feature is, falls in the same bins. Few bins would prove little."""
    target_bins = np.empty(len(target), bins.dtype)
    write_bins(feature, target, borders, target_bins)
    return len(borders) >= 10 and np.array_equal(target_bins, bins)
