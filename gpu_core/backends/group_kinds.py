"""The losses that judge a row by the others of its group, by the number under which each back end has them."""

from enum import IntEnum


class GroupKind(IntEnum):
    """With the `parameters` that each takes."""

    QUERY_RMSE = 0  # none
    SOFTMAX = 1  # beta, and what is added to the curvature
    PAIRS = 2  # the share of pairs that is drawn
    YETI_RANK = 3  # the number of draws, then the weight of the neighbours at each rank; later ranks have none


# A row's position in its group takes this many low bits of a sorting key, and of a pair's random counter.
POSITION_BITS = 31
