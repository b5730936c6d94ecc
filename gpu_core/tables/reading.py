"""The entry points for reading: open a file or a table in memory, or read it whole and typed.

A file's format is detected from its content.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa

from gpu_core.errors import InvalidInput, Problem
from gpu_core.tables.columns.arrow_types import is_ready
from gpu_core.tables.formats.columnar import open_arrow, open_parquet
from gpu_core.tables.formats.compression import CODECS, ZIP_MAGIC, decompress
from gpu_core.tables.formats.delimited import open_delimited
from gpu_core.tables.formats.frames import Expected, open_in_memory
from gpu_core.tables.formats.json_lines import is_json, open_json_lines
from gpu_core.tables.formats.libsvm import is_libsvm, open_libsvm
from gpu_core.tables.formats.text import SUPPORTED_FORMATS, as_utf8, first_lines
from gpu_core.tables.inference import InferredTable, SettledTypes, settled_for_eval_set, type_table
from gpu_core.tables.read_options import ReadOptions, SettableType, parse_read_options
from gpu_core.tables.sizes import SizeLimits
from gpu_core.tables.table import InputFile, OpenTable
from gpu_core.tables.unicode import composed

_ARROW_MAGIC = (b"ARROW1\0", b"\xff\xff\xff\xff")
_OTHER_FORMATS = {
    rb"\xd0\xcf\x11\xe0": "an old Excel workbook (.xls), or one with a password",
    rb"BZh\d1AY&SY": "compressed with bzip2",
    rb"\xfd7zXZ\0": "compressed with xz",
    rb"(?s).{257}ustar[\0 ][0 ][0\0]": "a tar archive",
    rb"%PDF-": "a PDF document",
    rb"SQLite format 3\0": "an SQLite database",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml)": "a web page or XML",
}
# The options about layout, and the formats that have such a thing.
_OPTION_FORMATS = {
    "separator": ("csv",),
    "quoting": ("csv",),
    "column_description": ("csv",),
    "header": ("csv", "xlsx"),
    "sheet": ("xlsx",),
    "encoding": ("csv", "jsonl", "libsvm"),
}


@dataclass(frozen=True)
class TypedTable:
    """A whole table in memory with its columns typed, and what type inference found."""

    table: pa.Table
    inferred: InferredTable

    @property
    def settled(self) -> SettledTypes:
        """The types and spellings with which to read its eval set."""
        return settled_for_eval_set(self.table.schema, self.inferred)


def read_table(
    data: object,
    read_options: Mapping[str, object] | None = None,
    column_types: Mapping[str, SettableType] | None = None,
    earlier: SettledTypes | None = None,
    expected: Collection[str] = (),
) -> TypedTable:
    """Read a file or a table in memory whole, and infer its column types.

    `earlier` has another table's types and spellings, and `expected` names columns that the caller will use.
    """
    if isinstance(data, TypedTable):
        return data
    chosen = {composed(name): kind for name, kind in (column_types or {}).items()}
    settled, groups = earlier or SettledTypes(), _MemorySink()
    with open_data(data, read_options, dict.fromkeys(expected)) as table:
        whole, untouched = table.in_memory, {}
        if whole is not None and not (table.used.missing_values or settled.spellings.missing_values):
            # Numbers and dates that are in memory with their types are neither read nor copied.
            untouched = {
                name: whole[name]
                for name, kind in table.types.items()
                if name not in chosen and (is_ready(kind, "numeric") or is_ready(kind, "datetime") or kind == pa.null())
            }
            rest = OpenTable.of(whole.drop_columns(list(untouched)), table.used)
            rest = replace(rest, text_columns=table.text_columns, warnings=table.warnings)
        inferred = type_table(rest if untouched else table, groups, chosen, settled)
    typed = pa.concat_tables(groups)
    columns = dict(zip(typed.column_names, typed.columns, strict=True)) | untouched
    return TypedTable(pa.table({name: columns[name] for name in table.names}), inferred)


@contextmanager
def open_data(
    data: object,
    read_options: Mapping[str, object] | None,
    expected: Expected,
    *,
    to_score: bool = False,
    untrimmed: Collection[str] = (),
) -> Iterator[OpenTable]:
    """Open the path of a file, or a table in memory. A path may carry `read_options`, as a `TableFile` does."""
    is_path = isinstance(data, str | PathLike)
    options = parse_read_options({**(getattr(data, "read_options", {}) if is_path else {}), **(read_options or {})})
    if isinstance(data, str | PathLike):
        with open_table(Path(data), options, expected=expected, to_score=to_score) as table:
            yield table
    else:
        refuse_unused(options, "a table in memory")
        yield open_in_memory(data, options, expected, only_expected=to_score, untrimmed=untrimmed)


@contextmanager
def open_table(
    path: Path,
    options: ReadOptions,
    limits: SizeLimits | None = None,
    *,
    scratch: Callable[[], AbstractContextManager[Path]] | None = None,
    expected: Collection[str] = (),
    to_score: bool = False,
) -> Iterator[OpenTable]:
    """Open a file of any format. `scratch` gives paths to unpack and decode into; see `InputFile` for the rest."""
    with ExitStack() as stack:
        file = InputFile(path, options, limits, frozenset(expected), to_score, stack, scratch or _temporary_path)
        table = _open(decompress(file))
        refuse_unused(options, table.format)
        yield table


def _open(file: InputFile) -> OpenTable:
    """Detect the format of a decompressed file, and hand it to that format's reader."""
    start = file.start()
    # Parquet's mark goes on with a page header or a footer, whose first byte is a control character.
    if start.startswith((b"PAR1\x15", b"PAR1\x19")):
        return open_parquet(file)
    if start.startswith(_ARROW_MAGIC):
        return open_arrow(file)
    if start.startswith(ZIP_MAGIC):  # Any other zip file has been unpacked by now.
        from gpu_core.tables.formats.workbook import open_workbook

        return open_workbook(file)
    for signature, kind in _OTHER_FORMATS.items():
        if re.match(signature, start):
            raise InvalidInput(Problem(f"The file is {kind}. {SUPPORTED_FORMATS}"))
    file = as_utf8(file)
    lines = first_lines(file.path, skipped=file.options.header or 0)
    if not any(line.strip() for line in lines):
        raise InvalidInput(Problem(f"The file is empty. {SUPPORTED_FORMATS}"))
    if is_json(lines):
        return open_json_lines(file)
    if file.options.separator is None and is_libsvm(lines):
        return open_libsvm(file)
    return open_delimited(file, lines)


def refuse_unused(options: ReadOptions, found: str) -> None:
    """Refuse the options about layout that data of this format has no use for."""
    if unused := [
        name for name, formats in _OPTION_FORMATS.items() if found not in formats and getattr(options, name) is not None
    ]:
        raise InvalidInput(
            *(
                Problem(f"The data's format is {found}, which has no use for `{name}`. Leave it out.", name)
                for name in unused
            )
        )


def loads_whole(path: Path) -> bool:
    """Whether the file is a workbook or Arrow, whose readers load much at once, or is packed and so may hold one."""
    with path.open("rb") as file:
        return file.read(8).startswith((*ZIP_MAGIC, *_ARROW_MAGIC, *CODECS))


@contextmanager
def _temporary_path() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder, "file")


class _MemorySink(list[pa.Table]):
    def add(self, rows: pa.Table) -> None:
        self.append(rows)
