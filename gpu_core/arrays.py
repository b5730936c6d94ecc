"""Short names for the commonest array types, and records that kernels can write to."""

from typing import Any, TypeVar, cast, get_type_hints

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Longs = NDArray[np.int64]

Singles = NDArray[np.float32]
Ints = NDArray[np.int32]
Words = NDArray[np.uint32]
Leaves = NDArray[np.uint16]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]

Hashes = NDArray[np.uint64]

R = TypeVar("R")


def record_type(fields: type[Any]) -> np.dtype[Any]:
    """The NumPy type with the fields that a class annotates. Python and kernels both read them as attributes."""
    assert not any(hasattr(np.record, name) for name in get_type_hints(fields)), "NumPy's own attribute would win."
    return np.dtype((np.record, list(get_type_hints(fields).items())), align=True)


def new_record(fields: type[R]) -> R:
    """A zeroed record of that type."""
    return cast(R, np.zeros(1, record_type(fields))[0])
