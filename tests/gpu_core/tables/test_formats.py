"""From bytes to named columns, before any typing."""

import csv
import gzip
import io
import json
import random
from datetime import date, datetime

import pyarrow as pa
import pytest

from app.core.limits import Limits
from gpu_core.errors import InvalidInput, TooLarge
from gpu_core.tables.formats import delimited
from gpu_core.tables.read_options import ReadOptions
from gpu_core.tables.reading import open_table
from tests.gpu_core.tables.files import FORMATS, TYPED, saved, workbook, write_feather, zipped, zstd

PLAIN = {"a": ["1", "3"], "b": ["x", "y"]}


@pytest.fixture
def read(tmp_path):
    def read(content, limits=None, expected=(), **options):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, ReadOptions(**options), limits, expected=expected) as table:
            return pa.Table.from_batches(table.batches()).to_pydict(), table

    return read


@pytest.mark.parametrize("wrap", [bytes, gzip.compress, zstd, lambda data: zipped({"d/t": data, "__MACOSX/._t": "x"})])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_is_read_bare_or_packed(read, kind, wrap):
    columns, table = read(wrap(FORMATS[kind]))
    assert (columns, table.format, table.warnings) == (TYPED.to_pydict(), kind.split()[0], [])


def test_a_workbooks_errors_are_missing_and_counted(read):
    columns, table = read(workbook(data=[["a", "b"], [1, 'a t="e" b'], ["#DIV/0!", "y"], [3, "#REF!"]]))
    assert columns == {"a": [1, None, 3], "b": ['a t="e" b', "y", None]}
    assert table.warnings == ["Cells with an error, such as #DIV/0!, are read as missing. The workbook has 2."]


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("a;b\r\n1;x\r\n3;y", None),
        ("a\tb\r1\tx\r3\ty\r", None),
        ("\ufeffa|b\n\n1|x\n3|y\n\n\x1a", None),
        (' a , "b" \n 1\xa0, "x" \n3,\ty\n', None),
        ("sep=;\na;b\n1;x\n3;y\n", None),
        ("a,b,\n1,x\n3,y\n", None),
        ("Report\n\na,b\n1,x\n3,y\n", "Line 3 was taken for the header"),
        ("Report,\n,\na,b\n1,x\n3,y\n", "'Report', were left out: 1"),
        ("Sales, north, final\na,b\n1,x\n3,y\n", "Line 2"),
        ("Sales, north\n\na,b\n1,x\n3,y\n", "Line 3"),
        ("# sales, north\n# final\na,b\n1,x\n3,y\n", "Line 3"),
        ("a,b\r\r\n1,x\r\r\n3,y\r\r\n", None),
        ("Sales, north\na;b\n1;x\n3;y\n", "Line 2"),
        ("a,b\n1,x\n,\n   \n3,y\n,,,\n", "empty were left out: 3"),
        ("a,b\n1,x\na,b\n3,y\n", "repeat the header were left out: 1"),
        (",a,b\n0,1,x\n1,3,y\n", "row index"),
        ("Unnamed: 0,a,b\n0,1,x\n1,3,y\n", "row index"),
        ('"a"\t"b"\n"r1"\t1\t"x"\n"r2"\t3\t"y"\n', "row index"),
        ("a,b\n1,x,\n3,y,\n", "position 3"),
        (",,a,,b,\n,,1,,x,\n,,3,,y,\n", "position 1, 2, 4, 6"),
    ],
)
def test_layouts_give_the_clean_table_and_say_what_was_left_out(read, content, warning):
    columns, table = read(content)
    assert columns == PLAIN
    assert [warning in sentence for sentence in table.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("content", "columns"),
    [
        ("price, net;tax, net\n1,5;2,5\n", {"price, net": ["1,5"], "tax, net": ["2,5"]}),
        ('id,"a;b"\n1,"x;y"\n', {"id": ["1"], "a;b": ["x;y"]}),
        ("price\n1,5\n2,5\n", {"price": ["1,5", "2,5"]}),
        ("tag\nx\ny;z\nw\n", {"tag": ["x", "y;z", "w"]}),
        ('a,b\n5" nail, "x, y"\n#,""\n', {"a": ['5" nail', "#"], "b": ["x, y", None]}),
        ("Title\n\na\n1\n", {"a": ["1"]}),
        ("a,b\n", {"a": [], "b": []}),
    ],
)
def test_signs_inside_cells_are_not_separators(read, content, columns):
    assert read(content)[0] == columns


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["Zoë", "€", "½ µg", "Ångström™", "“x”"])
def test_encoding_is_found_however_late_the_first_accent(read, encoding, word):
    for rows in (0, 20_000):
        assert read(("a,b\n" + "1,x\n" * rows + f"2,{word}\n").encode(encoding))[0]["b"][-1] == word


