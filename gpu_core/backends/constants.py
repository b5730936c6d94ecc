"""Numbers that both back ends' kernels are compiled with, kept apart so that no other edit recompiles them."""

from enum import IntEnum

# Squared gradient norms are counted by the top bits of their double: the exponent and two bits of the mantissa.
MAGNITUDE_SHIFT = 50
MAGNITUDE_BUCKETS = 8192
# MVS keeps every row with at least this probability, which bounds the weight it gives.
MVS_LEAST_PROBABILITY = 2.0**-10
POISSON_LARGEST_COUNT = 64
# CTR columns are stored four to a word, so that one pass over the rows fills four histograms.
PACK_WIDTH = 4


class BootstrapKind(IntEnum):
    NO = 0
    BERNOULLI = 1
    BAYESIAN = 2
    POISSON = 3
    MVS = 4


class CtrKind(IntEnum):
    BORDERS = 0
    BUCKETS = 1
    COUNTER = 2
