// The derivatives that a tree is searched with.
#include "losses.cuh"
#include "wide_sums.cuh"

constexpr i32 MAGNITUDE_SHIFT = 50;
constexpr i32 MAGNITUDE_BUCKETS = 8192;

// compute_derivatives: weighted derivatives of `count` rows, and a count of their squared gradient norms.
// Reads  scores [K, entries] from score_start, targets [target_count, rows] from row_start, weight [count].
// Writes derivatives [K + 1, capacity] from start, or [2K, capacity] with `newton`.
// Adds   into magnitudes [MAGNITUDE_BUCKETS], which the caller has zeroed.
// Grid   strides over rows.
KERNEL(512) compute_derivatives(
    i32 kind, const f64* __restrict__ parameters, const f64* __restrict__ targets, i32 target_count, i64 rows,
    const f64* __restrict__ scores, i64 entries, i32 dimensions, i64 score_start,
    i64 row_start, const f64* __restrict__ weight, i64 count, f64 newton,
    f64* __restrict__ derivatives, i64 capacity, i64 start, i64* magnitudes) {
  const RowLoss loss{kind, dimensions, parameters, targets, target_count, rows};
  __shared__ u32 counts[MAGNITUDE_BUCKETS];
  for (i32 bucket = threadIdx.x; bucket < MAGNITUDE_BUCKETS; bucket += blockDim.x) counts[bucket] = 0;
  __syncthreads();

  for (i64 row = grid_thread(); row < count; row += grid_threads()) {
    const RawScores raw{scores + score_start + row, entries, nullptr};
    const f64 w = weight[row];
    f64* out = derivatives + start + row;
    f64 norm = 0.0;
    const auto write = [&](i32 k, f64 gradient, f64 hessian) {
      const f64 value = gradient * w;
      out[k * capacity] = value;
      norm += value * value;
      if (newton > 0.0) out[(dimensions + k) * capacity] = (hessian < newton ? hessian : newton) * w;
    };
    if (kind == SOFTMAX) {
      const Softmax softmax(targets[row_start + row], raw, dimensions);
      for (i32 k = 0; k < dimensions; k++) {
        const f64 p = softmax.probability(k);
        write(k, softmax.gradient(k, p), p * (1.0 - p));
      }
    } else {
      for (i32 k = 0; k < dimensions; k++) {
        const Terms terms = loss.terms(row_start + row, raw, k, false);
        write(k, terms.gradient, terms.hessian);
      }
    }
    if (newton == 0.0) out[dimensions * capacity] = w;
    atomicAdd(counts + (bits_of(norm) >> MAGNITUDE_SHIFT) % MAGNITUDE_BUCKETS, 1u);
  }

  __syncthreads();
  for (i32 bucket = threadIdx.x; bucket < MAGNITUDE_BUCKETS; bucket += blockDim.x) {
    add_globally(magnitudes + bucket, counts[bucket]);
  }
}
