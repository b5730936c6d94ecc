// Numbers for the keys of CTRs: two rows get the same number exactly when their keys are equal.
// A null `base` is the key that all rows share. Every grid strides over rows along x.
#include "bin_test.cuh"
#include "runs.cuh"

// Where one feature's codes lie in the bytes of all features.
struct CodeLayout {
  i64 first_byte, width, code_count;

  INLINE u64 extend(const u32* base, const u8* data, i64 row) const {
    const u8* codes = data + first_byte;
    const u32 code = width == 1 ? codes[row] : width == 2 ? ((const u16*)codes)[row] : ((const u32*)codes)[row];
    return (base ? (u64)base[row] * code_count : 0) + code;
  }
};

// extend_keys: ids [row_count] = base * code count + code, for the feature of layout [3]. It must fit 32 bits.
KERNEL(256) extend_keys(const u32* base, const u8* data, const i64* layout, i64 row_count, u32* ids) {
  const CodeLayout feature = *(const CodeLayout*)layout;
  for (i64 row = grid_thread(); row < row_count; row += grid_threads()) ids[row] = feature.extend(base, data, row);
}

// split_keys: ids [row_count] = 2 * base + the test's result.
KERNEL(256) split_keys(const u32* base, u64 first, u64 stride, u64 low, u64 high, i64 row_count, u32* ids) {
  const BinTest test{first, stride, low, high};
  for (i64 row = grid_thread(); row < row_count; row += grid_threads()) {
    ids[row] = (base ? 2 * base[row] : 0) + test.passes(row);
  }
}

// list_keys: each task's rows with their keys (base, code): the learn rows in its permutation's order, then the rest.
// Reads  layouts [features, 3], tasks [gridDim.y, 4] as in contracts/ctrs.py,
//        orders [permutations, learn_count].
// Writes keys and rows [gridDim.y, row_count].
KERNEL(256) list_keys(
    const u32* base, const u8* data, const i64* layouts, const i32* tasks, const u32* orders,
    i64 learn_count, i64 row_count, u64* __restrict__ keys, u32* __restrict__ rows) {
  const i32 feature = tasks[4 * blockIdx.y + 1], permutation = tasks[4 * blockIdx.y + 2];
  const CodeLayout codes = ((const CodeLayout*)layouts)[max(feature, 0)];
  for (i64 position = grid_thread(); position < row_count; position += grid_threads()) {
    const i64 row = position < learn_count ? orders[permutation * learn_count + position] : position;
    keys[blockIdx.y * row_count + position] = feature < 0 ? base[row] : codes.extend(base, data, row);
    rows[blockIdx.y * row_count + position] = row;
  }
}

// list_ids: list_keys for one list of finished ids [row_count], in one order [learn_count].
KERNEL(256) list_ids(
    const u32* ids, const u32* order, i64 learn_count, i64 row_count, u64* __restrict__ keys, u32* __restrict__ rows) {
  for (i64 position = grid_thread(); position < row_count; position += grid_threads()) {
    const i64 row = position < learn_count ? order[position] : position;
    keys[position] = ids ? ids[row] : 0;
    rows[position] = row;
  }
}

// number_keys: give each row, in ids [row_count], the position where its run of the sorted keys starts.
KERNEL(256) number_keys(const u64* __restrict__ keys, const u32* __restrict__ rows, i64 row_count, u32* ids) {
  for (i64 position = grid_thread(); position < row_count; position += grid_threads()) {
    ids[rows[position]] = run_start(keys, position);
  }
}
