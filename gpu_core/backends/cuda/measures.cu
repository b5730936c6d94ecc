// The sums over rows that metrics are made of.
#include "losses.cuh"
#include "warps.cuh"
#include "wide_sums.cuh"

enum MeasureKind { LOSS, ABSOLUTE_ERROR, CORRECT };

INLINE bool is_correct(f64 target, RawScores raw, i32 dimensions) {
  if (dimensions == 1) return (raw[0] > 0.0) == (target > 0.5);
  i32 best = 0;
  for (i32 k = 1; k < dimensions; k++) best = raw[k] > raw[best] ? k : best;
  return best == target;
}

INLINE f64 measure_row(i32 measure, const RowLoss& loss, i64 row, RawScores raw) {
  const f64 target = loss.targets[row];
  if (measure == ABSOLUTE_ERROR) return fabs(target - raw[0]);
  if (measure == CORRECT) return is_correct(target, raw, loss.dimensions) ? 1.0 : 0.0;
  if (loss.kind == SOFTMAX) return Softmax(target, raw, loss.dimensions).cost();
  f64 cost = 0.0;
  for (i32 k = 0; k < loss.dimensions; k++) cost += loss.terms(row, raw, k, true).cost;
  return cost;
}

// sum_measure: the weighted sum of a measure over `count` rows, in two fixed-point limbs.
// Reads  scores [K, entries] from score_start, targets [target_count, rows] from row_start, weight [count].
// Adds   into sums [2], which the caller has zeroed.
// Grid   strides over rows; a warp makes one add to each limb.
KERNEL(256) sum_measure(
    i32 measure,
    i32 kind, const f64* __restrict__ parameters, const f64* __restrict__ targets, i32 target_count, i64 rows,
    const f64* __restrict__ scores, i64 entries, i32 dimensions, i64 score_start,
    i64 row_start, const f64* __restrict__ weight, i64 count, f64 scale, f64 limit, i64* sums) {
  const RowLoss loss{kind, dimensions, parameters, targets, target_count, rows};
  i64 high_sum = 0, low_sum = 0;
  for (i64 row = grid_thread(); row < count; row += grid_threads()) {
    const RawScores raw{scores + score_start + row, entries, nullptr};
    f64 value = measure_row(measure, loss, row_start + row, raw) * weight[row] * scale;
    value = value < limit ? value : limit;
    value = value > -limit ? value : -limit;
    const i64 high = to_fixed(value);
    high_sum += high;
    low_sum += to_fixed((value - from_fixed(high)) * limit);
  }
  high_sum = warp_sum(high_sum);
  low_sum = warp_sum(low_sum);
  if (lane_index() == 0) {
    add_globally(sums, high_sum);
    add_globally(sums + 1, low_sum);
  }
}
