// float32 arithmetic that keeps its subnormals. CuPy compiles with -ftz=true, which flushes them even in conversions
// and comparisons. So a float32 is held in a double, and is stored and compared as its bits. A sum or quotient of two
// of them, taken in double and rounded again, is the correctly rounded float32 one.
#include "types.cuh"

constexpr f64 LEAST_NORMAL_SINGLE = 0x1p-126;
// The doubles just above this are 2^-149 apart, as subnormal float32 values are.
constexpr f64 SUBNORMAL_GRID = 0x1p-97;
constexpr u32 SINGLE_SIGN = 1u << 31;

INLINE bool is_subnormal(f64 x) { return x != 0.0 && -LEAST_NORMAL_SINGLE < x && x < LEAST_NORMAL_SINGLE; }

// The bits of the nearest float32.
INLINE u32 single_bits(f64 x) {
  if (!is_subnormal(x)) return __float_as_uint((f32)x);
  return (x < 0.0 ? SINGLE_SIGN : 0) | (u32)__double_as_longlong((x < 0.0 ? -x : x) + SUBNORMAL_GRID);
}

// The nearest float32.
INLINE f64 to_single(f64 x) {
  if (!is_subnormal(x)) return (f32)x;
  const f64 size = ((x < 0.0 ? -x : x) + SUBNORMAL_GRID) - SUBNORMAL_GRID;
  return x < 0.0 ? -size : size;
}

// Integers that compare as the float32 values with these bits do, the two zeros being equal.
INLINE i32 single_rank(u32 bits) { return bits & SINGLE_SIGN ? -(i32)(bits ^ SINGLE_SIGN) : (i32)bits; }
