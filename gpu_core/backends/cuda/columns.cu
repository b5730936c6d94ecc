// The compressed index's layout by rows.
#include "types.cuh"

// group_columns: interleave one-byte columns, so that a group's bins for one row are adjacent.
// Reads  addresses [column_count], of uint8 columns with at least row_count rows.
// Writes grouped [gridDim.y, row_count, quads], four bins to a word. A lane past the last column gets 0.
// Grid   y is the group. Threads stride over its words, so a warp's writes are adjacent.
KERNEL(256) group_columns(const u64* addresses, i32 column_count, i64 row_count, i32 quads, u32* __restrict__ grouped) {
  const i64 words = row_count * quads;
  for (i64 at = grid_thread(); at < words; at += grid_threads()) {
    const i64 row = at / quads, first = 4 * ((i64)blockIdx.y * quads + at % quads);
    u32 word = 0;
    for (i32 lane = 0; lane < 4 && first + lane < column_count; lane++) {
      word |= (u32)((const u8*)addresses[first + lane])[row] << 8 * lane;
    }
    grouped[blockIdx.y * words + at] = word;
  }
}
