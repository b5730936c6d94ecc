"""Seeded tables with something to learn."""

import numpy as np
import pyarrow as pa


def mixed_table(loss, rows, seed=0, weighted=False):
    """Numbers with gaps, a one-hot feature, and categories that matter alone and in pairs. The target is `y`."""
    rng, effects = np.random.default_rng(seed), np.random.default_rng(99)
    numbers = rng.normal(size=(3, rows))
    flag, small, large = (rng.integers(0, size, rows) for size in (2, 6, 30))
    signal = np.sin(2 * numbers[0]) + numbers[1] * (flag - 0.5) + effects.normal(size=30)[large]
    noisy = 2 * (signal + effects.normal(size=(6, 30))[small, large] / 2) + rng.logistic(size=rows)
    target = {
        "RMSE": noisy,
        "Logloss": (noisy > 0).astype(int),
        "CrossEntropy": 1 / (1 + np.exp(-noisy)),
        "MultiClass": np.digitize(noisy, [-1, 1]),
    }[loss]
    columns = {
        "a": numbers[0],
        "b": numbers[1],
        "gaps": pa.array(numbers[2], mask=rng.random(rows) < 0.1),
        "flag": np.array(["down", "up"])[flag],
        "small": small.astype(str),
        "large": large.astype(str),
        "y": target,
    }
    return pa.table(columns | ({"w": rng.uniform(0.2, 3, rows)} if weighted else {}))