def test_options_override_what_would_be_found(read):
    columns, table = read("x,y\nn:都市\n1:東京\n".encode("shift_jis"), separator=":", header=2, encoding="shift_jis")
    assert (columns, table.warnings) == ({"n": ["1"], "都市": ["東京"]}, [])
    assert read("1,x\n3,y\n", header=0)[0] == {"0": ["1", "3"], "1": ["x", "y"]}
    assert read("made by,me\na,b\n1,x\n3,y\n", expected=["a", "b"])[0] == PLAIN


@pytest.mark.parametrize("seed", range(40))
def test_rows_are_the_same_wherever_a_block_ends(read, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", chance.randint(1, 60))
    monkeypatch.setattr(delimited, "_BLOCK_BYTES_PER_COLUMN", 0)
    rows = [["<" + "".join(chance.choices('x,;| é"\n\r', k=4)) + ">" for _ in "abc"] for _ in range(20)]
    text = io.StringIO()
    dialect = {"delimiter": chance.choice(",;\t|"), "lineterminator": chance.choice(["\n", "\r\n", "\r"])}
    csv.writer(text, quoting=csv.QUOTE_ALL, **dialect).writerows([list("abc"), *rows])
    assert read(text.getvalue())[0] == dict(zip("abc", map(list, zip(*rows, strict=True)), strict=True))
    with pytest.raises(InvalidInput, match=f"Row 21 has 2 cells, on line {len(text.getvalue().splitlines()) + 1},"):
        read(text.getvalue() + f"1{dialect['delimiter']}2")


def test_workbook_keeps_its_numbers_and_dates_and_offers_its_sheets(read):
    rows = [[], [None, "Title"], [None, "n", "day", "at", "mixed", 2024]]
    rows += [[None, 1.234, date(2024, 4, 3), datetime(2024, 4, 3), 1.234, True], []]
    rows += [[None, 2, date(2024, 4, 4), datetime(2024, 4, 3, 12), " NA ", None]]
    content = workbook(blank=[], data=rows, other=[["z"], [1]])
    columns, table = read(content)
    assert columns == {
        "n": [1.234, 2],
        "day": [date(2024, 4, 3), date(2024, 4, 4)],
        "at": [datetime(2024, 4, 3), datetime(2024, 4, 3, 12)],
        "mixed": ["1.234", "NA"],
        "2024": [True, None],
    }
    assert table.text_columns == table.decimal_point_columns == {"mixed"}
    assert (table.used.sheet, table.used.header) == ("data", 3)
    assert "'other'" in table.warnings[0]
    assert read(content, header=3)[0] == columns
    assert read(content, sheet="other")[0] == read(content, sheet="3")[0] == {"z": [1]}
    with pytest.raises(InvalidInput, match="Its sheets are 'blank', 'data', 'other'"):
        read(content, sheet="Data2")


def test_json_lines_may_differ_in_keys_and_kinds(read):
    records = [{"id": 2**53 + 1, "code": 2, "v": [1, 0.5]}, {"id": 1, "code": "007", "late": {"k": True}}]
    assert read("\n".join(map(json.dumps, records)))[0] == {
        "id": ["9007199254740993", "1"],
        "code": ["2", "007"],
        "v": [[1, 0.5], None],
        "late": [None, '{"k": true}'],
    }


def test_libsvm_features_are_zero_where_absent(read):
    content = "# made today\n+1 qid:7 1:+0.5 3:2 # doc 1\n-1 qid:8\t3:1e1\n0 qid:8 1:nan\n"
    columns = {"label": ["1", "-1", "0"], "qid": ["7", "8", "8"], "1": [0.5, 0, None], "2": [0] * 3, "3": [2, 10, 0]}
    assert read(content)[0] == columns
    assert read("1\n0 1:2\n", expected=["0", "1", "2"])[0] == {
        "label": ["1", "0"],
        "0": [0, 0],
        "1": [0, 2],
        "2": [0, 0],
    }


def test_column_description_names_and_types_a_headerless_file(read):
    rows, description = "1\t7\tskip\t0.5\t2\n", "0\tLabel\n1\tCateg\tzip code\n2\tAuxiliary\n4\tWeight\n"
    for columns, table in (
        read(rows, column_description=description),
        read(zipped({"t.tsv": rows, "t.cd": description})),
    ):
        assert columns == {"label": ["1"], "zip code": ["7"], "3": ["0.5"], "weight": ["2"]}
        assert table.declared_types == {"zip code": "categorical"}
        assert "'weight' (Weight)" in table.warnings[1]


FAULTS = [
    (b" \n", {}, "empty"),
    (b",,\n,,\n", {}, "empty"),
    (b"a,b\n1,2\n\n3\n", {}, "Row 2 has 1 cells, on line 4"),
    (b"a,b\n1,2,3\n4,5,6\n", {}, "Row 1 has 3 cells"),
    (b"a,b,c\n1,2\n3,4\n", {}, "Row 1 has 2 cells"),
    (b'a,b\n1,"x\n2,y\n', {}, "Line 2 opens a quote"),
    (b'a,b\n1,"x\n2,y\n3,"z\n', {}, "Line 2 opens a quote"),
    (b'a,"b\n1,2\n', {}, "Line 1 opens a quote"),
    (b"a,a\n1,2\n", {}, "named 'a'"),
    (b"a,,c\n1,2,3\n", {}, "Column 2 has no name"),
    (b"a,b\n" + b"1,2\n" * 300 + b"\0\0", {}, "line 302 holds a zero byte"),
    (b"a,b\n1,\xe9\n", {"encoding": "utf-8"}, "Line 2 is not text in utf-8"),
    (random.Random(0).randbytes(500), {}, "binary"),
    (b"<!DOCTYPE html>\n<html>", {}, "web page"),
    (gzip.compress(b"a,b\n1,2\n")[:-6], {}, "gzip file is damaged"),
    (zstd(b"a,b\n1,2\n")[:-3], {}, "zstd file is damaged"),
    (zipped({"one.csv": "a", "two.csv": "b"}), {}, "2 data files, 'one.csv', 'two.csv'"),
    *((FORMATS[kind][:-8], {}, "cut short") for kind in ("parquet", "arrow", "arrow stream", "xlsx")),
    (b'{"a": 1}\n{"a": ', {}, "Line 2 is not complete JSON"),
    *((above + b'\n{"a": 1, "b": 2}\n' * 2, {}, "Line 1 is not complete JSON") for above in (b"// rows", b"```json")),
    (b'[{"a": 1}]', {}, "not one row"),
    (b'{"rows": [{"a": 1}]}', {}, "Content-Type"),
    (b"1 1:2\n0 2:", {}, "Line 2 is not LibSVM"),
    (b"1 1:2 1:3\n", {}, "feature 1 twice"),
    (b"1 999999999:2\n", {}, "columns"),
    (b"1\t2\n", {"column_description": "0\tLabel\n2\tCateg"}, "Line 2 of the column description"),
    (b"a,b\n1,2\n", {"header": 5}, "no names on that line"),
    (b"a,b\n1,2\n", {"sheet": "x"}, "no use for `sheet`"),
]


@pytest.mark.parametrize(("content", "options", "cause"), FAULTS, ids=[fault[2] for fault in FAULTS])
def test_faulty_file_is_refused_with_what_and_where(read, content, options, cause):
    with pytest.raises(InvalidInput, match=cause):
        read(content, **options)


def test_unpacked_size_is_limited_in_every_wrapper_and_sparse_format(read):
    text = b"a\n" + b"1\n" * 100_000
    far_corner = workbook(data=[["a"], *[[]] * 1000, {"ZZ": 1}])
    repeated = pa.table({"a": pa.array(["x" * 1000] * 200).dictionary_encode()})
    sparse = b"1 1000:1\n" * 100
    for content in (
        gzip.compress(text),
        zstd(text),
        zipped({"t": text}),
        far_corner,
        saved(write_feather, repeated),
        sparse,
    ):
        with pytest.raises(TooLarge):
            read(content, Limits(max_decompressed_bytes=100_000))


@pytest.mark.parametrize("kind", FORMATS)
def test_columns_are_limited_in_every_format(read, kind):
    with pytest.raises(InvalidInput, match="MAX_COLUMNS"):
        read(FORMATS[kind], Limits(max_columns=1))


@pytest.mark.parametrize(
    ("top", "rows", "warns"),
    [
        ("Sales,by region\ncity,amount", "Oslo,1.5\nBonn,2\n", True),
        ("Sales,by region\ncity,plan", "Oslo,basic\nBonn,gold\n" * 5, True),
        ("city,amount\nRome,NA", "Oslo,1.5\nBonn,2\n", False),
        ("city,plan\nRome,gold", "Oslo,basic\nBonn,gold\n" * 5, False),
    ],
)
def test_a_title_as_wide_as_the_table_is_not_taken_for_the_header_in_silence(read, top, rows, warns):
    assert ["looks like one too" in warning for warning in read(f"{top}\n{rows}")[1].warnings] == [True] * warns
    assert read(f"{top}\n{rows}", header=1)[1].warnings == []
