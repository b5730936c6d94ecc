"""Names for the kernels' array types, and how they share out rows.

Hot loops index with `u64(...)`, since Numba checks every signed index for wraparound.
"""

from typing import Any

import numpy as np

from gpu_core.jit import row_function

u64: Any = np.uint64

# Rows are worked on in tiles whose temporaries stay in the first-level cache.
TILE = 512


@row_function
def share(count: int, part: int, parts: int) -> tuple[int, int]:
    """The range of `count` items that falls to one of `parts` threads."""
    return count * part // parts, count * (part + 1) // parts
