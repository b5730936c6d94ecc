"""One step of the search for a weighted quantile, a digit at a time."""

import numpy as np

from gpu_core.backends.cpu.arrays import Floats, Longs, Words
from gpu_core.jit import kernel


@kernel
def _next_digit(counts: Longs, shares: Floats, first: bool, wanted: Floats, below: Longs, prefixes: Words) -> Longs:
    """Append to each prefix the digit at which a cell's weight reaches `wanted`. Returns the weight at that digit.

    `counts` is [cells, digits], and `below` the weight of all lower keys. The first call sets `wanted` from `shares`.
    """
    equal = np.zeros(len(counts), np.int64)
    for cell in range(len(counts)):
        if first:
            wanted[cell] = shares[cell % len(shares)] * counts[cell].sum()
        digit = 0
        while digit + 1 < counts.shape[1] and below[cell] + counts[cell, digit] < wanted[cell]:
            below[cell] += counts[cell, digit]
            digit += 1
        prefixes[cell] = prefixes[cell] * counts.shape[1] + digit
        equal[cell] = counts[cell, digit]
    return equal
