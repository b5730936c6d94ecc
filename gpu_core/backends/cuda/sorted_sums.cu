// The sums of contracts/sorted_sums.py: cpu/sorted_sums.py, term for term. sorting.cu sorts between these kernels.
// A grid strides over `count` rows or places unless it says otherwise.
#include "exact.cuh"
#include "runs.cuh"
#include "warps.cuh"
#include "wide_sums.cuh"

enum GainKind { OWN, COUNTED, CASCADE };
constexpr f64 WEIGHT_LIMIT = 1ll << 61;
constexpr u64 SIGN_BIT = 1ull << 63;
constexpr u64 MINUS_INFINITY_BITS = 0xFFF0000000000000;

// A key that rises as the score falls. NaN has that of minus infinity.
INLINE u64 falling_key(f64 score) {
  const u64 bits = score == score ? bits_of(score) : MINUS_INFINITY_BITS;
  return bits & SIGN_BIT ? bits : ~bits ^ SIGN_BIT;
}

INLINE i64 rounded(f64 term) { return (i64)(term + 0.5); }

INLINE void add_from_warp(i64* sum, i64 own) {
  own = warp_sum(own);
  if (lane_index() == 0) add_globally(sum, own);
}

// list_scores: the keys that put the highest score first. A score is a sum from +0, so it is never -0.
// Reads  scores [K, entries] from start, at rows [count]; coefficients [dimensions].
// Writes keys [count], and in items [count] each one's position in rows.
KERNEL(256) list_scores(
    const f64* __restrict__ scores, i64 entries, i64 start, const f64* coefficients, i32 dimensions, const u32* rows,
    i64 count, u64* __restrict__ keys, u32* __restrict__ items) {
  for (i64 i = grid_thread(); i < count; i += grid_threads()) {
    f64 score = 0.0;
    for (i32 k = 0; k < dimensions; k++) {
      if (coefficients[k] != 0.0) score += coefficients[k] * scores[k * entries + start + rows[i]];
    }
    keys[i] = falling_key(score);
    items[i] = i;
  }
}

// order_weights: weights [2, count] in the order of the sorted items [count].
// Writes ordered [2, count + 1]. The last of each row is 0, and its prefix sum will be the total.
KERNEL(256) order_weights(const i64* __restrict__ weights, const u32* __restrict__ items, i64 count, u64* ordered) {
  for (i64 i = grid_thread(); i <= count; i += grid_threads()) {
    ordered[i] = i < count ? weights[items[i]] : 0;
    ordered[count + 1 + i] = i < count ? weights[count + items[i]] : 0;
  }
}

INLINE f64 precision(f64 hits, f64 misses) { return hits + misses > 0.0 ? hits / (hits + misses) : 1.0; }

// sum_curve: the terms of a `Curve`. The last of some tied rows takes their step.
// Reads  sorted keys [count], and above [2, count + 1], the prefix sums of order_weights.
// Adds   into sum [1], which the caller has zeroed.
KERNEL(256) sum_curve(
    const u64* __restrict__ keys, const u64* __restrict__ above, i64 count, f64 true_unit, f64 false_unit,
    i32 of_precision, i64* sum) {
  i64 own = 0;
  for (i64 end = grid_thread() + 1; end <= count; end += grid_threads()) {
    if (end < count && keys[end] == keys[end - 1]) continue;
    const i64 first = run_start(keys, end - 1);
    const i64 t0 = above[first], t1 = above[end], f0 = above[count + 1 + first], f1 = above[count + 1 + end];
    if (of_precision) {
      const f64 before = precision((f64)t0 * true_unit, (f64)f0 * false_unit);
      own += rounded((f64)(t1 - t0) * (before + precision((f64)t1 * true_unit, (f64)f1 * false_unit)));
    } else {
      own += rounded((f64)(f1 - f0) * (f64)(t0 + t1) / WEIGHT_LIMIT);
    }
  }
  add_from_warp(sum, own);
}

// list_groups: replace the key of each of items [count] by its entry in groups [count].
KERNEL(256) list_groups(const u32* __restrict__ groups, const u32* __restrict__ items, i64 count, u64* keys) {
  for (i64 i = grid_thread(); i < count; i += grid_threads()) keys[i] = groups[items[i]];
}

// order_gains: ranked [count] gets gains [count] in the order of the sorted items [count].
KERNEL(256) order_gains(const f64* __restrict__ gains, const u32* __restrict__ items, i64 count, f64* ranked) {
  for (i64 i = grid_thread(); i < count; i += grid_threads()) ranked[i] = gains[items[i]];
}

// carry_gains: multiply each of ranked [rows] as its `GainKind` says, for the groups of starts [group_count + 1].
// Grid   strides over groups. One thread walks a group, since a product of doubles has to be taken in order.
KERNEL(128) carry_gains(const i64* __restrict__ starts, i64 group_count, i32 kind, f64 decay, f64* ranked) {
  for (i64 group = grid_thread(); group < group_count; group += grid_threads()) {
    f64 found = 0.0, product = 1.0;
    for (i64 i = starts[group]; i < starts[group + 1]; i++) {
      const f64 gain = ranked[i];
      found += gain;
      ranked[i] = gain * (kind == COUNTED ? found : product);
      product *= (1.0 - gain) * decay;
    }
  }
}

// sum_gains: the terms of `RankedGains`.
// Reads  ranked and place_weights [count].
// Adds   into sum [1], which the caller has zeroed.
KERNEL(256) sum_gains(const f64* __restrict__ ranked, const f64* __restrict__ place_weights, i64 count, i64* sum) {
  i64 own = 0;
  for (i64 i = grid_thread(); i < count; i += grid_threads()) own += rounded(ranked[i] * place_weights[i]);
  add_from_warp(sum, own);
}
