"""Tables of queries and their results."""

import numpy as np
import pyarrow as pa

RANKING_LOSSES = ["QueryRMSE", "QuerySoftMax", "PairLogit", "PairLogitPairwise", "YetiRank"]


def queries(groups=40, *, categorical=False, seed=0):
    """Groups of 1 to 20 adjacent rows. Numbers are on a grid, so that any trainer puts a border between every two."""
    rng = np.random.default_rng(seed)
    query = np.repeat(np.arange(groups), rng.integers(1, 21, groups))
    columns = {f"a{i}": rng.integers(0, 12, len(query)).astype(np.float32) / 4 for i in range(3)}
    signal = np.sin(2 * columns["a0"]) + (columns["a1"] - 1.5) * (columns["a2"] - 1.5) + rng.normal(size=groups)[query]
    if categorical:
        for size in (2, 25):
            codes = rng.integers(0, size, len(query))
            signal += rng.normal(size=size)[codes]
            columns[f"c{size}"] = np.char.add("v", codes.astype(str))
    relevance = np.digitize(signal + rng.normal(0, 0.3, len(query)), [-0.5, 0.5, 1.5])
    return pa.table(columns | {"query": query, "y": relevance.astype(np.float32)})


def with_group_weights(table):
    return table.append_column("gw", pa.array((table["query"].to_numpy() * 7 % 5 + 1) / 2))


def with_row_weights(table):
    """They differ within a group, and some are 0."""
    return table.append_column("w", pa.array(np.arange(len(table)) % 3 * (table["query"].to_numpy() % 4 / 2)))


def pairs_of(table, share=1.0):
    """Winners and losers by their row numbers."""
    query, y = table["query"].to_numpy(), table["y"].to_numpy()
    winners, losers = np.nonzero((query[:, None] == query) & (y[:, None] > y))
    kept = np.random.default_rng(0).random(len(winners)) < share
    return {"winner": winners[kept], "loser": losers[kept]}
