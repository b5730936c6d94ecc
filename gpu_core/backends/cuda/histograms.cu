// Sums of the sample's statistics for each node, column and bin.
//
// A block sums one group of columns, for one or two statistics, into shared cells [statistic][bin][32 banks].
// A thread takes one word of a row, which holds four columns' bins, and each quarter of a warp reads its words
// from a different byte. So the 32 lanes of an atomic add are always in 32 banks, however skewed the bins:
//
//     lanes                 0-7     8-15    16-23   24-31
//     byte at steps 0-3     0123    1230    2301    3012        bank = 4 * (lane % 8) + byte
//
// A row of 32 columns takes 8 lanes. A narrower one takes 4, 2 or 1, and each column then has several banks.
#include "nodes.cuh"
#include "wide_sums.cuh"

constexpr i32 BANKS = 32;
constexpr i32 BINS_PER_WORD = 4;
// Rows are gathered from all over memory, so a thread asks for several before it waits for any.
constexpr i32 ROWS_IN_FLIGHT = 4;
// Fewer rows than this make fewer global adds than flushing the shared cells would.
constexpr u32 FEW_ROWS = 128;

// What one thread reads of each row.
struct RowReader {
  const u32* words;  // [rows, word_count]
  i32 word_count, lanes_per_row;
  const i64* statistics;  // [entries, statistic_count], from the block's first statistic
  i32 statistic_count;
  bool has_second;

  // Calls add(statistic, bin, bank, value) for every column of every row of the piece.
  template <i32 AT_ONCE, class Add>
  INLINE void read(const u64* members, Range piece, Add add) const {
    const u32 step_rows = blockDim.x / lanes_per_row, size = piece.size();
    const i32 word = threadIdx.x % lanes_per_row;
    if (word >= word_count) return;
    for (u32 at = threadIdx.x / lanes_per_row; at < size; at += AT_ONCE * step_rows) {
      u32 bins[AT_ONCE];
      i64 first[AT_ONCE], second[AT_ONCE];
#pragma unroll
      for (i32 i = 0; i < AT_ONCE; i++) {
        // Past the end it reads the last row again, since a branch would keep the loads apart.
        const u64 member = members[piece.begin + min(at + i * step_rows, size - 1)];
        bins[i] = words[row_of(member) * word_count + word];
        first[i] = statistics[entry_of(member) * statistic_count];
        second[i] = statistics[entry_of(member) * statistic_count + has_second];
      }
#pragma unroll
      for (i32 i = 0; i < AT_ONCE; i++) {
        if (at + i * step_rows >= size) break;
#pragma unroll
        for (i32 step = 0; step < BINS_PER_WORD; step++) {
          const i32 byte = (threadIdx.x / 8 + step) % BINS_PER_WORD;
          const i32 bin = (bins[i] >> 8 * byte) & 0xFF, bank = BINS_PER_WORD * (threadIdx.x % 8) + byte;
          add(0, bin, bank, first[i]);
          if (has_second) add(1, bin, bank, second[i]);
        }
      }
    }
  }
};

// plan_histograms: list the `count` nodes whose rows must be read, and clear the room for their sums.
// Reads  ranges [count, 2], or with `from_parents` [2 * count, 2], of which it lists the smaller of each two siblings.
// Writes list [count + 1, 2], and zeros to sums [size].
// Grid   strides over sums. Its first warp also writes the list.
KERNEL(256) plan_histograms(const u32* ranges, i32 count, i32 from_parents, u32* list, i64* sums, i64 size) {
  for (i64 i = grid_thread(); i < size; i += grid_threads()) sums[i] = 0;
  if (grid_thread() >= WARP) return;
  const Range* nodes = (const Range*)ranges;
  list_work(nodes, count, (WorkItem*)list, [&](i32 node) {
    return from_parents && nodes[node + count].size() <= nodes[node].size() ? node + count : node;
  });
}

// clear_groups: zero the cells of the fresh groups, in histograms [count, cell_count, statistic_count].
// Reads  fresh [groups], offsets [groups * width + 1].
// Grid   x is the group, and y strides over nodes.
KERNEL(256) clear_groups(
    const u8* fresh, const i32* offsets, i32 width, i32 count, i64 cell_count, i32 statistic_count, i64* histograms) {
  const i32 first_cell = offsets[blockIdx.x * width];
  const i64 size = (i64)(offsets[(blockIdx.x + 1) * width] - first_cell) * statistic_count;
  for (i32 node = blockIdx.y; node < count && fresh[blockIdx.x]; node += gridDim.y) {
    i64* sums = histograms + (node * cell_count + first_cell) * statistic_count;
    for (i64 i = threadIdx.x; i < size; i += blockDim.x) sums[i] = 0;
  }
}

