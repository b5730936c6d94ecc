// A split as the kernels see it: a test of `DeviceMemory.address` in contracts/memory.py.
#include "types.cuh"

struct BinTest {
  u64 first, stride, low, high;

  // A test without a column passes no row.
  INLINE bool passes(i64 row) const { return first && ((const u8*)first)[row * stride] - low <= high - low; }
};
