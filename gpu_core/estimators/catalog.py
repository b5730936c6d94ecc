"""The estimators by name, and those that a column gets."""

from typing import Any

from gpu_core.data.table import InputColumn
from gpu_core.estimators.discriminants import LDA
from gpu_core.estimators.interface import Estimator
from gpu_core.estimators.neighbours import KNN
from gpu_core.estimators.radial_basis import RBF
from gpu_core.estimators.text import BM25, BagOfWords, NaiveBayes
from gpu_core.options.calcers import read_embedding_calcers, read_text_calcers
from gpu_core.options.resolved import ResolvedOptions

_ALL: tuple[type[Estimator[Any]], ...] = (BagOfWords, NaiveBayes, BM25, LDA, RBF, KNN)
ESTIMATORS = {kind.name: kind for kind in _ALL}


def chosen_for(column: InputColumn, options: ResolvedOptions) -> list[tuple[type[Estimator[Any]], int]]:
    """Each with its size."""
    is_text = column.kind == "text"
    sizes = read_text_calcers(options.feature_calcers) if is_text else read_embedding_calcers(options.embedding_calcers)
    return [(ESTIMATORS[name], size) for name, size in sizes.items()]
