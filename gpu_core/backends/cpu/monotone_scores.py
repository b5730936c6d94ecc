"""Split scores of columns that have a monotone constraint."""

from gpu_core.arrays import Floats, Ints, Longs
from gpu_core.backends.cpu.arrays import u64
from gpu_core.jit import kernel, row_function


@row_function
def _leaf_value(gradient: float, weight: float, l2: float) -> float:
    return gradient / (weight + l2) if weight > 0.0 else 0.0


@kernel
def score_monotone_splits(
    histograms: Longs,
    offsets: Ints,
    directions: Ints,
    units: tuple[float, float],
    paired: bool,
    l2: Floats,
    first_node: int,
    terms: Floats,
) -> None:
    """As `score_splits` for one output, but a node whose halves go against the column's direction stays whole."""
    step = 2 if paired else 1
    for cell in range(terms.shape[1] if first_node == 0 else 0):
        terms[0, cell] = terms[1, cell] = 0.0
    for column in range(len(directions)):
        start, end = u64(offsets[column]), u64(offsets[column + 1])
        for node in range(0, len(histograms), step):
            body, tail = histograms[node], histograms[node + step - 1]
            penalty = l2[(first_node + node) // step % len(l2)]
            # Gradients and weights of the body, and of the tail.
            g = w = tail_g = tail_w = 0
            for cell in range(start, end):
                g, w = g + body[cell, 0], w + body[cell, 1]
                tail_g, tail_w = tail_g + tail[cell, 0], tail_w + tail[cell, 1]
            whole = _leaf_value(g * units[0], w * units[1], penalty)
            left_g = left_w = left_tail_g = left_tail_w = 0
            for cell in range(start, end):
                left_g, left_w = left_g + body[cell, 0], left_w + body[cell, 1]
                left_tail_g, left_tail_w = left_tail_g + tail[cell, 0], left_tail_w + tail[cell, 1]
                left = _leaf_value(left_g * units[0], left_w * units[1], penalty)
                right = _leaf_value((g - left_g) * units[0], (w - left_w) * units[1], penalty)
                if directions[column] * (right - left) < 0.0:
                    left = right = whole
                terms[0, cell] += left * (left_tail_g * units[0]) + right * ((tail_g - left_tail_g) * units[0])
                right_weight = (tail_w - left_tail_w) * units[1]
                terms[1, cell] += left * left * (left_tail_w * units[1]) + right * right * right_weight
