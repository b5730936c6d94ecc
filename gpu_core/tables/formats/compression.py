"""Unpacks gzip, zstd and zip. It writes to disk, since most formats are read more than once."""

import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

import pyarrow as pa

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.formats.text import SUPPORTED_FORMATS
from gpu_core.tables.sizes import check_decompressed
from gpu_core.tables.table import InputFile

ZIP_MAGIC = (b"PK\x03\x04", b"PK\x05\x06")
WORKBOOK_PART = "xl/workbook.xml"
CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd"}

_MOST_LAYERS = 3
_CHUNK_BYTES = 1 << 20
_DESCRIPTION_BYTES = 1 << 23
_DAMAGE = (BadZipFile, zlib.error, lzma.LZMAError, pa.ArrowException, EOFError, OSError, RuntimeError, ValueError)


def decompress(file: InputFile) -> InputFile:
    """The file inside any layers of compression. An xlsx workbook stays zipped."""
    for _ in range(_MOST_LAYERS + 1):
        start = file.start()
        if codec := next((codec for mark, codec in CODECS.items() if start.startswith(mark)), None):
            file = _write_to_scratch(file, _stream_chunks(file, codec))
        elif start.startswith(ZIP_MAGIC) and WORKBOOK_PART not in open_zip(file).namelist():
            file = _unzip(file)
        else:
            return file
    raise InvalidInput(Problem(f"The file is packed more than {_MOST_LAYERS} times over. Unpack it first."))


def open_zip(file: InputFile) -> ZipFile:
    with _reporting_damage("zip or xlsx"):
        return file.stack.enter_context(ZipFile(file.path))


def member_chunks(archive: ZipFile, member: ZipInfo) -> Iterator[bytes]:
    if member.flag_bits & 1:
        raise InvalidInput(Problem("The zip file has a password. Send it without one."))
    with _reporting_damage("zip or xlsx"), archive.open(member) as stream:
        while chunk := stream.read(_CHUNK_BYTES):
            yield chunk


def _stream_chunks(file: InputFile, codec: str) -> Iterator[bytes]:
    with (
        pa.OSFile(str(file.path)) as source,
        _reporting_damage(codec),
        pa.CompressedInputStream(source, codec) as stream,
    ):
        while chunk := stream.read(_CHUNK_BYTES):
            yield chunk


def _unzip(file: InputFile) -> InputFile:
    """The one data file of a zip archive. A `.cd` file beside it is its column description, unless one was given."""
    archive = open_zip(file)
    if {"content.xml", "xl/workbook.bin"} & set(archive.namelist()):
        raise InvalidInput(Problem(f"The file is a spreadsheet, but not an xlsx workbook. {SUPPORTED_FORMATS}"))
    members = [member for member in archive.infolist() if not _is_clutter(member.filename)]
    descriptions = [member for member in members if PurePosixPath(member.filename.lower()).name.split(".")[-1] == "cd"]
    if len(descriptions) == 1 and descriptions[0].file_size <= _DESCRIPTION_BYTES:
        members.remove(descriptions[0])
        if file.options.column_description is None:
            text = b"".join(member_chunks(archive, descriptions[0]))
            with _reporting_damage(".cd"):
                options = file.options.model_copy(update={"column_description": text.decode()})
            file = replace(file, options=options)
    if len(members) != 1:
        names = "".join(f", {member.filename[:100]!r}" for member in members[:5])
        raise InvalidInput(Problem(f"The zip file holds {len(members)} data files{names}. Send one table at a time."))
    return _write_to_scratch(file, member_chunks(archive, members[0]))


def _is_clutter(name: str) -> bool:
    """Whether a zip entry is a folder, or a file that macOS or Windows adds to one."""
    base = name.rpartition("/")[2]
    return name.startswith("__MACOSX/") or base.startswith(".") or base in ("", "Thumbs.db", "desktop.ini")


def _write_to_scratch(file: InputFile, chunks: Iterator[bytes]) -> InputFile:
    path = file.new_path()
    with path.open("wb") as unpacked:
        for chunk in chunks:
            check_decompressed(unpacked.tell() + len(chunk), file.limits)
            unpacked.write(chunk)
    return replace(file, path=path)


@contextmanager
def _reporting_damage(kind: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise InvalidInput(Problem(f"The {kind} file is damaged or cut short: {error}")) from error
