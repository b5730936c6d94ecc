"""Reading a column of text as its terms: the words, and the bigrams of neighbouring words.

Text is normalised (NFKC) and case-folded. A word is a run of letters and digits. Any other visible character is a word
by itself, and so is each character of a script that is written without spaces, whose bigrams then stand in for words.
A term is known by a 64-bit hash, whose top bit is set for a bigram. Models store these, so they may never change.
"""

import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from gpu_core.arrays import Hashes
from gpu_core.jit import kernel
from gpu_core.randomness import random_bits

FIRST_BIGRAM = np.uint64(1 << 63)

# The classes of characters. One that is _ALONE is a word by itself.
_UNKNOWN, _SPACE, _INVISIBLE, _LETTER, _MARK, _ALONE = range(6)
# Thai and Lao, Myanmar, Khmer, kana, and the planes and blocks of Han.
_WITHOUT_SPACES = (
    (0x0E00, 0x0EFF), (0x1000, 0x109F), (0x1780, 0x17FF), (0x3005, 0x30FF), (0x31F0, 0x9FFF), (0xF900, 0xFAFF),
    (0x20000, 0x3FFFF),
)  # fmt: skip
_SEPARATORS = "'\N{RIGHT SINGLE QUOTATION MARK}\N{ZERO WIDTH SPACE}\N{TIBETAN MARK INTERSYLLABIC TSHEG}"
_TEXTS_AT_ONCE = 2048
# By code point. It is filled as characters are met, always with the same values, so threads need no lock.
_CHARACTER_CLASSES = np.zeros(0x110000, np.uint8)


@dataclass(frozen=True, eq=False)
class Terms:
    """A tokenized text column. Row r has the distinct terms `hashes[starts[r] : starts[r + 1]]`.

    They ascend, so a row's words come before its bigrams.
    """

    starts: NDArray[np.int64]
    hashes: Hashes

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Terms":
        """Tokenize a column. A missing text counts as an empty one."""
        counts, hashes = [np.zeros(1, np.int64)], [np.empty(0, np.uint64)]
        for start in range(0, len(column), _TEXTS_AT_ONCE):
            cells = column[start : start + _TEXTS_AT_ONCE]
            if pa.types.is_floating(cells.type):
                cells = pa.array(cells.to_numpy(), from_pandas=True)  # which makes NaN missing
            texts = [
                unicodedata.normalize("NFKC", text or "").casefold() for text in cells.cast("large_string").to_pylist()
            ]
            codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
            for code in np.unique(codes[_CHARACTER_CLASSES[codes] == _UNKNOWN]).tolist():
                _CHARACTER_CLASSES[code] = _class_of(code)
            own_counts, own_hashes = _find_terms(codes, np.cumsum([0, *map(len, texts)]), _CHARACTER_CLASSES)
            counts.append(own_counts)
            hashes.append(own_hashes)
        return cls(np.cumsum(np.concatenate(counts)), np.concatenate(hashes))

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, rows: slice) -> "Terms":
        run = range(len(self))[rows]
        starts = self.starts[run.start : run.stop + 1]
        return Terms(starts - starts[0], self.hashes[starts[0] : starts[-1]])

    @property
    def present(self) -> NDArray[np.bool_]:
        return np.diff(self.starts) > 0

    @cached_property
    def frequencies(self) -> tuple[Hashes, NDArray[np.int64]]:
        """The distinct terms, ascending, and how many rows have each."""
        return np.unique(self.hashes, return_counts=True)

    def positions_in(self, dictionary: Hashes) -> NDArray[np.int32]:
        """Each term's position in an ascending dictionary, or -1."""
        return _look_up(self.hashes, dictionary)

    def mostly_unknown(self, dictionary: Hashes) -> NDArray[np.bool_]:
        """The rows of which over half the words are not in the dictionary."""
        votes = np.where(self.positions_in(dictionary) < 0, 1, -1) * (self.hashes < FIRST_BIGRAM)
        return np.asarray(np.diff(np.append(0, np.cumsum(votes))[self.starts]) > 0)


def _class_of(code: int) -> int:
    category = unicodedata.category(chr(code))
    if category[0] == "Z" or category == "Cc" or chr(code) in _SEPARATORS:
        return _SPACE
    if category == "Cf" or 0xFE00 <= code <= 0xFE0F:  # joiners, soft hyphens and variation selectors
        return _INVISIBLE
    if category[0] == "M":
        return _MARK
    in_words = category[0] in "LN" and not any(first <= code <= last for first, last in _WITHOUT_SPACES)
    return _LETTER if in_words else _ALONE


@kernel
def _find_terms(
    codes: NDArray[np.uint32], bounds: NDArray[np.int64], classes: NDArray[np.uint8]
) -> tuple[NDArray[np.int64], Hashes]:
    """The number of distinct terms in each text `codes[bounds[t] : bounds[t + 1]]`, and all those terms."""
    counts, hashes = np.empty(len(bounds) - 1, np.int64), np.empty(2 * len(codes), np.uint64)
    kept = 0
    for text in range(len(counts)):
        end, last = kept, _SPACE
        for code in codes[bounds[text] : bounds[text + 1]]:
            kind = classes[code]
            if kind == _SPACE:
                last = _SPACE
            elif kind != _INVISIBLE:
                if last == _SPACE or kind == _ALONE or (kind == _LETTER and last == _ALONE):
                    last = _ALONE if kind == _ALONE else _LETTER
                    hashes[end] = 0
                    end += 1
                hashes[end - 1] = random_bits(hashes[end - 1], code) >> np.uint64(1)
        first = kept
        for word in range(first, end - 1):
            hashes[end] = random_bits(hashes[word], hashes[word + 1]) | FIRST_BIGRAM
            end += 1
        hashes[first:end].sort()
        for term in range(first, end):
            if kept == first or hashes[term] != hashes[kept - 1]:
                hashes[kept] = hashes[term]
                kept += 1
        counts[text] = kept - first
    return counts, hashes[:kept].copy()


@kernel
def _look_up(hashes: Hashes, dictionary: Hashes) -> NDArray[np.int32]:
    """Each hash's position in `dictionary`, or -1, by a binary search that never branches on a comparison."""
    positions = np.full(len(hashes), -1, np.int32)
    for term in range(len(hashes) if len(dictionary) else 0):
        low, size = 0, len(dictionary)
        while size > 1:
            half = size // 2
            low += half * (dictionary[low + half] <= hashes[term])
            size -= half
        if dictionary[low] == hashes[term]:
            positions[term] = low
    return positions
