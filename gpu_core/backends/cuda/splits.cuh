// How a warp scans the splits of a column, and finds the best.
#include "exact.cuh"
#include "randomness.cuh"
#include "warps.cuh"

constexpr i32 MOST_BINS = 256;
constexpr f64 TINY = 1e-100;
constexpr u64 MINUS_INFINITY_BITS = 0xFFF0000000000000;

struct Sides {
  f64 left, right;
};

// Running sums of one statistic of a column over this lane's bins [begin, end). A whole warp must make it together.
struct Divider {
  const i64* cell;
  i32 stride;
  i64 below, total;

  INLINE Divider(const i64* first_bin, i32 stride, i32 begin, i32 end)
      : cell(first_bin + (i64)begin * stride), stride(stride) {
    i64 own = 0;
    for (i32 bin = begin; bin < end; bin++) own += first_bin[(i64)bin * stride];
    const Scan<i64> scan = warp_scan(own);
    below = scan.before;
    total = scan.total;
  }

  // The sums on both sides of the next split.
  INLINE Sides next(bool one_hot, f64 unit) {
    const i64 here = *cell;
    cell += stride;
    below += here;
    const f64 left = (f64)(one_hot ? here : below);
    return {left * unit, ((f64)total - left) * unit};
  }
};

INLINE f64 leaf_value(f64 gradient, f64 weight, f64 l2) { return weight > 0.0 ? gradient / (weight + l2) : 0.0; }

// The first of the best splits that a lane has seen.
struct BestSplit {
  f64 score;
  i32 split;

  INLINE BestSplit() : score(from_bits(MINUS_INFINITY_BITS)), split(0) {}

  INLINE bool exists() const { return score > from_bits(MINUS_INFINITY_BITS); }

  INLINE void consider(f64 other_score, i32 other) {
    if (other_score > score || (other_score == score && other < split)) {
      score = other_score;
      split = other;
    }
  }

  // Every lane ends with the best of the whole warp.
  INLINE void agree() {
    for (i32 flipped = WARP / 2; flipped > 0; flipped /= 2) {
      const f64 other_score = __shfl_xor_sync(ALL_LANES, score, flipped);
      consider(other_score, __shfl_xor_sync(ALL_LANES, split, flipped));
    }
  }
};
