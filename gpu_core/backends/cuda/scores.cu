// Split scores from histograms. These are floating-point sums, so they are added in the CPU's order.
#include "sampling.cuh"
#include "splits.cuh"

constexpr i32 SCORING_WARPS = MOST_BINS / WARP;
constexpr i32 LONGEST_RUN = MOST_BINS / WARP;
constexpr f64 LARGEST_L2 = 1.329227995784916e36;  // 2^120

// score_splits: add each node's part to every split's numerator and squared denominator.
// Reads  histograms [node_count, cell_count, statistic_count], offsets [columns + 1], one_hot [columns], l2 [folds].
// Adds   into terms [2, cell_count], which start from zero if first_node is 0.
// Grid   a block of exactly MOST_BINS threads per column. In each round every warp works out one node and weight,
//        a run of bins to a lane; then each thread adds up the warps' parts of one bin, in order.
KERNEL(256) score_splits(
    const i64* __restrict__ histograms, i32 node_count, i64 cell_count, i32 statistic_count, const i32* offsets,
    const u8* one_hot, const f64* l2, i32 folds, i32 dimensions, const void* record, i32 paired, i32 first_node,
    f64* terms) {
  __shared__ f64 parts[SCORING_WARPS][2][MOST_BINS];
  const i32 first_cell = offsets[blockIdx.x], bin_count = offsets[blockIdx.x + 1] - first_cell;
  const i32 run = (bin_count + WARP - 1) / WARP;
  const i32 begin = min(lane_index() * run, bin_count), end = min(begin + run, bin_count);
  // So many of this lane's bins are one side of their split alone. A column's last bin keeps the totals.
  const i32 alone = one_hot[blockIdx.x] ? bin_count - 1 - begin : 0;
  // A lane leaves the part of its i-th bin at [i][lane], where thread 32 i + lane finds it.
  const bool owns_bin = begin + warp_index() < end;
  f64* own_terms = terms + first_cell + begin + warp_index();
  f64 numerator = owns_bin && first_node != 0 ? own_terms[0] : 0.0;
  f64 denominator = owns_bin && first_node != 0 ? own_terms[cell_count] : 0.0;

  const Sampling* sampling = (const Sampling*)record;
  const f64 gradient_scale = sampling->gradient_scale, weight_scale = sampling->weight_scale;
  const f64 unit = weight_scale / gradient_scale / gradient_scale;
  const i32 step = paired ? 2 : 1, weights = statistic_count - dimensions, outputs = dimensions / weights;
  const i32 part_count = node_count / step * weights;
  for (i32 first_part = 0; first_part < part_count; first_part += SCORING_WARPS) {
    const i32 part = first_part + warp_index();
    if (part < part_count) {
      const i32 node = part / weights * step, first_output = part % weights;
      const f64 scaled_l2 = l2[(first_node + node) / step % folds] * weight_scale;
      const f64 penalty = scaled_l2 < 1 / LARGEST_L2 ? 1 / LARGEST_L2 : scaled_l2 < LARGEST_L2 ? scaled_l2 : LARGEST_L2;
      const i64* body = histograms + (node * cell_count + first_cell) * statistic_count;
      const i64* tail_cells = body + (step - 1) * cell_count * statistic_count;
      // Calls visit(i, the body's sides, the tail's) for one statistic of each of this lane's bins.
      const auto for_each_bin = [&](i32 statistic, auto visit) {
        Divider of_body(body + statistic, statistic_count, begin, end);
        Divider of_tail(tail_cells + statistic, statistic_count, begin, end);
#pragma unroll
        for (i32 i = 0; i < LONGEST_RUN; i++) {
          if (i >= end - begin) continue;
          visit(i, of_body.next(i < alone, 1.0), of_tail.next(i < alone, 1.0));
        }
      };
      Sides products[LONGEST_RUN] = {}, squares[LONGEST_RUN] = {};
      for (i32 k = first_output; k < first_output + outputs; k++) {
        for_each_bin(k, [&](i32 i, Sides own, Sides tail) {
          products[i] = {products[i].left + own.left * tail.left, products[i].right + own.right * tail.right};
          squares[i] = {squares[i].left + own.left * own.left, squares[i].right + own.right * own.right};
        });
      }
      for_each_bin(dimensions + first_output, [&](i32 i, Sides own, Sides tail) {
        // Each side is multiplied by the other's denominator, so that one division serves both.
        const f64 for_left = own.left > 0.0 ? own.right + penalty : 0.0;
        const f64 for_right = own.right > 0.0 ? own.left + penalty : 0.0;
        const f64 inverse = 1.0 / ((own.left + penalty) * (own.right + penalty));
        const f64 gain = products[i].left * for_left + products[i].right * for_right;
        const f64 spread = squares[i].left * for_left * (for_left * tail.left) +
                           squares[i].right * for_right * (for_right * tail.right);
        parts[warp_index()][0][i * WARP + lane_index()] = gain * (inverse * unit);
        parts[warp_index()][1][i * WARP + lane_index()] = spread * inverse * (inverse * unit);
      });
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
    const f64* __restrict__ terms, i64 cell_count, const i32* offsets, const u64* names, i32 cosine,
    const void* record, i32 level, f64* winners) {
  const f64 noise = ((const Sampling*)record)->noise;
  const u64 key = ((const Sampling*)record)->noise_key;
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
