// The sums over rows that metrics are made of.
#include "losses.cuh"
#include "warps.cuh"
#include "wide_sums.cuh"

enum MeasureKind { LOSS, CORRECT, PREDICTED, TRUE_POSITIVE, PROBABILITY_ERROR, LOG_ERROR, SYMMETRIC_ERROR };

INLINE bool is_marked(i32 measure, f64 border, f64 own_class, f64 target, RawScores raw, i32 dimensions) {
  i32 best = dimensions == 1 && raw[0] > border ? 1 : 0;
  for (i32 k = 1; k < dimensions; k++) best = raw[k] > raw[best] ? k : best;
  const f64 actual = dimensions == 1 ? (target > 0.5 ? 1.0 : 0.0) : target;
  return (measure == CORRECT || best == own_class) && (measure == PREDICTED || best == actual);
}

INLINE f64 row_error(i32 measure, bool logged, f64 target, f64 raw) {
  if (measure == PROBABILITY_ERROR) {
    const f64 miss = target - 1.0 / (1.0 + exact_exp(-raw));
    return miss * miss;
  }
  const f64 value = logged ? exact_exp(raw) : raw;
  if (measure == LOG_ERROR) {
    const f64 miss = exact_log((1.0 + target) / (1.0 + (value > 0.0 ? value : 0.0)));
    return miss * miss;
  }
  const f64 size = fabs(target) + fabs(value);
  return size > 0.0 ? fabs(target - value) / size : 0.0;
}

INLINE f64 measure_row(i32 measure, const RowLoss& loss, i64 row, RawScores raw) {
  const f64 target = loss.targets[row], first = loss.parameters[0], second = loss.parameters[1];
  if (measure > TRUE_POSITIVE) return row_error(measure, first > 0.0, target, raw[0]);
  if (measure != LOSS) return is_marked(measure, first, second, target, raw, loss.dimensions) ? 1.0 : 0.0;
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
