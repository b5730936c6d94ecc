"""Whatever the bytes, a file is read and typed, or refused with a reason."""

import gzip
import random

import pyarrow.parquet
import pytest

from app.core.limits import Limits
from boostyard.pipeline.datasets.stored import write_typed
from gpu_core.errors import InvalidInput, TooLarge
from gpu_core.tables.inference import SettledTypes
from gpu_core.tables.read_options import ReadOptions
from gpu_core.tables.reading import open_table
from tests.gpu_core.tables.files import FORMATS, unzipped, zipped

LIMITS = Limits(max_decompressed_bytes=10_000_000, max_columns=200)
ROUNDS = 80
TOKENS = [
    *(bytes([byte]) for byte in b',,;\t|"" \n\n\r#:{}[]\0\xe9\x1a-+.019ex'),
    *(word.encode() for word in ("NA", "true", "1,5", "1.234", "03/04/2024", "2024-02-30T25:00+01", "qid:", "sep=;")),
    *(word.encode() for word in ("\ufeff", "é", "²", "\u2028", "1e999", "9" * 30, "null", "\\ud800", "Unnamed: 0")),
]
SAMPLES = {
    "nothing": b"",
    "csv": b'Title\n\n,a,"b c",d\n0,1.5,"x\ny",2024-01-31\n1,NA,z,2024-02-01T10:00+01:00\n',
    "semicolons": "a;b;c\r\n1.234,5;wahr;31.01.2024\r\n2;\xe9;01.02.2024\r\n".encode("cp1252"),
    "utf-16": "a\tb\n1\tx\n".encode("utf-16"),
    "libsvm": b"1 qid:1 1:0.5 3:2 # a\n0 qid:2 2:1e3\n",
    "nested": b'{"a": 1, "b": [1.5, 2], "c": {"d": null}}\n{"a": "x", "b": [], "e": true}\n',
    "gzip": gzip.compress(b"a,b\n1,2\n", mtime=0),
    "zip": zipped({"t.tsv": "1\tx\n", "t.cd": "0\tLabel\n"}),
    **FORMATS,
}
CHECKSUMMED = ("gzip", "zip", "xlsx")  # Nearly any damage to these is found.
OPTIONS = [{"header": 0}, {"header": 2}, {"separator": " "}, {"separator": "^"}, {"encoding": "utf-16"}]
OPTIONS += [{"quoting": "none"}, {"column_description": "0\tLabel\n1\tCateg"}, *[{}] * 14]


def mutated(content, chance):
    for _ in range(chance.randint(1, 4)):
        start = chance.randint(0, len(content))
        noise = b"".join(chance.choices(TOKENS, k=chance.choice([0, 1, 1, 3, 20])))
        # An overwrite keeps a binary format's offsets, and so gets further into it.
        content = content[:start] + noise + content[start + chance.choice([0, 2, len(noise), len(noise), len(noise)]) :]
    return content


def is_read(path, content, options):
    """False if it is refused with a reason. Any other error fails the test."""
    path.write_bytes(content)
    try:
        with open_table(path, ReadOptions(**options), LIMITS) as table:
            batches = list(table.batches())
            assert batches and all(batch.schema == table.schema for batch in batches)
            assert len(set(table.names)) == len(table.names) and all(table.names)
            typed = write_typed(table, path.with_name("typed"), {}, SettledTypes(), LIMITS)
    except (InvalidInput, TooLarge):
        return False
    assert pyarrow.parquet.read_metadata(typed.path).num_rows == sum(map(len, batches)) > 0
    return True


@pytest.mark.parametrize("kind", SAMPLES)
def test_sound_file_is_read_and_a_damaged_one_is_read_or_refused(tmp_path, kind):
    assert is_read(tmp_path / "file", SAMPLES[kind], {}) == (kind != "nothing")
    chance = random.Random(kind)
    read = [is_read(tmp_path / "file", mutated(SAMPLES[kind], chance), chance.choice(OPTIONS)) for _ in range(ROUNDS)]
    assert not all(read)
    assert any(read) or kind in CHECKSUMMED


def test_workbook_with_damaged_parts_is_read_or_refused(tmp_path):
    chance, parts, read = random.Random(0), unzipped(FORMATS["xlsx"]), set()
    for _ in range(ROUNDS):
        name = chance.choice([name for name in parts if name.startswith("xl/") and "theme" not in name])
        read.add(is_read(tmp_path / "file", zipped(parts | {name: mutated(parts[name], chance)}), {}))
    assert read == {True, False}
