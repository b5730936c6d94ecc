"""A table with a text and an embedding, and the files that hold it."""

import csv
import io
import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

MOODS = ("dull slow awful", "fine witty superb")
NOUNS = ("plot", "cast", "score", "ending", "café scene", "script", "pace")


def reviews(count=120, seed=0):
    random = np.random.default_rng(seed)
    y = random.integers(0, 2, count).tolist()
    notes = [
        f'The {random.choice(NOUNS)} was {random.choice(MOODS[label].split())}, "really"\nsaid critic {row}'
        for row, label in enumerate(y)
    ]
    vectors = (np.round(4 * random.normal(size=(count, 3))) / 4 + np.array(y)[:, None]).tolist()
    notes[1] = vectors[2] = None
    return {"note": notes, "vector": vectors, "y": y}


def records(table):
    return pa.table(table).to_pylist()


def as_csv(table, write=json.dumps):
    rows = ([write(cell) if isinstance(cell, list) else cell for cell in row.values()] for row in records(table))
    csv.writer(file := io.StringIO()).writerows([list(table), *rows])
    return file.getvalue()


def as_json_lines(table):
    return "\n".join(map(json.dumps, records(table)))


def as_parquet(table):
    pq.write_table(pa.table(table), file := io.BytesIO())
    return file.getvalue()
