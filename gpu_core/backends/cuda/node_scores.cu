// The best split of each node on its own, from histograms that are kept until the node is divided.
#include "splits.cuh"

// keep_histograms: copy built [count, size] to kept from `first` on, and take each from its parent there, if any.
// Reads  parents [count]. `built` may be that very part of `kept`.
// Grid   y strides over nodes, x over their sums.
KERNEL(256) keep_histograms(const i64* built, const i64* parents, i32 count, i64 size, i64* kept, i64 first) {
  for (i32 node = blockIdx.y; node < count; node += gridDim.y) {
    for (i64 i = grid_thread(); i < size; i += grid_threads()) {
      const i64 sum = built[node * size + i];
      kept[(first + node) * size + i] = sum;
      if (parents[node] >= 0) kept[parents[node] * size + i] -= sum;
    }
  }
}

// choose_node_splits: each node's best split of each column under noise, the first winning a tie.
// Reads  histograms [places, cell_count, statistic_count], nodes [count, 2], offsets [columns + 1], one_hot, names,
//        and directions, which may be null.
// Writes winners [count, columns, 3].
// Grid   a warp per (node, column), a run of bins to a lane. Outputs are added in the CPU's order.
KERNEL(32) choose_node_splits(
    const i64* __restrict__ histograms, i64 cell_count, i32 statistic_count, const i64* nodes, const i32* offsets,
    const u8* one_hot, const u64* names, const i32* directions, i32 columns, i32 dimensions, f64 gradient_unit,
    f64 weight_unit, f64 l2, i32 cosine, f64 noise, u64 key, f64* winners) {
  __shared__ f64 numerators[MOST_BINS];
  __shared__ f64 denominators[MOST_BINS];
  __shared__ f64 lighter[MOST_BINS];
  const i64 node = blockIdx.x / columns;
  const i32 column = blockIdx.x % columns, bin_count = offsets[column + 1] - offsets[column];
  const i32 run = (bin_count + WARP - 1) / WARP;
  const i32 begin = min(lane_index() * run, bin_count), end = min(begin + run, bin_count);
  const i64* cells = histograms + (nodes[2 * node] * cell_count + offsets[column]) * statistic_count;

  for (i32 bin = begin; bin < end; bin++) numerators[bin] = denominators[bin] = lighter[bin] = 0.0;
  for (i32 k = 0; k < dimensions; k++) {
    Divider gradients(cells + k, statistic_count, begin, end);
    Divider weights(cells + min(dimensions + k, statistic_count - 1), statistic_count, begin, end);
    for (i32 bin = begin; bin < end; bin++) {
      // The last bin keeps the totals, and so scores the node as it is.
      const bool alone = one_hot[column] && bin < bin_count - 1;
      const Sides gradient = gradients.next(alone, gradient_unit), weight = weights.next(alone, weight_unit);
      const f64 left = leaf_value(gradient.left, weight.left, l2), right = leaf_value(gradient.right, weight.right, l2);
      numerators[bin] += left * gradient.left + right * gradient.right;
      denominators[bin] += left * left * weight.left + right * right * weight.right;
      const bool is_against = directions && directions[column] * (right - left) < 0.0;
      lighter[bin] += is_against ? 0.0 : weight.left < weight.right ? weight.left : weight.right;
    }
  }

  const u64 column_key = random_bits(random_bits(key, nodes[2 * node + 1]), names[column]);
  BestSplit best;
  for (i32 bin = begin; bin < end; bin++) {
    if (cosine) numerators[bin] /= __dsqrt_rn(denominators[bin] + TINY);
    if (lighter[bin] > 0.0) best.consider(numerators[bin] + noise * random_normal(column_key, bin + 1), bin);
  }
  best.agree();
  __syncthreads();
  if (lane_index() == 0) {
    f64* winner = winners + 3 * (i64)blockIdx.x;
    winner[0] = best.exists() ? numerators[best.split] + noise * random_normal(column_key, 0) : best.score;
    winner[1] = best.split;
    winner[2] = numerators[bin_count - 1];
  }
}
