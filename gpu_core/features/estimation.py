"""Fitting the feature estimators of a training run, and adding their binned features to the quantized rows."""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple, Protocol
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from gpu_core.features.borders import choose_borders
from gpu_core.features.embedding_estimators import LDA, RBF
from gpu_core.features.estimator import (
    EstimatedFeature,
    EstimatorInput,
    EstimatorTarget,
    FeatureEstimator,
    Outputs,
    read_estimator_input,
)
from gpu_core.features.neighbours import KNN
from gpu_core.features.profiles import ColumnProfile, profile_numbers
from gpu_core.features.quantization import BORDER_SAMPLE_SIZE, constant_warnings
from gpu_core.features.quantized import QuantizedFeatures, read_on_demand
from gpu_core.features.space import BORDERS_PER_BYTE, NAN_BORDER, NumericFeature
from gpu_core.features.text_estimators import BM25, BagOfWords, NaiveBayes, known_words
from gpu_core.features.vectors import Vectors
from gpu_core.options.calcers import read_embedding_calcers, read_text_calcers
from gpu_core.options.resolved import ResolvedOptions
from gpu_core.tables.rows import InputColumn, Rows

_KINDS: tuple[type[FeatureEstimator[Any]], ...] = (BagOfWords, NaiveBayes, BM25, LDA, RBF, KNN)
ESTIMATORS = {kind.name: kind for kind in _KINDS}

_FIT_VERSION = 1  # It is part of every key in a `FitStore`.

_FLAG_BORDERS = np.array([0.5], np.float32)
# A vector has two features for each class, and finer bins would only tell apart the noise of its neighbours.
_MOST_BORDERS = {"text": BORDERS_PER_BYTE, "embedding": 63}
_BLAS_LOCK = Lock()


class FitStore(Protocol):
    """Keeps fitted embedding estimators as files, for a run that is resumed.

    Fitting to embeddings uses LAPACK, whose last bits differ between machines, so fitting again might give other bins.
    A file's key is a digest of all that its fit was made from.
    """

    def reading(self, key: str) -> AbstractContextManager[Path]:
        """The path of a key's file. If there is none, raise FileNotFoundError or give a path with nothing at it."""

    def write(self, key: str, fill: Callable[[Path], None]) -> None:
        """Store the file that `fill` writes. It may be read only once `fill` has returned."""


class _BinnedEstimator(NamedTuple):
    """A fitted estimator with the borders and bins of its outputs: what one file of a `FitStore` holds."""

    estimator: FeatureEstimator[Any]
    borders: list[NDArray[np.float32]]  # for each output
    bins: NDArray[np.uint8]  # [outputs, permutations, learn and eval rows]; one permutation unless it sees the target

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {f"borders{output}": borders for output, borders in enumerate(self.borders)}
        arrays |= self.estimator.arrays()
        with path.open("wb") as file:
            np.savez(file, bins=self.bins, **arrays)

    @classmethod
    def load(
        cls, store: FitStore, key: str, kind: type[FeatureEstimator[Any]], column: InputColumn
    ) -> "_BinnedEstimator | None":
        """Read a stored fit, or None if it is absent or damaged. If a new fit differs, the snapshot's digest tells."""
        try:
            with store.reading(key) as path, path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                estimator = kind.from_arrays(column, {name: stored[name] for name in kind.layout})
                return cls(estimator, [stored[f"borders{output}"] for output in range(estimator.width)], stored["bins"])
        except (FileNotFoundError, BadZipFile, KeyError, ValueError, EOFError, zlib.error):
            return None