// build_histograms: sum the statistics of the listed nodes' rows per column and bin.
// Reads  words [slots, row_count, word_count], slots [groups], offsets [columns + 1],
//        statistics [entries, statistic_count], members, and the ranges and list of plan_histograms.
//        Given fresh [groups], it takes only the groups whose flag equals `takes_fresh`.
// Adds   into histograms [count, cell_count, statistic_count], which plan_histograms has zeroed.
// Grid   (stretch of the work list, group, batch of `per_block` statistics), per_block being 1 or 2.
// Shared 8 * per_block * bin_count * BANKS bytes, where no column has more than bin_count bins.
KERNEL(1024) build_histograms(
    const u32* __restrict__ words, i64 row_count, i32 word_count, const i32* slots, const i32* offsets, i32 bin_count,
    const i64* __restrict__ statistics, i32 statistic_count, i32 per_block, const u64* __restrict__ members,
    const u32* ranges, i32 count, const u32* list, i64* histograms, i64 cell_count, const u8* fresh, i32 takes_fresh) {
  extern __shared__ u32 shared_words[];
  if (slots[blockIdx.y] < 0 || (fresh && fresh[blockIdx.y] != takes_fresh)) return;
  const i32 first_statistic = blockIdx.z * per_block;
  const i32 statistics_here = min(per_block, statistic_count - first_statistic);
  const i32 lanes_per_row = word_count > 4 ? 8 : word_count > 2 ? 4 : word_count;
  const RowReader reader{words + slots[blockIdx.y] * row_count * word_count, word_count, lanes_per_row,
                         statistics + first_statistic, statistic_count, statistics_here == 2};
  const SharedSums cells(shared_words, statistics_here * bin_count * BANKS);
  const i32* first_cells = offsets + blockIdx.y * word_count * BINS_PER_WORD;

  visit_stretch((const Range*)ranges, count, (const WorkItem*)list, [&](i32 item, Range piece) {
    i64* histogram = histograms + item * cell_count * statistic_count + first_statistic;
    const auto add_to_histogram = [&](i32 statistic, i32 bin, i32 bank, i64 value) {
      const i64 cell = first_cells[bank & (lanes_per_row * BINS_PER_WORD - 1)] + bin;
      add_globally(histogram + cell * statistic_count + statistic, value);
    };
    if (piece.size() < FEW_ROWS) return reader.read<1>(members, piece, add_to_histogram);

    // A thread clears the very cells that it flushed for the last piece, so no barrier is needed in between.
    cells.clear();
    __syncthreads();
    reader.read<ROWS_IN_FLIGHT>(members, piece, [&](i32 statistic, i32 bin, i32 bank, i64 value) {
      cells.add((statistic * bin_count + bin) * BANKS + bank, value);
    });
    __syncthreads();
    for (i32 cell = threadIdx.x; cell < cells.count; cell += blockDim.x) {
      // A cell that belongs to no column, or to no bin of its column, is still zero.
      const i64 sum = cells.read(cell);
      const i32 line = cell / BANKS, statistic = line >= bin_count;
      if (sum != 0) add_to_histogram(statistic, line - statistic * bin_count, cell % BANKS, sum);
    }
  });
}

// subtract_siblings: turn each parent and its smaller child into its two children.
// Reads  the list of plan_histograms.
// Writes histograms [2 * count, size], which hold the parents and then the listed children.
// Grid   y strides over parents, x over their sums.
KERNEL(256) subtract_siblings(i64* histograms, i32 count, i64 size, const u32* list) {
  for (i32 node = blockIdx.y; node < count; node += gridDim.y) {
    const bool built_left = ((const WorkItem*)list)[node].node == (u32)node;
    i64* left = histograms + node * size;
    i64* right = left + count * size;
    for (i64 i = grid_thread(); i < size; i += grid_threads()) {
      const i64 built = right[i], other = left[i] - built;
      left[i] = built_left ? built : other;
      if (built_left) right[i] = other;
    }
  }
}
