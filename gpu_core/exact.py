"""Arithmetic that gives the same bits on every device: exp, log and fixed-point rounding from + - * / alone.

A C library's exp and log differ between platforms in the last bit, which is enough to change a split.
`backends/cuda/exact.cuh` repeats these functions operation for operation. None branches, so loops over them
are vectorised.
"""

import numpy as np

from gpu_core.jit import row_function

# ln 2 in two parts; the first has enough trailing zeros to be multiplied by an exponent exactly.
_LN2_HIGH = 0.6931471803691238
_LN2_LOW = 1.9082149292705877e-10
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
def exact_exp(x: float) -> float:
    """e^x to a relative 1e-14, with x clamped to [-700, 700]."""
    x = x if x > -700.0 else -700.0
    x = x if x < 700.0 else 700.0
    shifted = x * _LOG2_E + _ROUNDER
    k = shifted - _ROUNDER
    r = (x - k * _LN2_HIGH) - k * _LN2_LOW
    r2 = r * r
    r4 = r2 * r2
    # Taylor's series in Estrin's order, whose short chains keep the pipeline full.
    low = (1.0 + r) + r2 * (1 / 2 + r * (1 / 6))
    middle = (1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))
    high = (1 / 40320 + r * (1 / 362880)) + r2 * (1 / 3628800 + r * (1 / 39916800))
    return (low + r4 * (middle + r4 * high)) * from_bits((bits_of(shifted) << 52) + _ONE_BITS)


@row_function
def exact_log(x: float) -> float:
    """ln x to a relative 1e-13, for a positive normal x."""
    bits = bits_of(x)
    biased = np.int64(np.uint64(bits + (_ONE_BITS - _SQRT_HALF_BITS)) >> np.uint64(52))
    k = from_fixed(biased - 1023)  # type: ignore[arg-type]
    mantissa = from_bits(bits - (biased << 52) + _ONE_BITS)  # type: ignore[arg-type]
    s = (mantissa - 1.0) / (mantissa + 1.0)
    z = s * s
    z2 = z * z
    low = (2.0 + z * (2 / 3)) + z2 * (2 / 5 + z * (2 / 7))
    high = (2 / 9 + z * (2 / 11)) + z2 * (2 / 13 + z * (2 / 15))
    return k * _LN2_HIGH + (s * (low + (z2 * z2) * high) + k * _LN2_LOW)
