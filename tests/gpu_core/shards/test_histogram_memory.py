"""Histogram buffers stay within their bound, whatever sizes of batch come by."""

import weakref
from types import SimpleNamespace

import numpy as np

from gpu_core.shards import histograms


def test_batches_of_many_sizes_do_not_pile_up_buffers(monkeypatch):
    monkeypatch.setattr(histograms, "LARGEST_LEVEL_BYTES", 100_000)
    buffers = []

    def empty(shape, dtype):
        buffers.append(weakref.ref(buffer := np.empty(shape, dtype)))
        assert sum(held().nbytes for held in buffers if held() is not None) <= 300_000
        return buffer

    pool = histograms.Histograms(SimpleNamespace(empty=empty), 2, 64)
    for cells in range(64, 1024, 64):
        batch = SimpleNamespace(first=cells, columns=SimpleNamespace(offsets=[0, cells]))
        assert [len(chunk) for chunk, _, _ in pool.chunks(batch, 1, has_parents=False)] == [1]
