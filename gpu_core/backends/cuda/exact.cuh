// gpu_core/exact.py, operation for operation. CUDA's own exp and log use fused multiply-adds and are never called.
#include "types.cuh"

constexpr f64 LN2 = 0.6931471805599453;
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
  const f64 power = x * LOG2_E;
  const f64 shifted = power + ROUNDER;
  const f64 r = power - (shifted - ROUNDER);
  const f64 r2 = r * r;
  const f64 low = (1.0 + r * 0.6931471805568328) + r2 * (0.24022650695888528 + r * 0.05550410906323894);
  const f64 middle = 0.009618129135219533 + r * 0.0013333478475647809;
  const f64 high = (0.00015403475202901973 + r * 1.5303700209301496e-05) + r2 * 1.3250801202957518e-06;
  return (low + (r2 * r2) * (middle + r2 * high)) * from_bits((bits_of(shifted) << 52) + ONE_BITS);
}

INLINE f64 exact_log(f64 x) {
  const u64 bits = bits_of(x);
  const u64 biased = (bits + (ONE_BITS - SQRT_HALF_BITS)) >> 52;
  const f64 k = from_fixed((i64)biased - 1023);
  const f64 mantissa = from_bits(bits - (biased << 52) + ONE_BITS);
  const f64 s = (mantissa - 1.0) / (mantissa + 1.0);
  const f64 z = s * s;
  const f64 series =
      (0.6666666655449707 + z * 0.40000121839809727) + (z * z) * (0.2855082081579072 + z * 0.2333046721819979);
  return k * LN2 + s * (2.0 + z * series);
}
