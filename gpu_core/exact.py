"""Arithmetic that gives the same bits on every device: exp, log and fixed-point rounding from + - * / alone.

A C library's exp and log differ between platforms in the last bit, which is enough to change a split.
`backends/cuda/exact.cuh` repeats these functions operation for operation. None branches, so loops over them
are vectorised.
"""

import numpy as np

from gpu_core.arrays import Floats
from gpu_core.jit import kernel, row_function

_LN2 = 0.6931471805599453
_LOG2_E = 1.4426950408889634
# Adding 1.5 * 2^52 rounds a double to an integer, which is then the low bits of the sum.
_ROUNDER = 6755399441055744.0
_ROUNDER_BITS = 0x4338000000000000
_SQRT_HALF_BITS = 0x3FE6A09E667F3BCD
_ONE_BITS = 0x3FF0000000000000


@row_function
def bits_of(x: float) -> int:
    return np.float64(x).view(np.int64)  # type: ignore[return-value]


@row_function
def from_bits(bits: int) -> float:
    return np.int64(bits).view(np.float64)


@row_function
def to_fixed(x: float) -> int:
    """The integer nearest to x, ties to even, for |x| < 2^51."""
    return bits_of(x + _ROUNDER) - _ROUNDER_BITS


@row_function
def from_fixed(count: int) -> float:
    """The double equal to an integer below 2^51 in size. Unlike a cast, this is vectorised on AVX2."""
    return from_bits(count + _ROUNDER_BITS) - _ROUNDER


@row_function
def to_double(count: int) -> float:
    """The double nearest to any int64. It is a cast, made from the two halves so that it is vectorised on AVX2."""
    high = from_bits(np.int64(np.uint64(count) >> np.uint64(32)) ^ 0x4530000080000000)  # type: ignore[arg-type]
    return (high - (2.0**84 + 2.0**63 + 2.0**52)) + from_bits(count & 0xFFFFFFFF | 0x4330000000000000)


@row_function
def exact_exp(x: float) -> float:
    """e^x to a relative 3e-12, with x clamped to [-700, 700]."""
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    power = x * _LOG2_E
    shifted = power + _ROUNDER
    r = power - (shifted - _ROUNDER)
    r2 = r * r
    # 2^r on [-1/2, 1/2], interpolated at Chebyshev's nodes. Estrin's order keeps the pipeline full.
    low = (1.0 + r * 0.6931471805568328) + r2 * (0.24022650695888528 + r * 0.05550410906323894)
    middle = 0.009618129135219533 + r * 0.0013333478475647809
    high = (0.00015403475202901973 + r * 1.5303700209301496e-05) + r2 * 1.3250801202957518e-06
    return (low + (r2 * r2) * (middle + r2 * high)) * from_bits((bits_of(shifted) << 52) + _ONE_BITS)


@row_function
def exact_log(x: float) -> float:
    """ln x to a relative 2e-11, for a positive normal x."""
    bits = bits_of(x)
    biased = np.int64(np.uint64(bits + (_ONE_BITS - _SQRT_HALF_BITS)) >> np.uint64(52))
    k = from_fixed(biased - 1023)  # type: ignore[arg-type]
    mantissa = from_bits(bits - (biased << 52) + _ONE_BITS)  # type: ignore[arg-type]
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    # ln m = 2 atanh s, whose series is interpolated likewise.
    series = (0.6666666655449707 + z * 0.40000121839809727) + (z * z) * (0.2855082081579072 + z * 0.2333046721819979)
    return k * _LN2 + s * (2.0 + z * series)


def exps(values: Floats) -> Floats:
    """`exact_exp` of every element."""
    return _map(np.array(values, np.float64).ravel(), False).reshape(values.shape)


def logs(values: Floats) -> Floats:
    """`exact_log` of every element."""
    return _map(np.array(values, np.float64).ravel(), True).reshape(values.shape)


@kernel
def _map(values: Floats, log: bool) -> Floats:
    if log:
        for i in range(len(values)):
            values[i] = exact_log(values[i])
    else:
        for i in range(len(values)):
            values[i] = exact_exp(values[i])
    return values
