"""Seeded tables with text and embeddings."""

import numpy as np
import pyarrow as pa

WORDS = np.array([f"w{number}" for number in range(90)])


def document_table(rows, loss="Logloss", seed=0):
    """`note` and `vector` each tell something of `y`, and each is sometimes missing."""
    rng = np.random.default_rng(seed)
    topic, number = rng.integers(0, 3, rows), rng.normal(size=rows)
    notes = [" ".join(WORDS[np.append(rng.integers(0, 90, 3), 30 * each + rng.integers(0, 30, 2))]) for each in topic]
    vectors = rng.normal(size=(rows, 5)) + 1.5 * np.eye(5)[topic]
    target = {"Logloss": topic == 0, "MultiClass": topic}.get(loss, topic + number / 3 + 1.5)
    return pa.table(
        {
            "note": pa.array(notes, mask=rng.random(rows) < 0.05),
            "vector": [None if rng.random() < 0.05 else vector for vector in vectors.tolist()],
            "number": number,
            "shop": rng.integers(0, 5, rows).astype(str),
            "y": target,
        }
    )


def options(loss="Logloss", **params):
    return {
        "loss_function": loss,
        "text_features": ["note"],
        "iterations": 6,
        "depth": 3,
        "learning_rate": 0.3,
    } | params
