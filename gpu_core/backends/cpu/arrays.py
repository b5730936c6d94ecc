"""Names for the kernels' array types, and how they share out rows.

Hot loops index with `u64(...)`, since Numba checks every signed index for wraparound.
"""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from gpu_core.jit import row_function

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Longs: TypeAlias = NDArray[np.int64]
Ints: TypeAlias = NDArray[np.int32]
Words: TypeAlias = NDArray[np.uint32]
Leaves: TypeAlias = NDArray[np.uint16]
Bytes: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]

u64: Any = np.uint64

# Rows are worked on in tiles whose temporaries stay in the first-level cache.
TILE = 512


@row_function
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The range of `count` items that falls to one of `parts` threads."""
    return count * part // parts, count * (part + 1) // parts
