"""A sheet of an xlsx workbook. Its numbers and dates are read as stored, whatever their display format."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.formats.cells import CellTypes, as_text
from gpu_core.tables.formats.compression import member_chunks, open_zip
from gpu_core.tables.formats.grid import Grid, Piece, table_from_grid
from gpu_core.tables.formats.header import check_header, find_header
from gpu_core.tables.sizes import SizeLimits, check_columns, check_decompressed, weighted_batch_rows
from gpu_core.tables.table import InputFile, OpenTable

_SAMPLE_ROWS = 200

_CELL_BYTES = 32
_TEXT_COPIES = 4  # in the sheet, in Python, and in Arrow before and after trimming

_TAG = rb"<(?:[\w.-]++:)?"
_ROW = re.compile(_TAG + rb"""row(?=[\s/>])(?:[^<>]*?\sr\s*=\s*["'](\d{1,10}))?""")
_FILLED_CELL = re.compile(_TAG + rb"""c(?=[^<>]*?\sr\s*=\s*["']([A-Za-z]{1,7})(\d{1,10}))\s[^<>]*+(?<!/)>""")
_UNPLACED_CELL = re.compile(_TAG + rb"c(?=[\s/>])(?![^<>]*?\sr\s*=)")  # It follows the cell before it.
_SHARED_STRING = re.compile(_TAG + rb"si(?=[\s/>])")
_SHARED_CELL = re.compile(rb"""t\s*=\s*["']s["'][^<>]{0,1000}>\s*""" + _TAG + rb"v[^<>]{0,1000}>0*(\d{0,10})")
_ERROR_CELL = re.compile(rb' t="e"[^<>]{0,200}>')
_MARKUP = re.compile(rb"<[^<>]*+>?")


def open_workbook(file: InputFile) -> OpenTable:
    repacked = file.stack.enter_context((path := _repacked(file)).open("rb"))
    text_bytes = _check_sheet_sizes(path, file.limits) if file.limits else 0
    try:
        workbook = CalamineWorkbook.from_filelike(repacked)
        sheet, warnings = _choose_sheet(workbook, file.options.sheet)
    except (CalamineError, OSError) as error:
        raise InvalidInput(Problem(f"The xlsx file is damaged or cut short: {error}")) from error
    check_columns(sheet.width, file.limits)
    header, names, header_warnings = _header(sheet, file)
    columns, rows = [CellTypes() for _ in names], weighted_batch_rows(sheet.width, sheet.height, text_bytes)
    for cells in _columns(sheet, header, rows):
        for kinds, values in zip(columns, cells, strict=True):
            kinds.add(values)

    def pieces() -> Iterator[Piece]:
        for cells in _columns(sheet, header, rows):
            yield Piece([kinds.array(values) for kinds, values in zip(columns, cells, strict=True)])

    grid = Grid(
        "xlsx",
        names,
        [kinds.arrow_type for kinds in columns],
        pieces,
        texts=[position for position, kinds in enumerate(columns) if kinds.is_text],
        decimal_points=[position for position, kinds in enumerate(columns) if kinds.has_decimal_points],
        is_sheet=True,
        warnings=warnings + header_warnings + _about_errors(path),
    )
    return table_from_grid(
        grid, replace(file, options=file.options.model_copy(update={"sheet": sheet.name, "header": header}))
    )


def _repacked(file: InputFile) -> Path:
    """A copy with fresh zip headers, since calamine refuses those that other programs forgive. Its size is checked."""
    archive, path, size = open_zip(file), file.new_path(), 0
    with ZipFile(path, "w") as copy:
        for member in {member.filename: member for member in archive.infolist()}.values():
            with copy.open(member.filename, "w", force_zip64=member.file_size > 1 << 30) as part:
                for chunk in member_chunks(archive, member):
                    size += part.write(chunk)
                    check_decompressed(size, file.limits)
    return path


def _choose_sheet(workbook: CalamineWorkbook, wanted: str | None) -> tuple[CalamineSheet, list[str]]:
    names = workbook.sheet_names
    listed = ", ".join(map(repr, names[:20]))
    if wanted is not None:
        name = wanted if wanted in names else {str(place): name for place, name in enumerate(names, 1)}.get(wanted)
        if name is None:
            raise InvalidInput(Problem(f"The workbook has no sheet {wanted!r}. Its sheets are {listed}.", "sheet"))
        if not (sheet := workbook.get_sheet_by_name(name)).height:
            raise InvalidInput(Problem(f"Sheet {name!r} is empty. The workbook's sheets are {listed}.", "sheet"))
        return sheet, []
    shown = [
        sheet.name
        for sheet in workbook.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    for name in shown:
        if (sheet := workbook.get_sheet_by_name(name)).height:
            return sheet, [f"Sheet {name!r} was read, of {listed}. `sheet` can name another."] if shown[1:] else []
    raise InvalidInput(Problem("The workbook is empty: no visible sheet has a cell."))


def _about_errors(path: Path) -> list[str]:
    """A warning if any cell holds an error. They are counted in the XML, since calamine gives them as blanks."""
    with ZipFile(path) as archive:
        count = sum(len(_ERROR_CELL.findall(archive.read(name))) for name in archive.namelist() if "sheets/" in name)
    return [f"Cells with an error, such as #DIV/0!, are read as missing. The workbook has {count:,}."] if count else []


def _header(sheet: CalamineSheet, file: InputFile) -> tuple[int, list[str], list[str]]:
    """The header's row from 1, the names and any warnings."""
    header = file.options.header
    if header == 0:
        return 0, [str(position) for position in range(sheet.width)], []
    top = header - 1 if header else (sheet.start or (0, 0))[0]
    sample = islice(sheet.iter_rows(), top, top + (1 if header else _SAMPLE_ROWS))
    rows = [[(as_text(_plain(cell)) or "").strip() for cell in row] for row in sample]
    if not any(map(any, rows)):
        raise InvalidInput(Problem(f"Sheet {sheet.name!r} has no names in row {top + 1}.", "header"))
    if header:
        return header, rows[0], []
    position = find_header(rows, file.expected)
    return top + position + 1, rows[position], check_header(rows, position, top + position + 1, file.expected)


def _columns(sheet: CalamineSheet, header: int, count: int) -> Iterator[list[list[Any]]]:
    """The cells below the header, by column, `count` rows at a time."""
    rows = islice(sheet.iter_rows(), header or (sheet.start or (0, 0))[0], None)
    while batch := list(islice(rows, count)):
        yield [list(map(_plain, column)) for column in zip(*batch, strict=True)]


def _plain(cell: object) -> object:
    """The cell as an int if it is whole, or None if it is blank: a workbook gives floats and empty text for those."""
    if type(cell) is float:
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else cell
    return None if type(cell) is str and not cell.strip() else cell


def _check_sheet_sizes(path: Path, limits: SizeLimits) -> int:
    """Refuse a workbook with a sheet that would take too much memory, from its XML and before any is loaded.

    A sheet is loaded as a full rectangle, in which each cell has its own copy of a shared string. So one cell in a far
    corner, or one long text in many cells, can ask for more memory than there is.

    Returns the most bytes that a sheet's shared strings take.
    """
    with ZipFile(path) as archive:
        tables = [name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")]
        lengths = [length for name in tables for length in _string_lengths(archive.read(name))]
        most_text = 0
        for xml in map(archive.read, set(archive.namelist()).difference(tables)):
            indexes = (int(cell[1] or 0) for cell in _SHARED_CELL.finditer(xml))
            text = sum(lengths[index] for index in indexes if index < len(lengths))
            check_decompressed(_cell_count(xml) * _CELL_BYTES + text * _TEXT_COPIES, limits)
            most_text = max(most_text, text)
    return most_text


def _string_lengths(xml: bytes) -> list[int]:
    return [len(_MARKUP.sub(b"", string)) for string in _SHARED_STRING.split(xml)[1:]]


def _cell_count(xml: bytes) -> int:
    """The number of cells from A1 to the furthest filled one: an upper bound, if some have no address."""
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
