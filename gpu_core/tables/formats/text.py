"""Decodes a file into lines of UTF-8, which is what the readers of text formats take."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.table import InputFile

SUPPORTED_FORMATS = "Send CSV, TSV, Parquet, Arrow, JSON Lines, xlsx or LibSVM, as it is or in gzip, zstd or zip."
LONGEST_ROW = 1 << 26

_SAMPLE_BYTES = 1 << 16
_SAMPLE_LINES = 200
_FEWEST_LINES = 20
_CHUNK_BYTES = 1 << 20
# A lone sign says nothing of the language, and the detector would take the £ of £5 for a Polish Ł.
_LONE_SIGNS = re.compile(rb"(?<![A-Za-z\x80-\xff])([\xa0-\xbf](?=[\0-?])|\xb5(?=[a-z]\b))")
_MARKED = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_WINDOWS_SUPERSETS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950"}  # What the web means by these names.
# Hive separates cells with \x01, so that one is no sign of a binary file.
_CONTROL = re.compile(rb"[\x02-\x08\x0e-\x19]")


def as_utf8(file: InputFile) -> InputFile:
    """The file itself if it is UTF-8, else a copy that is. Its options name the original's encoding."""
    encoding = file.options.encoding or _find_encoding(file)
    file = replace(file, options=file.options.model_copy(update={"encoding": encoding}))
    if encoding in ("utf-8", "utf-8-sig"):
        return file
    path, decoder, line = file.new_path(), codecs.getincrementaldecoder(encoding)(), 1
    with file.path.open("rb") as source, path.open("wb") as copy:
        try:
            while chunk := source.read(_CHUNK_BYTES):
                copy.write(decoded := decoder.decode(chunk).encode())
                line += count_lines(decoded)
            copy.write(decoder.decode(b"", final=True).encode())
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):
                line += error.object[: error.start].count(b"\n")
            raise _not_text(line, encoding) from error
    return replace(file, path=path)


def _find_encoding(file: InputFile) -> str:
    """Detect the encoding from the first stretch that is not plain ASCII, however late it comes."""
    for mark, encoding in _MARKED.items():  # The detector leaves a byte-order mark to its caller.
        if file.start().startswith(mark):
            return encoding
    with file.path.open("rb") as source:
        while (sample := source.read(_SAMPLE_BYTES)) and sample.isascii():
            pass
        sample += source.read(_SAMPLE_BYTES)
        is_last = not source.peek(1)
    from chardetng_py import EncodingDetector

    detector = EncodingDetector()
    detector.feed(_LONE_SIGNS.sub(b"\x80", sample), last=is_last)
    name = detector.guess(tld=None, allow_utf8=True)
    return codecs.lookup(_WINDOWS_SUPERSETS.get(name, name)).name


def text_start(path: Path) -> int:
    """The offset of the text: past the byte-order mark, if there is one."""
    with path.open("rb") as file:
        return 3 if file.read(3) == codecs.BOM_UTF8 else 0


def lines_of(path: Path) -> Iterator[bytes]:
    """Each line with its ending, whichever that is."""
    # Only a text file splits at a lone carriage return, and Latin-1 leaves its bytes as they are.
    with path.open(encoding="latin-1", newline="") as file:
        file.seek(text_start(path))
        for number, text in enumerate(iter(lambda: file.readline(LONGEST_ROW), ""), 1):
            if len(text) == LONGEST_ROW:
                raise InvalidInput(
                    Problem(f"Line {number} is longer than {LONGEST_ROW >> 20} MiB. {SUPPORTED_FORMATS}")
                )
            line = text.encode("latin-1")
            check_text(line, number)
            yield line


def first_lines(path: Path, skipped: int) -> list[str]:
    """Enough lines to tell the format and find the header, even after `skipped` lines."""
    source = lines_of(path)
    lines, size, filled = list(islice(source, skipped)), 0, 0
    for line in islice(source, 100 * _SAMPLE_LINES):
        lines.append(line)
        size, filled = size + len(line), filled + bool(line.strip())
        if filled >= (_SAMPLE_LINES if size < 4 * _SAMPLE_BYTES else _FEWEST_LINES if size < LONGEST_ROW else 2):
            break
    start = b"".join(line[:4096] for line in lines[:_FEWEST_LINES])
    if len(_CONTROL.findall(start)) > len(start) / 20:
        raise InvalidInput(Problem(f"The file is binary. {SUPPORTED_FORMATS}"))
    return [line.decode() for line in lines]


def count_lines(text: bytes) -> int:
    """The number of line endings."""
    feeds = text.count(b"\n")
    return feeds + text.count(b"\r") - text.count(b"\r\n") if b"\r" in text else feeds


def check_text(text: bytes, first_line: int) -> None:
    """Refuse bytes that hold a zero or are not UTF-8, naming the line."""
    if (position := text.find(b"\0")) >= 0:
        message = (
            f"The file is binary or damaged: line {first_line + count_lines(text[:position])} holds a zero byte. "
            f"If it is UTF-16 with no byte order mark, set `encoding` to utf-16-le. {SUPPORTED_FORMATS}"
        )
        raise InvalidInput(Problem(message))
    if not text.isascii():
        try:
            text.decode()
        except UnicodeDecodeError as error:
            raise _not_text(first_line + count_lines(text[: error.start]), "utf-8") from error


def _not_text(line: int, encoding: str) -> InvalidInput:
    message = (
        f"Line {line} is not text in {encoding}. The file is binary, cut short or in another encoding, "
        "which `encoding` can name."
    )
    return InvalidInput(Problem(message, "encoding"))
