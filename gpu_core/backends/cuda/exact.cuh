// gpu_core/exact.py, operation for operation. CUDA's own exp and log use fused multiply-adds and are never called.
#include "types.cuh"

constexpr f64 LN2_HIGH = 0.6931471803691238;
constexpr f64 LN2_LOW = 1.9082149292705877e-10;
constexpr f64 LOG2_E = 1.4426950408889634;
constexpr f64 ROUNDER = 6755399441055744.0;
constexpr u64 ROUNDER_BITS = 0x4338000000000000;
constexpr u64 SQRT_HALF_BITS = 0x3FE6A09E667F3BCD;
constexpr u64 ONE_BITS = 0x3FF0000000000000;

// Bits are unsigned here, because signed overflow is undefined in C++ and wraps in Numba.
INLINE u64 bits_of(f64 x) { return (u64)__double_as_longlong(x); }
INLINE f64 from_bits(u64 bits) { return __longlong_as_double((i64)bits); }

INLINE i64 to_fixed(f64 x) { return (i64)(bits_of(x + ROUNDER) - ROUNDER_BITS); }
INLINE f64 from_fixed(i64 count) { return from_bits((u64)count + ROUNDER_BITS) - ROUNDER; }

INLINE f64 exact_exp(f64 x) {
  x = x > -700.0 ? x : -700.0;
  x = x < 700.0 ? x : 700.0;
  const f64 shifted = x * LOG2_E + ROUNDER;
  const f64 k = shifted - ROUNDER;
  const f64 r = (x - k * LN2_HIGH) - k * LN2_LOW;
  const f64 r2 = r * r;
  const f64 r4 = r2 * r2;
  const f64 low = (1.0 + r) + r2 * (1.0 / 2 + r * (1.0 / 6));
  const f64 middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040));
  const f64 high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800));
  return (low + r4 * (middle + r4 * high)) * from_bits((bits_of(shifted) << 52) + ONE_BITS);
}

INLINE f64 exact_log(f64 x) {
  const u64 bits = bits_of(x);
  const u64 biased = (bits + (ONE_BITS - SQRT_HALF_BITS)) >> 52;
  const f64 k = from_fixed((i64)biased - 1023);
  const f64 mantissa = from_bits(bits - (biased << 52) + ONE_BITS);
  const f64 s = (mantissa - 1.0) / (mantissa + 1.0);
  const f64 z = s * s;
  const f64 z2 = z * z;
  const f64 low = (2.0 + z * (2.0 / 3)) + z2 * (2.0 / 5 + z * (2.0 / 7));
  const f64 high = (2.0 / 9 + z * (2.0 / 11)) + z2 * (2.0 / 13 + z * (2.0 / 15));
  return k * LN2_HIGH + (s * (low + (z2 * z2) * high) + k * LN2_LOW);
}
