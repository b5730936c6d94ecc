"""Arrow types: which column type each stands for, and converting among them. A `kind` here is an Arrow type."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from gpu_core.tables.read_options import SettableType

STRINGS = ("categorical", "text")  # The types that are stored as they were written.
_STRING = pa.string()
_UNITS = ("s", "ms", "us", "ns")


def type_of(kind: pa.DataType) -> SettableType:
    """The column type of a stored column of this Arrow type, unless its table lists it as text."""
    if pa.types.is_string(kind):
        return "categorical"
    if pa.types.is_nested(kind):
        return "embedding"
    return "datetime" if pa.types.is_temporal(kind) else "numeric"


def describe_type(kind: pa.DataType) -> str:
    """What a column of this type holds, in words. Only types that hold the same can be widened to one."""
    # Booleans are numeric, but widening them to numbers would rename a target's classes.
    if pa.types.is_boolean(kind):
        return "true and false"
    return {"numeric": "numbers", "categorical": "categories", "datetime": "dates", "embedding": "lists"}[type_of(kind)]


def is_ready(kind: pa.DataType, wanted: SettableType) -> bool:
    """Whether a model can take a column of this Arrow type as it is."""
    types = pa.types
    is_number = types.is_integer(kind) or types.is_boolean(kind) or types.is_float64(kind) or types.is_float32(kind)
    is_date = types.is_date32(kind) or types.is_timestamp(kind)
    if wanted in STRINGS:
        kind = kind.value_type if types.is_dictionary(kind) else kind
        return bool(types.is_string(kind) or types.is_large_string(kind) or is_number or is_date)
    if wanted == "embedding":
        return bool((types.is_list(kind) or types.is_fixed_size_list(kind)) and types.is_floating(kind.value_type))
    return bool(is_number if wanted == "numeric" else is_date)


def normal_type(kind: pa.DataType) -> pa.DataType:
    """The type that `normalize` gives."""
    return kind if kind == _STRING else normalize(pa.chunked_array([], kind)).type


def normalize(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Narrow Arrow's many types to numbers, booleans, text, dates, timestamps and lists of numbers.

    Decimals become text, to be read as a file's numbers are, so that a long id keeps its digits.
    """
    kind, types = column.type, pa.types
    if kind == _STRING or is_ready(kind, "numeric") or is_ready(kind, "datetime"):
        return column
    if types.is_dictionary(kind):
        chunks = (normalize(pa.chunked_array([part.dictionary])).take(part.indices) for part in column.chunks)
        return pa.chunked_array([piece for part in chunks for piece in part.chunks], normal_type(kind.value_type))
    if types.is_run_end_encoded(kind):
        return normalize(pc.run_end_decode(column))
    if isinstance(kind, pa.JsonType | pa.FixedShapeTensorType):
        return normalize(pa.chunked_array([part.storage for part in column.chunks], kind.storage_type))
    if isinstance(kind, pa.Bool8Type):
        return column.cast(pa.int8()).cast(pa.bool_())
    if types.is_date64(kind):
        return column.cast(pa.date32(), safe=False)
    if types.is_floating(kind):
        return column.cast(pa.float32())
    if types.is_null(kind):
        return column.cast(pa.float64())
    if types.is_duration(kind):
        per_second = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(column.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if any(test(kind) for test in (types.is_large_string, types.is_string_view, types.is_time, types.is_decimal)):
        return column.cast(pa.string())
    as_bytes = (types.is_binary, types.is_large_binary, types.is_binary_view, types.is_fixed_size_binary)
    if any(test(kind) for test in as_bytes):
        with suppress(pa.ArrowInvalid):  # Hive and Impala write text without marking it as such.
            return column.cast(pa.string())
    is_view = types.is_list_view(kind) or types.is_large_list_view(kind)
    is_list = is_view or types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind)
    if is_list and any(test(kind.value_type) for test in (types.is_floating, types.is_integer, types.is_null)):
        is_narrow = types.is_float16(kind.value_type) or types.is_float32(kind.value_type)
        vector = pa.list_(pa.float32() if is_narrow else pa.float64())
        return pa.chunked_array([column.to_pylist()], vector) if is_view else column.cast(vector, safe=False)
    return pa.chunked_array([[None if value is None else str(value) for value in column.to_pylist()]], pa.string())


def without_float32(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column with float32 as float64, for display. It goes by text, so 0.1 does not become 0.10000000149."""
    if column.type == pa.list_(pa.float32()):
        return column.cast(pa.list_(pa.string())).cast(pa.list_(pa.float64()))
    return column.cast(pa.string()).cast(pa.float64()) if pa.types.is_float32(column.type) else column


def wide_enough(*kinds: pa.DataType) -> pa.DataType:
    """The Arrow type that holds all of these: whole numbers may be followed by fractions, and dates by times."""
    if len(set(kinds)) == 1:
        return kinds[0]
    if times := [kind for kind in kinds if pa.types.is_timestamp(kind)]:
        zone = next((kind.tz for kind in times if kind.tz), None)
        return pa.timestamp(max((kind.unit for kind in times), key=_UNITS.index), zone)
    schemas = [pa.schema({"column": kind}) for kind in kinds]
    return pa.unify_schemas(schemas, promote_options="permissive").types[0]


def widened(values: pa.Array, kind: pa.DataType) -> pa.Array:
    """Cast values to a wider type, or to any type if all are missing. Raises if a value would change."""
    if values.type == kind:
        return values
    return values.cast(kind) if values.is_null(nan_is_null=True).false_count else pa.nulls(len(values), kind)
