// Ordered target statistics, binned on the fixed grid.
//
// Task blockIdx.y has its rows sorted by key, with each key's learn rows in the permutation's order and its eval rows
// last. A row's history is then the learn rows between the start of its run and itself:
//
//     key          a  a  a  a  b  b  c          e: an eval row
//     good         1  0  1  e  0  1  e
//     rows seen    0  1  2  3  0  1  0
//     good seen    0  1  1  2  0  0  0
//
// Every grid strides over the sorted positions along x.
#include "runs.cuh"
#include "warps.cuh"

constexpr i32 PACK_WIDTH = 4;
constexpr i32 COUNTER = -1;

// find_runs: the runs of equal keys, and how many learn rows each has.
// Reads  keys and rows [tasks, row_count].
// Writes starts [tasks, row_count], and sizes [tasks, row_count] at the start of each run.
// Adds   into summaries [tasks, 2], which the caller has zeroed: the runs with learn rows, and the largest size.
KERNEL(256) find_runs(
    const u64* __restrict__ keys, const u32* __restrict__ rows, i64 row_count, i64 learn_count,
    u32* __restrict__ starts, u32* __restrict__ sizes, u32* summaries) {
  const i64 task = blockIdx.y * row_count;
  keys += task, rows += task, starts += task, sizes += task;
  u32 distinct = 0, largest = 0;
  for (i64 position = grid_thread(); position < row_count; position += grid_threads()) {
    const i64 start = run_start(keys, position), next = position + 1;
    starts[position] = start;
    if (rows[position] >= learn_count) {
      if (position == start) sizes[start] = 0;
    } else if (next == row_count || keys[next] != keys[position] || rows[next] >= learn_count) {
      sizes[start] = next - start;
      largest = max(largest, (u32)(next - start));
      distinct++;
    }
  }
  distinct = warp_sum(distinct);
  for (i32 flipped = WARP / 2; flipped > 0; flipped /= 2) {
    largest = max(largest, __shfl_xor_sync(ALL_LANES, largest, flipped));
  }
  if (lane_index() == 0 && distinct != 0) {
    atomicAdd(summaries + 2 * blockIdx.y, distinct);
    atomicMax(summaries + 2 * blockIdx.y + 1, largest);
  }
}

// mark_good_rows: a bit for each position, set for the learn rows whose class is in range blockIdx.z.
// Reads  rows [tasks, row_count], classes [learn_count], class_ranges [gridDim.z, 2], both ends included.
// Writes marks [tasks, gridDim.z, word_count], 32 positions to a word, and counts, the set bits of each word.
KERNEL(256) mark_good_rows(
    const u32* __restrict__ rows, i64 row_count, const i32* __restrict__ classes, i64 learn_count,
    const i32* class_ranges, i64 word_count, u32* __restrict__ marks, u32* __restrict__ counts) {
  const i32 lowest = class_ranges[2 * blockIdx.z], highest = class_ranges[2 * blockIdx.z + 1];
  const i64 first_word = ((i64)blockIdx.y * gridDim.z + blockIdx.z) * word_count;
  for (i64 position = grid_thread(); position < word_count * WARP; position += grid_threads()) {
    const i64 row = position < row_count ? rows[blockIdx.y * row_count + position] : learn_count;
    const u32 good = __ballot_sync(ALL_LANES, row < learn_count && lowest <= classes[row] && classes[row] <= highest);
    if (lane_index() == 0) {
      marks[first_word + position / WARP] = good;
      counts[first_word + position / WARP] = __popc(good);
    }
  }
}

// In float32, as the model computes it. `numbers` are the prior, its weight, the shift and the scale.
// CuPy has subnormals flushed to zero, which is harmless here: they are too small to move a value across a bin's edge.
INLINE u32 ctr_bin(u32 good, u32 total, const f32* numbers, i32 top) {
  f32 value = (((f32)good + numbers[0]) / ((f32)total + numbers[1]) + numbers[2]) * numbers[3];
  value = value > 0.0f ? value : 0.0f;
  return (u32)(value < (f32)top ? value : (f32)top);
}

// build_ctrs: every row's bin in each CTR column, written four columns at a time.
// Reads  the outputs of find_runs and mark_good_rows, with the counts turned into prefix sums;
//        columns [column_count, 2]: a class range's number or COUNTER, and the top bin; numbers [column_count, 4];
//        tasks [tasks, 4], which end with a slot; these columns start `first_pack` slots further.
// Writes packs [slots, row_count], and to the task's slot of key_counts its number of distinct learn keys.
KERNEL(256) build_ctrs(
    const u32* __restrict__ rows, i64 row_count, i64 learn_count, const u32* __restrict__ starts,
    const u32* __restrict__ sizes, const u32* summaries, const u32* __restrict__ marks,
    const u32* __restrict__ counts, i32 range_count, i64 word_count, const i32* columns, const f32* numbers,
    i32 column_count, const i32* tasks, i32 first_pack, u32* __restrict__ packs, i64* key_counts) {
  const i64 task = blockIdx.y * row_count;
  const i64 slot = tasks[4 * blockIdx.y + 3] + first_pack;
  const u32 largest = summaries[2 * blockIdx.y + 1];
  if (grid_thread() == 0) key_counts[slot - first_pack] = summaries[2 * blockIdx.y];
  const auto good_before = [&](i32 range, u32 position) {
    const i64 word = ((i64)blockIdx.y * range_count + range) * word_count + position / WARP;
    return counts[word] + __popc(marks[word] & ((1u << position % WARP) - 1));
  };

  for (i64 position = grid_thread(); position < row_count; position += grid_threads()) {
    const u32 row = rows[task + position], start = starts[task + position], size = sizes[task + start];
    const u32 seen = row < learn_count ? position - start : size;
    u32 pack = 0;
    for (i32 column = 0; column < column_count; column++) {
      const i32 range = columns[2 * column], top = columns[2 * column + 1], lane = column % PACK_WIDTH;
      const u32 good = range == COUNTER ? size : good_before(range, position) - good_before(range, start);
      pack |= ctr_bin(good, range == COUNTER ? largest : seen, numbers + 4 * column, top) << 8 * lane;
      if (lane == PACK_WIDTH - 1 || column == column_count - 1) {
        packs[(slot + column / PACK_WIDTH) * row_count + row] = pack;
        pack = 0;
      }
    }
  }
}
