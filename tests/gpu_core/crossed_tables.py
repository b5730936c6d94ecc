"""Seeded tables whose target depends on pairs of numeric columns."""

from itertools import product

import numpy as np
import pyarrow as pa

CROSSED = {"crossed_columns": ["a", "b", "c"], "iterations": 40, "depth": 4, "learning_rate": 0.3}


def crossed_table(rows, seed=0):
    """`a` has gaps and infinities, `b` has zeros, and `c` is too far from 0 for float32."""
    rng = np.random.default_rng(seed)
    a, c = rng.normal(size=(2, rows))
    b, shop = np.round(rng.normal(size=rows), 1), rng.integers(0, 8, rows)
    y = 2 * a * b + 3 * np.sign(a + c) + 2 * (shop % 2) * np.sign(b - c) + rng.normal(size=rows) / 10
    a[::97] = np.inf
    columns = {"a": pa.array(a, mask=rng.random(rows) < 0.03), "b": b, "c": 1e9 + 100 * c}
    return pa.table(columns | {"shop": shop.astype(str), "y": y})


def _awkward_rows():
    values = [None, 0.0, -0.0, 0.7, -1.3, 1e-310, 1e300, np.inf, -np.inf]
    pairs = enumerate(product(values, repeat=2))
    return [{"a": a, "b": b, "c": [1e9, a, b][row % 3], "shop": "1", "y": row / 9} for row, (a, b) in pairs]


AWKWARD = pa.Table.from_pylist(_awkward_rows())
