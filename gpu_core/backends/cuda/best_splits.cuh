// A level's split, as the device keeps it: a row of `BestSplits.splits` in contracts/search.py.
#include "bin_test.cuh"

struct LevelSplit {
  i32 column, split, low, high;

  INLINE BinTest test(const u64* addresses) const { return {(const u8*)addresses[column], 1, 0, low, high}; }
};
