// A split as the kernels see it.
#include "types.cuh"

struct BinTest {
  const u8* bins;  // [rows, width]
  i32 width, lane, low, high;

  INLINE bool passes(i64 row) const {
    const i32 bin = bins[row * width + lane];
    return low <= bin && bin <= high;
  }
};
