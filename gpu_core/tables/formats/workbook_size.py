"""Refusing a workbook whose sheets would take too much memory, from their XML and before any is loaded.

A sheet is loaded as a full rectangle, in which each cell has its own copy of a shared string. So one cell in a far
corner, or one long text in many cells, can ask for more memory than there is.
"""

import re
from pathlib import Path
from zipfile import ZipFile

from gpu_core.tables.sizes import SizeLimits, check_decompressed

_CELL_BYTES = 32
_TEXT_COPIES = 4  # in the sheet, in Python, and in Arrow before and after trimming

_TAG = rb"<(?:[\w.-]++:)?"
_ROW = re.compile(_TAG + rb"""row(?=[\s/>])(?:[^<>]*?\sr\s*=\s*["'](\d{1,10}))?""")
_FILLED_CELL = re.compile(_TAG + rb"""c(?=[^<>]*?\sr\s*=\s*["']([A-Za-z]{1,7})(\d{1,10}))\s[^<>]*+(?<!/)>""")
_UNPLACED_CELL = re.compile(_TAG + rb"c(?=[\s/>])(?![^<>]*?\sr\s*=)")  # It follows the cell before it.
_SHARED_STRING = re.compile(_TAG + rb"si(?=[\s/>])")
_SHARED_CELL = re.compile(rb"""t\s*=\s*["']s["'][^<>]{0,1000}>\s*""" + _TAG + rb"v[^<>]{0,1000}>0*(\d{0,10})")
_MARKUP = re.compile(rb"<[^<>]*+>?")


def check_sheets(path: Path, limits: SizeLimits) -> int:
    """Refuse the workbook if any sheet is past the limit. Gives the most bytes that a sheet's shared strings take."""
    with ZipFile(path) as archive:
        tables = [name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")]
        lengths = [length for name in tables for length in _string_lengths(archive.read(name))]
        most_text = 0
        for xml in map(archive.read, set(archive.namelist()).difference(tables)):
            indexes = (int(cell[1] or 0) for cell in _SHARED_CELL.finditer(xml))
            text = sum(lengths[index] for index in indexes if index < len(lengths))
            check_decompressed(_rectangle(xml) * _CELL_BYTES + text * _TEXT_COPIES, limits)
            most_text = max(most_text, text)
    return most_text


def _string_lengths(xml: bytes) -> list[int]:
    return [len(_MARKUP.sub(b"", string)) for string in _SHARED_STRING.split(xml)[1:]]


def _rectangle(xml: bytes) -> int:
    """The cells from A1 to the furthest filled one. It is an upper bound if some cells do not say where they are."""
    height, columns = 0, set[bytes]()
    for cell in _FILLED_CELL.finditer(xml):
        columns.add(cell[1])
        height = max(height, int(cell[2]))
    width = max(map(_column_number, columns), default=0)
    if _UNPLACED_CELL.search(xml):
        _, *parts = _ROW.split(xml)
        numbers, rows = parts[::2], parts[1::2]
        height = max(height, max(map(int, filter(None, numbers)), default=0) + numbers.count(None))
        width += max((len(_UNPLACED_CELL.findall(row)) for row in rows), default=0)
    return height * width


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * int(26**power) for power, letter in enumerate(reversed(letters.upper())))
