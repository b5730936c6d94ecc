// Split scores from histograms. These are floating-point sums, so they are added in the CPU's order.
#include "splits.cuh"

constexpr i32 SCORING_WARPS = MOST_BINS / WARP;

// score_splits: add each node's and output's part to every split's numerator and squared denominator.
// Reads  histograms [node_count, cell_count, statistic_count], offsets [columns + 1], one_hot [columns], l2 [folds].
// Adds   into terms [2, cell_count], which start from zero if first_node is 0.
// Grid   a block of exactly MOST_BINS threads per column. In each round every warp works out one (node, output),
//        a run of bins to a lane; then each thread adds up the warps' parts of one bin, in order.
KERNEL(256) score_splits(
    const i64* __restrict__ histograms, i32 node_count, i64 cell_count, i32 statistic_count, const i32* offsets,
    const u8* one_hot, const f64* l2, i32 folds, i32 dimensions, f64 gradient_unit, f64 weight_unit, i32 paired,
    i32 first_node, f64* terms) {
  __shared__ f64 parts[SCORING_WARPS][2][MOST_BINS];
  const i32 first_cell = offsets[blockIdx.x], bin_count = offsets[blockIdx.x + 1] - first_cell;
  const bool is_one_hot = one_hot[blockIdx.x];
  const i32 run = (bin_count + WARP - 1) / WARP;
  const i32 begin = min(lane_index() * run, bin_count), end = min(begin + run, bin_count);
  // A lane leaves the part of its i-th bin at [i][lane], where thread 32 i + lane finds it.
  const bool owns_bin = begin + warp_index() < end;
  f64* own_terms = terms + first_cell + begin + warp_index();
  f64 numerator = owns_bin && first_node != 0 ? own_terms[0] : 0.0;
  f64 denominator = owns_bin && first_node != 0 ? own_terms[cell_count] : 0.0;

  const i32 step = paired ? 2 : 1, part_count = node_count / step * dimensions;
  for (i32 first_part = 0; first_part < part_count; first_part += SCORING_WARPS) {
    const i32 part = first_part + warp_index();
    if (part < part_count) {
      const i32 node = part / dimensions * step, k = part % dimensions, w = min(dimensions + k, statistic_count - 1);
      const f64 penalty = l2[(first_node + node) / step % folds];
      const i64* body = histograms + (node * cell_count + first_cell) * statistic_count;
      const i64* tail = body + (step - 1) * cell_count * statistic_count;
      Divider body_gradients(body + k, statistic_count, begin, end);
      Divider body_weights(body + w, statistic_count, begin, end);
      Divider tail_gradients = paired ? Divider(tail + k, statistic_count, begin, end) : body_gradients;
      Divider tail_weights = paired ? Divider(tail + w, statistic_count, begin, end) : body_weights;
#pragma unroll 1  // unrolled, it spills registers
      for (i32 i = 0; i < end - begin; i++) {
        const bool alone = is_one_hot && begin + i < bin_count - 1;  // the last bin keeps the totals
        Sides gradient = body_gradients.next(alone, gradient_unit);
        Sides weight = body_weights.next(alone, weight_unit);
        const f64 left = leaf_value(gradient.left, weight.left, penalty);
        const f64 right = leaf_value(gradient.right, weight.right, penalty);
        if (paired) {
          gradient = tail_gradients.next(alone, gradient_unit);
          weight = tail_weights.next(alone, weight_unit);
        }
        parts[warp_index()][0][i * WARP + lane_index()] = left * gradient.left + right * gradient.right;
        parts[warp_index()][1][i * WARP + lane_index()] = left * left * weight.left + right * right * weight.right;
      }
    }
    __syncthreads();
    for (i32 warp = 0; owns_bin && warp < min(SCORING_WARPS, part_count - first_part); warp++) {
      numerator += parts[warp][0][threadIdx.x];
      denominator += parts[warp][1][threadIdx.x];
    }
    __syncthreads();
  }

  if (owns_bin) {
    own_terms[0] = numerator;
    own_terms[cell_count] = denominator;
  }
}

// choose_splits: each column's best split under noise, the first winning a tie.
// Reads  terms [2, cell_count], offsets [columns + 1], names [columns].
// Writes winners [columns, 3]: the score or -inf, the split, and the score of not splitting.
// Grid   a warp per column.
KERNEL(32) choose_splits(
    const f64* __restrict__ terms, i64 cell_count, const i32* offsets, const u64* names, i32 cosine, f64 noise,
    u64 key, i32 level, f64* winners) {
  const i32 column = blockIdx.x, split_count = offsets[column + 1] - offsets[column] - 1;
  const u64 column_key = random_bits(random_bits(key, level), names[column]);
  const f64* numerators = terms + offsets[column];
  const auto clean_score = [&](i32 split) {
    return cosine ? numerators[split] / __dsqrt_rn(numerators[cell_count + split] + TINY) : numerators[split];
  };

  BestSplit best;
  for (i32 split = lane_index(); split < split_count; split += WARP) {
    best.consider(clean_score(split) + noise * random_normal(column_key, split + 1), split);
  }
  best.agree();
  if (lane_index() == 0) {
    f64* winner = winners + 3 * column;
    winner[0] = best.exists() ? clean_score(best.split) + noise * random_normal(column_key, 0) : best.score;
    winner[1] = best.split;
    winner[2] = clean_score(split_count);
  }
}
