"""Small files that stand for large tables are refused before they are loaded."""

import io
import json
import random

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.core.limits import Limits
from gpu_core.errors import InvalidInput, TooLarge
from gpu_core.tables.read_options import ReadOptions
from gpu_core.tables.reading import open_table
from gpu_core.tables.sizes import CONTAINER_VALUES, JsonSize
from tests.gpu_core.tables.files import saved, sheet_of, write_feather, write_stream

LONG = "x" * 1000
TEXT = pa.array([LONG])


@pytest.fixture
def opened(tmp_path):
    def opened(content, limit=10**9, **options):
        (tmp_path / "file").write_bytes(content)
        return open_table(tmp_path / "file", ReadOptions(), Limits(max_decompressed_bytes=limit), **options)

    return opened


def batch_lengths(opening):
    with opening as table:
        return [len(batch) for batch in table.batches()]


@pytest.mark.parametrize(
    "cell", ['<c t="s"><v>{}</v></c>', "<c s='0' t = 's' >\n<v>00{}</v></c>", '<x:c t="s"><x:v>{}</x:v></x:c>']
)
def test_shared_string_counts_once_for_each_cell_that_uses_it(opened, cell):
    def book(index):
        return sheet_of(f"<row>{cell.format(0)}</row>" + f"<row>{cell.format(index)}</row>" * 1000, ["a", "b", LONG])

    assert batch_lengths(opened(book(1), 500_000)) == [1000]
    with pytest.raises(TooLarge):
        batch_lengths(opened(book(2), 500_000))


@pytest.mark.parametrize(
    "rows",
    [
        "<row>" + "<c><v>1</v></c>" * 100 + '</row><row r="1000"><c><v>1</v></c></row>',
        f'<row><c r="A1"><v>1</v></c></row><row><c {" " * 600} r = "CV1000"><v>1</v></c></row>',
    ],
    ids=["placed by its row", "padded"],
)
def test_far_cell_is_found_however_it_is_written(opened, rows):
    with pytest.raises(TooLarge):
        batch_lengths(opened(sheet_of(rows), 500_000))


def views_of_one_text(count):
    _, view, data = TEXT.cast(pa.string_view()).buffers()
    return pa.Array.from_buffers(pa.string_view(), count, [None, pa.py_buffer(view.to_pybytes() * count), data])


@pytest.mark.parametrize(
    "column",
    [
        pa.RunEndEncodedArray.from_arrays([1000], TEXT),
        pa.DictionaryArray.from_arrays([0] * 1000, TEXT.cast(pa.string_view())),
        pa.DictionaryArray.from_arrays([0] * 1000, pa.array([LONG.encode()], pa.binary(1000))),
        pa.DictionaryArray.from_arrays([0] * 1000, pa.array([[0.0] * 125])),
        pa.ListViewArray.from_arrays([0] * 1000, [125] * 1000, [0.0] * 125),
        pa.ListArray.from_arrays([0, 1_000_000], pa.nulls(1_000_000)),
        views_of_one_text(1000),
    ],
    ids=["runs", "dictionary of views", "of fixed size", "of lists", "list views", "list of nulls", "string views"],
)
def test_arrow_values_count_each_time_that_they_are_used(opened, column):
    content = saved(write_stream, pa.table({"a": column}))
    assert batch_lengths(opened(content, 1_100_000)) == [len(column)]
    with pytest.raises(TooLarge):
        batch_lengths(opened(content, 900_000))


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
@pytest.mark.parametrize("new", [pa.ipc.new_file, pa.ipc.new_stream])
@pytest.mark.parametrize("column", [pa.repeat(0, 125_000), pa.array(["x" * 1_000_000]).dictionary_encode()])
def test_compressed_arrow_is_refused_before_a_batch_is_loaded(opened, column, new, codec):
    table, file = pa.table({"a": column}), io.BytesIO()
    with new(file, table.schema, options=pa.ipc.IpcWriteOptions(compression=codec)) as writer:
        writer.write_table(table)
    assert sum(batch_lengths(opened(file.getvalue(), 1_100_000))) == len(column)
    with pytest.raises(TooLarge), opened(file.getvalue(), 900_000):
        pass


def test_arrow_from_polars_is_measured_too(opened):
    frame = pl.DataFrame({"a": [LONG, None] * 5, "b": pl.Series(["u", "v"] * 5, dtype=pl.Categorical)})
    for write in (frame.write_ipc, frame.write_ipc_stream):
        write(file := io.BytesIO(), compression="zstd")
        assert batch_lengths(opened(file.getvalue(), 20_000)) == [10]


def test_long_repeated_text_within_the_limit_is_read_in_short_batches(opened):
    table = pa.table({"a": pa.DictionaryArray.from_arrays([0] * 3000, ["x" * 30_000])})
    row = '<row><c t="s"><v>{}</v></c></row>'
    shared = sheet_of(row.format(0) + row.format(1) * 3000, ["a", "x" * 30_000])
    for content in (saved(pq.write_table, table), saved(write_feather, table), shared):
        assert max(batch_lengths(opened(content))) == 1024


def test_json_line_with_too_many_values_is_refused_but_commas_in_text_are_not(opened):
    with pytest.raises(TooLarge, match="Line 2"):
        batch_lengths(opened(b'{"a": 1}\n{"a": [' + b"{}," * 500_000 + b"{}]}"))
    assert batch_lengths(opened(b'{"a": "' + b"{}," * 500_000 + b'"}')) == [1]


def test_column_name_with_nul_is_refused_unless_the_rows_are_only_scored(opened):
    table = pa.table({"a": [1], "n\0": [2]})
    for content in (saved(pq.write_table, table), saved(write_feather, table), b'{"a": 1, "n\\u0000": 2}'):
        with pytest.raises(InvalidInput, match="NUL"):
            batch_lengths(opened(content))
        assert batch_lengths(opened(content, to_score=True)) == [1]


def measured(document, choices):
    text, size = json.dumps(document, ensure_ascii=False).encode(), JsonSize()
    while text:
        cut = choices.randint(1, 40)
        size.add(text[:cut])
        text = text[cut:]
    return size


def test_json_size_agrees_with_the_parsed_value_wherever_the_text_is_cut():
    choices = random.Random(0)

    def text():
        return "".join(choices.choices('\\"[]{},é', k=choices.randrange(5)))

    def value(depth):
        if not depth:
            return text()
        items = [value(choices.randrange(depth)), value(depth - 1)]
        return choices.choice([items, {text() + str(number): item for number, item in enumerate(items)}])

    def containers(item):
        parts = item.values() if isinstance(item, dict) else item
        return 0 if isinstance(item, str) else 1 + sum(map(containers, parts))

    for depth in list(range(8)) * 10:
        size = measured(document := value(depth), choices)
        assert (size.depth, size.values) == (depth, containers(document) * (CONTAINER_VALUES + 1))

    vectors = [[1, 2]] * 30
    assert measured({"rows": [{"a": row, "b": row} for row in vectors]}, choices).rows == 30
    assert measured({"dataframe_split": {"columns": ["a"], "index": vectors, "data": vectors}}, choices).rows == 30
