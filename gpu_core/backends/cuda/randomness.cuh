// The row functions of gpu_core/randomness.py, operation for operation.
#include "types.cuh"

INLINE u64 random_bits(u64 key, u64 counter) {
  u64 z = key + (counter + 1) * 0x9E3779B97F4A7C15ull;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ull;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EBull;
  return z ^ (z >> 31);
}

INLINE f64 random_uniform(u64 key, u64 counter) {
  return ((f64)(i32)(random_bits(key, counter) >> 33) + 0.5) * (1.0 / 2147483648.0);
}

INLINE f64 random_normal(u64 key, u64 counter) {
  const u64 bits = random_bits(key, counter);
  const u64 pairs = (bits & 0x0000FFFF0000FFFFull) + ((bits >> 16) & 0x0000FFFF0000FFFFull);
  const i32 total = (i32)((pairs + (pairs >> 32)) & 0xFFFFF);
  return ((f64)total - 131070.0) * (1.7320508075688772 / 65536.0);
}
