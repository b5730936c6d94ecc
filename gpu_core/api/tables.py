"""Reading a file or a frame as typed Arrow columns."""

from gpu_core.tables.columns.arrow_types import (
    STRINGS,
    describe_type,
    normalize,
    type_of,
    wide_enough,
    widened,
    without_float32,
)
from gpu_core.tables.columns.parsers import DATES, likely_parser
from gpu_core.tables.columns.vectors import VECTOR, VectorLengthCheck
from gpu_core.tables.conversion import Conversion, absent_column
from gpu_core.tables.formats.cells import is_vector, plain_cells
from gpu_core.tables.formats.frames import arrow_table, is_records, is_single_value, open_in_memory
from gpu_core.tables.formats.grid import refuse_repeated_names, trimmed
from gpu_core.tables.inference import InferredTable, SettledTypes, settled_for_eval_set, type_table
from gpu_core.tables.matching import match_names
from gpu_core.tables.read_options import ReadOptions, SettableType
from gpu_core.tables.reading import loads_whole, open_table, read_table, refuse_unused
from gpu_core.tables.rows import ColumnKind, LazyTable, Mask, Rows, Table, as_floats, blanks, kind_of
from gpu_core.tables.sizes import CONTAINER_VALUES, JsonSize, SizeLimits, check_columns, check_decompressed, map_columns
from gpu_core.tables.spellings import DateOrder, DecimalMark, Spellings
from gpu_core.tables.table import OpenTable
from gpu_core.tables.unicode import composed, text_of, with_composed_names

__all__ = [
    "CONTAINER_VALUES",
    "DATES",
    "STRINGS",
    "VECTOR",
    "ColumnKind",
    "Conversion",
    "DateOrder",
    "DecimalMark",
    "InferredTable",
    "JsonSize",
    "LazyTable",
    "Mask",
    "OpenTable",
    "ReadOptions",
    "Rows",
    "SettableType",
    "SettledTypes",
    "SizeLimits",
    "Spellings",
    "Table",
    "VectorLengthCheck",
    "absent_column",
    "arrow_table",
    "as_floats",
    "blanks",
    "check_columns",
    "check_decompressed",
    "composed",
    "describe_type",
    "is_records",
    "is_single_value",
    "is_vector",
    "kind_of",
    "likely_parser",
    "loads_whole",
    "map_columns",
    "match_names",
    "normalize",
    "open_in_memory",
    "open_table",
    "plain_cells",
    "read_table",
    "refuse_repeated_names",
    "refuse_unused",
    "settled_for_eval_set",
    "text_of",
    "trimmed",
    "type_of",
    "type_table",
    "wide_enough",
    "widened",
    "with_composed_names",
    "without_float32",
]
