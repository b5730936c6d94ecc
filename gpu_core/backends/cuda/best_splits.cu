// The splits of an oblivious tree, chosen and applied without the host.
#include "best_splits.cuh"
#include "splits.cuh"

// select_split: the best of the columns that `share` keeps, the first winning a tie. With weights, they are compared
// by weighted gains.
// Reads  winners [2, column_count] of choose_splits, terms [2, cell_count], and one_hot, features and weights (or
//        null) [column_count].
// Writes level_split [4].
// Grid   one warp.
KERNEL(32) select_split(
    const f64* __restrict__ winners, i32 column_count, const f64* terms, i64 cell_count, i32 unsplit_cell, i32 cosine,
    const u8* one_hot, const u64* features, const f64* weights, f64 share, u64 key, i32* level_split) {
  const f64 numerator = terms[unsplit_cell];
  const f64 unsplit = cosine ? numerator / __dsqrt_rn(terms[cell_count + unsplit_cell] + TINY) : numerator;
  BestSplit best;
  for (i32 column = lane_index(); column < column_count; column += WARP) {
    f64 score = winners[column];
    if (weights) {
      if (weights[column] == 0.0) continue;
      score = score > unsplit ? (score - unsplit) * weights[column] : (score - unsplit) / weights[column];
    }
    if (random_uniform(key, features[column]) < share) best.consider(score, column);
  }
  best.agree();
  if (lane_index() == 0) {
    const i32 column = best.split, bin = (i32)winners[column_count + column], split = best.exists() ? bin : -1;
    *(LevelSplit*)level_split =
        one_hot[column] ? LevelSplit{column, split, bin, bin} : LevelSplit{column, split, bin + 1, MOST_BINS - 1};
  }
}

// mark_best_splits: each row's leaf, a bit for each level.
// Reads  best_splits [depth, 4], and the columns at addresses [columns].
// Writes leaves [count].
// Grid   strides over rows.
KERNEL(256) mark_best_splits(
    const i32* __restrict__ best_splits, i32 depth, const u64* __restrict__ addresses, u16* __restrict__ leaves,
    i64 count) {
  for (i64 row = grid_thread(); row < count; row += grid_threads()) {
    u32 leaf = 0;
    for (i32 level = 0; level < depth; level++) {
      leaf |= ((const LevelSplit*)best_splits)[level].test(addresses).passes(row) << level;
    }
    leaves[row] = leaf;
  }
}
