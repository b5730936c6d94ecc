// Prefix sums, and a stable radix sort of many lists at once. List blockIdx.y is cut into chunks, one to a warp.
#include "warps.cuh"

constexpr i32 DIGITS = 256;
constexpr i32 SORTING_WARPS = 4;

struct Stretch {
  i64 begin, end;
};

// The share of `length` items that falls to one of `parts` warps.
INLINE Stretch share(i64 length, i64 part, i64 parts) { return {length * part / parts, length * (part + 1) / parts}; }

INLINE i64 chunk_index() { return grid_thread() / WARP; }
INLINE i64 chunk_count() { return grid_threads() / WARP; }

// Where a table [lists, DIGITS, chunks] has this warp's entry for a digit.
INLINE i64 table_index(i32 digit) { return ((i64)blockIdx.y * DIGITS + digit) * chunk_count() + chunk_index(); }

// The scans cut row blockIdx.y into a tile for each block, and a tile into a chunk for each warp.
// This writes each warp's sum to `totals`, which is shared memory.
template <class T>
INLINE void sum_chunks(const T* row, i64 length, T* totals) {
  const Stretch own = share(length, chunk_index(), chunk_count());
  T total = 0;
  for (i64 i = own.begin + lane_index(); i < own.end; i += WARP) total += row[i];
  total = warp_sum(total);
  if (lane_index() == 0) totals[warp_index()] = total;
  __syncthreads();
}

// The sum of the first `count` values, for every lane of a warp.
template <class T>
INLINE T sum_first(const T* values, i32 count) {
  T total = 0;
  for (i32 i = lane_index(); i < count; i += WARP) total += values[i];
  return warp_sum(total);
}

template <class T>
INLINE void sum_tile(const T* values, i64 length, T* tile_sums, T* totals) {
  sum_chunks(values + blockIdx.y * length, length, totals);
  const T total = sum_first(totals, warp_count());
  if (threadIdx.x == 0) tile_sums[(i64)blockIdx.y * gridDim.x + blockIdx.x] = total;
}

template <class T>
INLINE void scan_tile(T* values, i64 length, const T* tile_sums, T* totals) {
  T* row = values + blockIdx.y * length;
  sum_chunks(row, length, totals);
  T before = sum_first(totals, warp_index());
  if (blockIdx.x > 0) before += sum_first(tile_sums + (i64)blockIdx.y * gridDim.x, blockIdx.x);
  const Stretch own = share(length, chunk_index(), chunk_count());
  for (i64 first = own.begin; first < own.end; first += WARP) {
    const i64 i = first + lane_index();
    const Scan<T> scan = warp_scan(i < own.end ? row[i] : 0);
    if (i < own.end) row[i] = before + scan.before;
    before += scan.total;
  }
}

// sum_tiles: the sum of each tile of values [gridDim.y, length].
// Writes tile_sums [gridDim.y, gridDim.x].
// Grid   a block per tile.
KERNEL(1024) sum_tiles(const u32* values, i64 length, u32* tile_sums) {
  __shared__ u32 totals[WARP];
  sum_tile(values, length, tile_sums, totals);
}

// sum_wide_tiles: sum_tiles for 64-bit values.
KERNEL(1024) sum_wide_tiles(const u64* values, i64 length, u64* tile_sums) {
  __shared__ u64 totals[WARP];
  sum_tile(values, length, tile_sums, totals);
}

// sum_prefixes: replace each of values [gridDim.y, length] by the sum of those before it in its row.
// Reads  tile_sums from sum_tiles on the same grid, or null if a row is one tile.
// Grid   a block per tile. Each adds up the tiles before its own, so none waits for another.
KERNEL(1024) sum_prefixes(u32* values, i64 length, const u32* tile_sums) {
  __shared__ u32 totals[WARP];
  scan_tile(values, length, tile_sums, totals);
}

// sum_wide_prefixes: sum_prefixes for 64-bit values.
KERNEL(1024) sum_wide_prefixes(u64* values, i64 length, const u64* tile_sums) {
  __shared__ u64 totals[WARP];
  scan_tile(values, length, tile_sums, totals);
}

// count_digits: how often each value of the byte at `shift` occurs in each chunk.
// Reads  keys [lists, length].
// Writes table [lists, DIGITS, chunks]. Its prefix sums are where each chunk's keys with each digit belong.
KERNEL(128) count_digits(const u64* __restrict__ keys, i64 length, i32 shift, u32* table) {
  __shared__ u32 counts[SORTING_WARPS][DIGITS];
  u32* own_counts = counts[warp_index()];
  for (i32 digit = lane_index(); digit < DIGITS; digit += WARP) own_counts[digit] = 0;
  __syncthreads();
  const Stretch own = share(length, chunk_index(), chunk_count());
  for (i64 i = own.begin + lane_index(); i < own.end; i += WARP) {
    atomicAdd(own_counts + (keys[blockIdx.y * length + i] >> shift) % DIGITS, 1u);
  }
  __syncthreads();
  for (i32 digit = lane_index(); digit < DIGITS; digit += WARP) table[table_index(digit)] = own_counts[digit];
}

// place_by_digit: one pass of the sort. Keys with the same digit keep their order.
// Reads  keys and rows [lists, length], and the prefix sums of count_digits' table, on the same grid.
// Writes sorted_keys and sorted_rows [lists, length].
KERNEL(128) place_by_digit(
    const u64* __restrict__ keys, const u32* __restrict__ rows, i64 length, i32 shift, const u32* table,
    u64* __restrict__ sorted_keys, u32* __restrict__ sorted_rows) {
  __shared__ u32 places[SORTING_WARPS][DIGITS];
  u32* next_place = places[warp_index()];
  for (i32 digit = lane_index(); digit < DIGITS; digit += WARP) next_place[digit] = table[table_index(digit)];
  __syncthreads();

  const i64 list = blockIdx.y * length;
  const Stretch own = share(length, chunk_index(), chunk_count());
  for (i64 first = own.begin; first < own.end; first += WARP) {
    const i64 i = first + lane_index();
    const bool has_key = i < own.end;
    const u64 key = has_key ? keys[list + i] : 0;
    const u32 row = has_key ? rows[list + i] : 0;
    const u32 digit = has_key ? (key >> shift) % DIGITS : DIGITS;
    // The first of the lanes that share a digit claims places for them all.
    const u32 peers = __match_any_sync(ALL_LANES, digit), rank = __popc(peers & lanes_below());
    const u32 claimed = has_key && rank == 0 ? atomicAdd(next_place + digit, (u32)__popc(peers)) : 0;
    const i64 place = list + __shfl_sync(ALL_LANES, claimed, __ffs(peers) - 1) + rank;
    if (has_key) {
      sorted_keys[place] = key;
      sorted_rows[place] = row;
    }
  }
}