@dataclass(frozen=True)
class EstimatorFitter:
    """Fits the estimators of text and embedding columns to the rows of one training run."""

    source: Sequence[Rows]  # the learn rows, and the eval rows if there are any
    options: ResolvedOptions
    target: EstimatorTarget
    permutations: NDArray[np.uint32]
    store: FitStore | None

    def extend(self, features: QuantizedFeatures, columns: Sequence[InputColumn]) -> QuantizedFeatures:
        """Return `features` with the estimated features of these columns added, one column at a time.

        If `features` are read on demand, so are the new ones that do not see the target.
        """
        numeric, borders = list(features.space.numeric), list(features.borders)
        bins, permuted = [] if features.source else list(features.bins), {}
        profile, digest = dict(features.profile), hashlib.sha256(features.digest)
        for column in columns:
            parts = [read_estimator_input(rows, column) for rows in self.source]
            fitted = list(self._fits(column, parts))
            profile[column.name] = _profile(parts[0], [fit.estimator for fit in fitted], self.target.least_rows)
            for estimator, own_borders, own_bins in fitted:
                digest.update(_digest([*estimator.arrays().values(), *own_borders, own_bins]).encode())
                for output in range(estimator.width):
                    if estimator.sees_target:
                        permuted[len(numeric)] = own_bins[output]
                    if not features.source:
                        bins.append(own_bins[output, -1])
                    numeric.append(EstimatedFeature(column.name, estimator=estimator, output=output))
                borders += own_borders
        space = replace(features.space, numeric=tuple(numeric))
        extended = replace(
            features,
            space=space,
            borders=tuple(borders),
            bins=tuple(bins),
            permuted=permuted,
            profile=profile,
            digest=digest.digest(),
            warnings=(*features.warnings, *constant_warnings(space, borders)),
        )
        return read_on_demand(extended, features.source) if features.source else extended

    def _fits(self, column: InputColumn, parts: Sequence[EstimatorInput]) -> Iterator[_BinnedEstimator]:
        """The column's estimators, from the store if it has them. `parts` are the column's learn and eval rows."""
        if not parts[0].present.any():
            return
        vectors = [array for part in parts if isinstance(part, Vectors) for array in (part.values, part.present)]
        store, options = self.store if vectors else None, self.options
        facts = [_FIT_VERSION, self.target.class_count, options.border_count, options.feature_border_type]
        origin = _digest([*vectors, self.target.classes, self.permutations, np.array(repr(facts))]) if store else ""
        for kind, size in _chosen_estimators(column, options):
            key = f"{origin}-{kind.name}-{size}"
            fit = _BinnedEstimator.load(store, key, kind, column) if store else None
            if fit is None:
                with _one_blas_thread() if vectors else nullcontext():
                    if (estimator := kind.fit(column, parts[0], self.target, size)) is None:
                        continue
                    fit = self._binned(estimator, parts)
                if store:
                    store.write(key, fit.save)
            yield fit

    def _binned(self, estimator: FeatureEstimator[Any], parts: Sequence[EstimatorInput]) -> _BinnedEstimator:
        """Bin an estimator's outputs. Borders come from the first permutation, and eval rows are alike in all."""
        held_out = [estimator.compute(part) for part in parts[1:]]
        permutations = self.permutations if estimator.sees_target else self.permutations[:1]
        bins = np.empty((estimator.width, len(permutations), sum(map(len, parts))), np.uint8)
        borders: list[NDArray[np.float32]] = []
        for permutation, outputs in enumerate(estimator.compute_ordered(parts[0], self.target, permutations)):
            borders = borders or [self._borders(x, _MOST_BORDERS[estimator.reads]) for x in outputs]
            for output, own in enumerate(borders):
                x = np.concatenate([each[output] for each in (outputs, *held_out)], dtype=np.float64)
                NumericFeature(estimator.column.name).write_bins(x, own, bins[output, permutation])
        return _BinnedEstimator(estimator, borders, bins)

    def _borders(self, x: Outputs, most: int) -> NDArray[np.float32]:
        if x.dtype == np.bool_:
            return _FLAG_BORDERS[: int(not x.all())]
        missing = np.isnan(x)
        count = min(self.options.border_count, most) - int(missing.any())
        sample = x[~missing][-BORDER_SAMPLE_SIZE:].astype(np.float32)  # The last rows have the longest histories.
        borders = choose_borders(sample, count, self.options.feature_border_type)
        return np.insert(borders, 0, -NAN_BORDER) if missing.any() else borders


def _chosen_estimators(column: InputColumn, options: ResolvedOptions) -> list[tuple[type[FeatureEstimator[Any]], int]]:
    """The kinds of estimator that the options choose for a column, each with its `size` parameter."""
    is_text = column.kind == "text"
    sizes = read_text_calcers(options.feature_calcers) if is_text else read_embedding_calcers(options.embedding_calcers)
    return [(ESTIMATORS[name], size) for name, size in sizes.items()]


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread. It would take every core, and its bits may depend on their number.

    It ignores `thread_count`. The limit is the whole process's, so trainings take turns, or one would restore the
    other's.
    """
    with _BLAS_LOCK, threadpool_limits(1, "blas"):
        yield


def _profile(learn: EstimatorInput, estimators: Sequence[FeatureEstimator[Any]], least_rows: int) -> ColumnProfile:
    """The profile of an embedding's norms, or of a text, which is novel if the other rows lack most of its words."""
    if isinstance(learn, Vectors):
        return profile_numbers(learn.norms())
    (terms, rows), known = learn.frequencies, known_words(estimators)
    novel = 0 if known is None else int(learn.mostly_unknown(np.intersect1d(known, terms[rows > least_rows])).sum())
    return ColumnProfile(len(learn), int((~learn.present).sum()), novel)


def _digest(arrays: Iterable[NDArray[Any]]) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    return digest.hexdigest()
