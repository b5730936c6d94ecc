// Split scores of columns that have a monotone constraint.
#include "sampling.cuh"

constexpr i32 MOST_BINS = 256;

INLINE f64 leaf_value(f64 gradient, f64 weight, f64 l2) { return weight > 0.0 ? gradient / (weight + l2) : 0.0; }

// score_monotone_splits: as score_splits for one output, but a node whose halves go against the column's direction
// stays whole.
// Reads  histograms [node_count, cell_count, 2], offsets [columns + 1], directions [columns], l2 [folds].
// Adds   into terms [2, cell_count], which start from zero if first_node is 0.
// Grid   a block of exactly MOST_BINS threads per column. A thread owns a bin, and adds the nodes in the CPU's order.
KERNEL(256) score_monotone_splits(
    const i64* __restrict__ histograms, i32 node_count, i64 cell_count, const i32* offsets, const i32* directions,
    const f64* l2, i32 folds, const void* record, i32 paired, i32 first_node, f64* terms) {
  const Sampling* sampling = (const Sampling*)record;
  const f64 gradient_unit = 1 / sampling->gradient_scale, weight_unit = 1 / sampling->weight_scale;
  // Running sums over the bins: the body's gradients and weights, then the tail's.
  __shared__ i64 sums[4][MOST_BINS];
  const i32 bin = threadIdx.x, step = paired ? 2 : 1;
  const i32 first_cell = offsets[blockIdx.x], bin_count = offsets[blockIdx.x + 1] - first_cell;
  const bool owns_bin = bin < bin_count;
  f64* own_terms = terms + first_cell + bin;
  f64 numerator = owns_bin && first_node != 0 ? own_terms[0] : 0.0;
  f64 denominator = owns_bin && first_node != 0 ? own_terms[cell_count] : 0.0;

  for (i32 node = 0; node < node_count; node += step) {
    for (i32 s = 0; owns_bin && s < 4; s++) {
      sums[s][bin] = histograms[((node + s / 2 * (step - 1)) * cell_count + first_cell + bin) * 2 + s % 2];
    }
    __syncthreads();
    if (threadIdx.x < 4) {
      for (i32 i = 1; i < bin_count; i++) sums[threadIdx.x][i] += sums[threadIdx.x][i - 1];
    }
    __syncthreads();
    if (owns_bin) {
      const auto left_of = [&](i32 s, f64 unit) { return (f64)sums[s][bin] * unit; };
      const auto right_of = [&](i32 s, f64 unit) { return (f64)(sums[s][bin_count - 1] - sums[s][bin]) * unit; };
      const f64 penalty = l2[(first_node + node) / step % folds];
      f64 left = leaf_value(left_of(0, gradient_unit), left_of(1, weight_unit), penalty);
      f64 right = leaf_value(right_of(0, gradient_unit), right_of(1, weight_unit), penalty);
      if (directions[blockIdx.x] * (right - left) < 0.0) {
        const f64 gradient = (f64)sums[0][bin_count - 1] * gradient_unit;
        left = right = leaf_value(gradient, (f64)sums[1][bin_count - 1] * weight_unit, penalty);
      }
      numerator += left * left_of(2, gradient_unit) + right * right_of(2, gradient_unit);
      denominator += left * left * left_of(3, weight_unit) + right * right * right_of(3, weight_unit);
    }
    __syncthreads();
  }

  if (owns_bin) {
    own_terms[0] = numerator;
    own_terms[cell_count] = denominator;
  }
}
