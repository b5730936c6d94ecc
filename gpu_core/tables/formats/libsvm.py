"""LibSVM: `label qid:7 1:0.5 4:2 # remark`. Features are named by their index, and one that a line lacks is 0."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.formats.grid import Grid, Piece, table_from_grid
from gpu_core.tables.formats.text import LONGEST_ROW, lines_of
from gpu_core.tables.sizes import batch_rows, check_columns, check_decompressed
from gpu_core.tables.table import InputFile, OpenTable

_NUMBER = r"[-+]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?|(?i:nan|inf|infinity))"
_LINE = rf"^{_NUMBER}(?:\s+qid:[^\s:]+)?(?:\s+\d{{1,9}}:{_NUMBER})*$"
_START = re.compile(rf"\s*{_NUMBER}(?:\s*$|\s+(qid|\d+):[^\s:]+(?:\s|$))")
_LARGEST_INDEX = 100_000  # One index can ask for any number of columns, so there is always a limit.
_PAIR = re.compile(rf"\s(qid:\S|\d+:{_NUMBER}(?:\s|$))")


@dataclass(frozen=True)
class _Lines:
    """A batch of parsed lines, with their features in sparse form."""

    labels: pa.Array
    queries: pa.Array
    # One entry for each `index:value`.
    rows: NDArray[np.int64]
    indexes: NDArray[np.int64]
    values: NDArray[np.float64]


def is_libsvm(lines: Sequence[str]) -> bool:
    starts = [start for line in lines if (start := line[:200].partition("#")[0]).strip()]
    return bool(starts) and _START.match(starts[0]) is not None and any(map(_PAIR.search, starts))


def open_libsvm(file: InputFile) -> OpenTable:
    wanted = [int(name) for name in file.expected if re.fullmatch(r"0|[1-9][0-9]{0,8}", name)]
    lowest, highest = min([1, *wanted]), max([0, *wanted])
    rows, has_queries, fractional = 0, False, set[int]()
    for lines in _parsed(file, batch_rows(0)):
        lowest, highest = int(lines.indexes.min(initial=lowest)), int(lines.indexes.max(initial=highest))
        rows += len(lines.labels)
        has_queries |= lines.queries.null_count < len(lines.queries)
        are_whole = (lines.values == np.trunc(lines.values)) & (np.abs(lines.values) < 2**53)
        fractional.update(np.unique(lines.indexes[~are_whole]).tolist())
        check_columns(highest - lowest + 2 + has_queries, file.limits)
        if not file.limits and highest > _LARGEST_INDEX:
            raise InvalidInput(Problem(f"Feature {highest:,} would make over {_LARGEST_INDEX:,} columns."))
        check_decompressed(rows * (highest - lowest + 2) * 8, file.limits)
    indexes = range(lowest, highest + 1)
    types = [pa.float64() if index in fractional else pa.int64() for index in indexes]
    leading = ["label", "qid"] if has_queries else ["label"]

    def pieces() -> Iterator[Piece]:
        for lines in _parsed(file, batch_rows(len(indexes))):
            dense = np.zeros((len(indexes), len(lines.labels)))
            dense[lines.indexes - lowest, lines.rows] = lines.values
            features = [
                pa.array(values, from_pandas=True).cast(kind) for values, kind in zip(dense, types, strict=True)
            ]
            yield Piece([lines.labels, lines.queries][: len(leading)] + features)

    texts = range(len(leading))
    names = leading + [str(index) for index in indexes]
    return table_from_grid(Grid("libsvm", names, [pa.string()] * len(leading) + types, pieces, texts, texts), file)


def _parsed(file: InputFile, count: int) -> Iterator[_Lines]:
    texts, numbers, size = [], [], 0
    for number, line in enumerate(lines_of(file.path), 1):
        if text := line.partition(b"#")[0].strip():
            texts.append(text)
            numbers.append(number)
            size += len(text)
        if len(texts) == count or size > LONGEST_ROW // 8:
            yield _parse(pa.array(texts, pa.string()), numbers)
            texts, numbers, size = [], [], 0
    if texts:
        yield _parse(pa.array(texts, pa.string()), numbers)


def _parse(texts: pa.Array, numbers: Sequence[int]) -> _Lines:
    if (faulty := pc.index(pc.match_substring_regex(texts, _LINE), False).as_py()) >= 0:
        text = texts[faulty].as_py()
        message = (
            f"Line {numbers[faulty]} is not LibSVM's `label qid:1 index:value ...`, or is cut short: {text[:100]!r}."
        )
        raise InvalidInput(Problem(message))
    words = pc.ascii_split_whitespace(texts)
    labels = pc.utf8_ltrim(pc.list_element(words, 0), "+")
    queries = pc.struct_field(pc.extract_regex(texts, r"^\S+\s+qid:(?P<qid>\S+)"), "qid")
    rest = pc.list_slice(words, 1)
    is_pair = pc.invert(pc.starts_with(rest.flatten(), "qid:"))
    pairs = pc.split_pattern(rest.flatten().filter(is_pair), ":")
    rows = pc.list_parent_indices(rest).filter(is_pair).to_numpy().astype(np.int64)
    indexes = pc.list_element(pairs, 0).cast(pa.int64()).to_numpy()
    places = np.sort(rows << 32 | indexes)
    if len(twice := places[1:][places[1:] == places[:-1]]):
        row, index = divmod(int(twice[0]), 1 << 32)
        raise InvalidInput(Problem(f"Line {numbers[row]} gives feature {index} twice."))
    return _Lines(labels, queries, rows, indexes, pc.list_element(pairs, 1).cast(pa.float64()).to_numpy())
