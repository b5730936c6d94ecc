"""A pickle whose large arrays are used where they arrive. Copying a level's histograms costs more than adding them."""

import pickle
from typing import Any

_LEAST_BYTES = 1 << 16
_ALIGNMENT = 64
_SIZE_BYTES = 8

Packed = bytes | bytearray | memoryview


def pack(value: object) -> bytearray:
    """The arrays' bytes, each padded, then a pickle of the rest and of their sizes, then that pickle's own size."""
    arrays: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes < _LEAST_BYTES:
            return True
        arrays.append(buffer.raw())
        return False

    rest = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=stays_inside)
    index = pickle.dumps((rest, [len(array) for array in arrays]))
    padded = [part for array in arrays for part in (array, bytes(-len(array) % _ALIGNMENT))]
    return bytearray().join([*padded, index, len(index).to_bytes(_SIZE_BYTES)])


def unpack(packed: Packed) -> Any:
    """Large arrays are views of `packed`."""
    view = memoryview(packed)
    index_size = int.from_bytes(view[-_SIZE_BYTES:])
    rest, sizes = pickle.loads(view[-_SIZE_BYTES - index_size : -_SIZE_BYTES])
    arrays, start = [], 0
    for size in sizes:
        arrays.append(view[start : start + size])
        start += size + -size % _ALIGNMENT
    return pickle.loads(rest, buffers=arrays)
