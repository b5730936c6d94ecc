"""The time left in a run, from how long its latest trees took."""

from itertools import pairwise
from statistics import fmean, median_low

_BLOCKS = 9
_TRIMMED = 2
# Building a model's tables, scoring the eval rows and storing both pass over the rows, as a tree does. On dense and
# categorical data they took as long as 2 to 6 trees.
_CLOSING_TREES = 5


class TimeEstimator:
    """Only the later half of the trees counts, since the pace drifts as caches fill and trees turn to CTRs.

    That half is cut into blocks, and the slowest and fastest are left out. So a cost that recurs, such as a snapshot,
    is counted, while a pause or the compilation of a kernel that is first needed late is not.
    """

    def __init__(self) -> None:
        self._ends = [0.0]

    def add(self, seconds: float) -> None:
        self._ends.append(self._ends[-1] + seconds)

    def seconds_left(self, trees: int) -> float:
        """For so many more trees, and the work after the last."""
        return self._seconds_per_tree() * (trees + _CLOSING_TREES)

    def _seconds_per_tree(self) -> float:
        ends, count = self._ends, len(self._ends) - 1
        if count == 1:  # The first tree pays for loading kernels, so it stands in only until there is a second.
            return ends[1]
        window = min(max(count // 2, _BLOCKS), count - 1)
        blocks = min(window, _BLOCKS)
        edges = [count - window + window * block // blocks for block in range(blocks + 1)]
        paces = sorted((ends[last] - ends[first]) / (last - first) for first, last in pairwise(edges))
        return fmean(paces[_TRIMMED:-_TRIMMED]) if blocks > 2 * _TRIMMED else median_low(paces)
