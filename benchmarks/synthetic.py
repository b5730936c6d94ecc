"""Seeded dense rows with a binary target, in the shape of the Higgs data."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.trials import Case

COLUMNS = 28
TARGET = "label"
_MOST_TEST_ROWS = 200_000
_MOST_TEST_CELLS = 40_000_000


def dense_case(folder: Path, rows: int, trees: int, columns: int = COLUMNS) -> Case:
    train, test = folder / "dense.train.parquet", folder / "dense.test.parquet"
    test_rows = min(rows, _MOST_TEST_ROWS, _MOST_TEST_CELLS // columns)
    pq.write_table(dense_rows(rows, seed=1, columns=columns), train, use_dictionary=False)
    pq.write_table(dense_rows(test_rows, seed=2, columns=columns), test, use_dictionary=False)
    name = f"dense {rows:,} x {columns:,}, {trees} trees of depth 6"
    return Case(name, train, test, TARGET, "Logloss", trees=trees, depth=6)


def dense_rows(rows: int, seed: int, columns: int = COLUMNS) -> pa.Table:
    """Normal float32 features. The log odds mix linear terms, products, waves and steps of the first 24."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((columns, rows), dtype=np.float32)
    log_odds = np.zeros(rows)
    for i in range(8):
        log_odds += (-1) ** i * 0.8 / (1 + i) * x[i]
    for i in range(4):
        log_odds += 0.5 * x[8 + 2 * i] * x[9 + 2 * i]
        log_odds += 0.5 * np.sin((1 + i) * x[16 + i])
        log_odds += np.where(x[20 + i] > 0.5, 0.6, -0.2) * np.sign(x[i])
    label = random.logistic(size=rows) < log_odds
    return pa.table({f"x{i:02}": x[i] for i in range(columns)} | {TARGET: label.astype(np.int8)})
