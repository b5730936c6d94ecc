"""Small files in every format."""

import io
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet

TYPED = pa.table({"a": [1, 3], "b": ["x", "y"]})


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zstd(content):
    return pa.compress(content, "zstd", asbytes=True)


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def sheet_of(rows, shared_strings=()):
    """A workbook whose one sheet has this XML for its rows."""
    space = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    spaces, strings = f'xmlns="{space}" xmlns:x="{space}"', (f"<si><t>{text}</t></si>" for text in shared_strings)
    parts = {
        "xl/worksheets/sheet1.xml": f"<worksheet {spaces}><sheetData>{rows}</sheetData></worksheet>",
        "xl/sharedStrings.xml": f"<sst {spaces}>{''.join(strings)}</sst>",
    }
    return zipped(unzipped(workbook(data=[])) | parts)


def saved(write, table=TYPED):
    buffer = io.BytesIO()
    write(table, buffer)
    return buffer.getvalue()


def write_stream(table, sink):
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)


def write_feather(table, sink):
    with pa.ipc.new_file(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
        writer.write_table(table)


FORMATS = {
    "parquet": saved(pyarrow.parquet.write_table),
    "arrow": saved(write_feather),
    "arrow stream": saved(write_stream),
    "jsonl": b'{"a": 1, "b": "x"}\r\n\r\n{"b": "y", "a": 3}',
    "xlsx": workbook(data=[["a", "b"], [1, "x"], [3, "y"]]),
}
