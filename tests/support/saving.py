"""Saving a table, a dict of lists of Python values, as people and their programs do."""

import csv
import gzip
import io
import json
import zipfile
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, timezone

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq


@dataclass(frozen=True)
class Dialect:
    separator: str = ","
    encoding: str = "utf-8"
    line_end: str = "\n"
    quoting: int = csv.QUOTE_MINIMAL
    decimal_mark: str = "."
    thousands: str = ""
    missing: str = ""  # Outside category columns.
    truth: tuple[str, str] = ("false", "true")
    date: str = "%Y-%m-%d"
    time: str = "%Y-%m-%dT%H:%M:%SZ"
    zone_hours: float = 0
    title: str = ""
    padding: str = ""
    index: bool = False
    empty_rows: bool = False
    empty_column: bool = False
    last_line_end: bool = True

    def spell(self, value, is_category):
        match value:
            case None:
                return "" if is_category else self.missing
            case bool():
                return self.truth[value]
            case int() | float():
                return f"{value:,}".translate({ord(","): self.thousands, ord("."): self.decimal_mark})
            case datetime():
                return value.astimezone(timezone(timedelta(hours=self.zone_hours))).strftime(self.time)
            case date():
                return value.strftime(self.date)
        return value


def rows_of(table):
    return list(zip(*table.values(), strict=True))


def as_text(table, *, header=True, **spelling):
    dialect = Dialect(**spelling)
    categories = [any(isinstance(value, str) for value in values) for values in table.values()]
    lines = [list(table)] * header + [list(map(dialect.spell, row, categories)) for row in rows_of(table)]
    lines = [[f"{dialect.padding}{cell}{dialect.padding}" for cell in line] for line in lines]
    if dialect.index:
        lines = [[str(number or ""), *line] for number, line in enumerate(lines)]
    if dialect.empty_column:
        lines = [[*line, ""] for line in lines]
    if dialect.empty_rows:
        lines = [*lines[:2], [""] * len(lines[0]), *lines[2:], [], [""] * len(lines[0])]
    if dialect.title:
        lines = [[dialect.title], [], *lines]
    text = "".join(_line(cells, dialect) for cells in lines)
    return (text if dialect.last_line_end else text.removesuffix(dialect.line_end)).encode(dialect.encoding)


def _line(cells, dialect):
    line = io.StringIO()
    csv.writer(line, delimiter=dialect.separator, quoting=dialect.quoting).writerow(cells)
    return line.getvalue().removesuffix("\r\n") + dialect.line_end


def as_parquet(table):
    pq.write_table(pa.table(table), file := io.BytesIO())
    return file.getvalue()


def as_arrow(table, open_writer=pa.ipc.new_file):
    table = pa.table(table)
    with open_writer(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, max_chunksize=50)
    return file.getvalue()


def as_records(table):
    def plain(value):
        return value.isoformat() if isinstance(value, date) else value

    return [dict(zip(table, map(plain, row), strict=True)) for row in rows_of(table)]


def as_json_lines(table):
    return "".join(f"{json.dumps(record)}\n" for record in as_records(table)).encode()


def as_xlsx(table, *, title=None, sheets_before=()):
    def plain(value):
        return value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) else value

    book = openpyxl.Workbook()
    sheet = book.active
    sheet.title = "Data"
    for row in ([[title], []] if title else []) + [list(table), *rows_of(table)]:
        sheet.append([plain(value) for value in row])
    for name in sheets_before:
        book.create_sheet(name, 0).append(["Something else"])
    book.save(file := io.BytesIO())
    return file.getvalue()


def gzipped(content):
    return gzip.compress(content, mtime=0)


def zstd_compressed(content):
    return pa.compress(content, "zstd", asbytes=True)


def zipped(content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table", content)
    return file.getvalue()
