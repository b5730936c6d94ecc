// The splits of an oblivious tree, chosen and applied without the host.
#include "best_splits.cuh"
#include "sampling.cuh"
#include "splits.cuh"

// select_split: the column with the largest weighted gain among those that `rsm` keeps, the first winning a tie.
// Reads  winners [column_count, 3] of choose_splits, and the arrays of `SelectionRule` [column_count].
// Writes row `level` of splits [levels, 4].
// Grid   one warp.
KERNEL(32) select_split(
    const f64* __restrict__ winners, i32 column_count, const u8* one_hot, const f64* penalties, const f64* weights,
    const u64* rsm_names, f64 rsm, const void* record, i32* splits, i32 level) {
  LevelSplit* own = (LevelSplit*)splits + level;
  const bool has_ended = level > 0 && own[-1].column < 0;
  const u64 key = random_bits(((const Sampling*)record)->rsm_key, level);
  BestSplit best;
  for (i32 column = lane_index(); column < column_count && !has_ended; column += WARP) {
    const f64 weight = weights[column];
    if (weight == 0.0 || !(random_uniform(key, rsm_names[column]) < rsm)) continue;
    const f64 gain = winners[3 * column] * penalties[column] - winners[3 * column + 2];
    best.consider(gain > 0.0 ? gain * weight : gain / weight, column);
  }
  best.agree();
  if (lane_index() != 0) return;
  const i32 column = best.exists() ? best.split : -1, bin = best.exists() ? (i32)winners[3 * column + 1] : 0;
  const bool is_one_hot = best.exists() && one_hot[column];
  *own = is_one_hot ? LevelSplit{column, bin, bin, bin} : LevelSplit{column, bin, bin + 1, MOST_BINS - 1};
}

// mark_leaves: each row's leaf, with a bit from `first_bit` on for each of the listed levels.
// Reads  splits [levels, 4], locations [columns, 2], levels [level_count].
// Writes leaves [count], but for their lower bits.
// Grid   strides over rows.
KERNEL(256) mark_leaves(
    const i32* __restrict__ splits, const u64* __restrict__ locations, const i32* __restrict__ levels, i32 level_count,
    i32 first_bit, u16* __restrict__ leaves, i64 count) {
  for (i64 row = grid_thread(); row < count; row += grid_threads()) {
    u32 leaf = first_bit ? leaves[row] & ((1u << first_bit) - 1) : 0;
    for (i32 i = 0; i < level_count; i++) {
      leaf |= ((const LevelSplit*)splits)[levels[i]].test(locations).passes(row) << (first_bit + i);
    }
    leaves[row] = leaf;
  }
}
