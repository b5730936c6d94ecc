// A level's split, as the device keeps it: a row of the splits in contracts/search.py.
#include "bin_test.cuh"

struct LevelSplit {
  i32 column, bin, low, high;

  INLINE BinTest test(const u64* locations) const {
    if (column < 0) return {};
    return {locations[2 * column], locations[2 * column + 1], (u64)low, (u64)high};
  }
};
