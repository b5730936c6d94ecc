// The target statistics whose borders are chosen from their values. Rows are sorted as in ctrs.cu, in a single list.
// Every grid strides over positions or rows along x.
#include "singles.cuh"
#include "warps.cuh"

// sum_targets: prefix sums of the learn rows' targets in sorted order, within words of 32 positions. Sums wrap.
// Reads  rows [row_count], targets [learn_count].
// Writes within [row_count]: the sum before each position in its word; words [word_count]: each word's sum.
KERNEL(256) sum_targets(
    const u32* __restrict__ rows, i64 row_count, const i64* __restrict__ targets, i64 learn_count, i64 word_count,
    u64* __restrict__ within, u64* __restrict__ words) {
  for (i64 position = grid_thread(); position < word_count * WARP; position += grid_threads()) {
    const i64 row = position < row_count ? rows[position] : learn_count;
    const Scan<u64> scan = warp_scan<u64>(row < learn_count ? targets[row] : 0);
    if (position < row_count) within[position] = scan.before;
    if (lane_index() == 0) words[position / WARP] = scan.total;
  }
}

// compute_ctr_values: (good + prior) / (total + prior_weight) for every row, each step rounded to float32.
// Reads  rows [row_count] and the outputs of find_runs; with `mean`, those of sum_targets, `words` as prefix sums.
// Writes values [row_count], as the bits of float32.
KERNEL(256) compute_ctr_values(
    const u32* __restrict__ rows, i64 row_count, i64 learn_count, const u32* __restrict__ starts,
    const u32* __restrict__ sizes, i32 mean, const u64* __restrict__ within, const u64* __restrict__ words, f64 unit,
    f64 prior, f64 prior_weight, u32* __restrict__ values) {
  const auto sum_before = [&](i64 position) { return words[position / WARP] + within[position]; };
  for (i64 position = grid_thread(); position < row_count; position += grid_threads()) {
    const u32 row = rows[position], start = starts[position], size = sizes[start];
    const f64 good = mean ? (f64)(i64)(sum_before(position) - sum_before(start)) * unit : (f64)size;
    const i64 total = !mean ? learn_count : row < learn_count ? position - start : size;
    const f64 numerator = to_single(to_single(good) + to_single(prior));
    values[row] = single_bits(numerator / to_single(to_single((f64)total) + to_single(prior_weight)));
  }
}

// bin_ctr_values: the number of borders below each value.
// Reads  values [row_count] and ascending borders [border_count], both as the bits of float32.
// Writes byte `lane` of pack [row_count]. Lane 0 also clears the others.
KERNEL(256) bin_ctr_values(
    const u32* __restrict__ values, i64 row_count, const u32* __restrict__ borders, i32 border_count, i32 lane,
    u32* __restrict__ pack) {
  for (i64 row = grid_thread(); row < row_count; row += grid_threads()) {
    const i32 value = single_rank(values[row]);
    u32 below = 0;
    for (i32 border = 0; border < border_count; border++) below += single_rank(borders[border]) < value;
    pack[row] = (lane == 0 ? 0 : pack[row] & ~(0xFFu << 8 * lane)) | below << 8 * lane;
  }
}
