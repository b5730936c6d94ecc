"""Parses `feature_calcers` and `embedding_calcers`, which name feature estimators, as in `BoW:top_tokens_count=500`.

The parsers raise ValueError, with the reason.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class _SizeParameter(NamedTuple):
    """The one parameter that an estimator may have."""

    name: str
    default: int
    most: int


MOST_NEIGHBOURS = 100
TEXT_CALCERS = {"BoW": _SizeParameter("top_tokens_count", 256, 10_000), "NaiveBayes": None, "BM25": None}
EMBEDDING_CALCERS = {
    "LDA": None,
    "RBF": _SizeParameter("centroids", 512, 2048),
    "KNN": _SizeParameter("k", 10, MOST_NEIGHBOURS),
}


def read_text_calcers(texts: Sequence[str]) -> dict[str, int]:
    return _read(texts, TEXT_CALCERS)


def read_embedding_calcers(texts: Sequence[str]) -> dict[str, int]:
    return _read(texts, EMBEDDING_CALCERS)


def _read(texts: Sequence[str], known: Mapping[str, _SizeParameter | None]) -> dict[str, int]:
    """Each estimator's size, or 0 if it has none. The order in which they were given does not matter."""
    sizes = {}
    for text in texts:
        name, _, parameters = (part.strip() for part in text.partition(":"))
        if name not in known:
            raise ValueError(f"there is no estimator {name!r:.40}. Choose from {', '.join(known)}.")
        if name in sizes:
            raise ValueError(f"{name} is given twice.")
        sizes[name] = _size(name, parameters, known[name])
    return {name: sizes[name] for name in known if name in sizes}


def _size(name: str, parameters: str, size: _SizeParameter | None) -> int:
    if not parameters:
        return size.default if size else 0
    if size is None:
        raise ValueError(f"{name} has no parameters.")
    parameter, _, value = (part.strip() for part in parameters.partition("="))
    if parameter != size.name or not (value.isdecimal() and len(value) < 10 and 1 <= int(value) <= size.most):
        raise ValueError(f"{name} has one parameter, {size.name}, which is a whole number from 1 to {size.most:,}.")
    return int(value)
