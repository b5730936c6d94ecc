// The sums that leaf values are solved from, and adding those values to the scores.
// The kernels that take spans [gridDim.y, 5] stride over the rows of span blockIdx.y.
#include "losses.cuh"
#include "wide_sums.cuh"

struct Span {
  i64 score_start, row_start, leaf_start, fitted, length;
};

INLINE Span this_span(const i64* spans) { return ((const Span*)spans)[blockIdx.y]; }

// A block's part of its span's sums. Many lanes of a warp fall in the same leaf, so shared memory holds `copies` of
// each sum side by side, a power of two; with 32, no two lanes share a bank. With 0, adds go straight to global memory.
struct LeafSums {
  SharedSums shared;
  i64* sums;
  i64 count;
  i32 copies;

  INLINE LeafSums(u32* words, i64* all_sums, i64 count, i32 copies)
      : shared(words, count * copies), sums(all_sums + blockIdx.y * count), count(count), copies(copies) {
    shared.clear();
    __syncthreads();
  }

  INLINE void add(i64 index, i64 value) const {
    if (copies == 0) add_globally(sums + index, value);
    else shared.add((i32)index * copies + (threadIdx.x & (copies - 1)), value);
  }

  INLINE void flush() const {
    __syncthreads();
    for (i32 index = threadIdx.x; copies > 0 && index < count; index += blockDim.x) {
      i64 total = 0;
      // Each lane starts at another copy, and so in another bank.
      for (i32 copy = 0; copy < copies; copy++) total += shared.read(index * copies + ((index + copy) & (copies - 1)));
      add_globally(sums + index, total);
    }
  }
};

struct LeafScales {
  f64 loss, gradient, hessian, limit;

  INLINE i64 clamped(f64 value) const {
    value = value > -limit ? value : -limit;
    return to_fixed(value < limit ? value : limit);
  }
};

// weigh_leaves: the fixed-point weight of each leaf's fitted rows.
// Adds   into sums [spans, leaf_count], which the caller has zeroed.
// Shared 8 * copies bytes for each sum of one span.
KERNEL(512) weigh_leaves(
    const f64* __restrict__ weight, const u16* __restrict__ leaves, const i64* spans, i32 leaf_count, f64 scale,
    i64* sums, i32 copies) {
  extern __shared__ u32 words[];
  const LeafSums totals(words, sums, leaf_count, copies);
  const Span span = this_span(spans);
  for (i64 row = grid_thread(); row < span.fitted; row += grid_threads()) {
    totals.add(leaves[span.leaf_start + row], to_fixed(weight[span.row_start + row] * scale));
  }
  totals.flush();
}

// The Hessian is w (diag(p) - p p^T). Its terms and the gradient's are at most w, so need no clamp.
// `kept` is this thread's room for the K probabilities, `stride` apart, which the Hessian reads K times over.
// Without it, only the diagonal is summed.
INLINE void add_softmax_terms(
    const Softmax& softmax, i32 dimensions, f64 w, LeafScales scales, f64* kept, i64 stride, const LeafSums& totals,
    i64 at) {
  if (scales.loss != 0.0) totals.add(at, scales.clamped(softmax.cost() * w * scales.loss));
  at++;
  for (i32 k = 0; k < dimensions; k++) {
    const f64 p = softmax.probability(k);
    if (kept) kept[k * stride] = p;
    else totals.add(at + dimensions, to_fixed(p * (1.0 - p) * w * scales.hessian));
    totals.add(at++, to_fixed(softmax.gradient(k, p) * w * scales.gradient));
  }
  for (i32 j = 0; kept && j < dimensions && scales.hessian != 0.0; j++) {
    const f64 p = kept[j * stride];
    const f64 factor = p * w * scales.hessian;
    for (i32 k = 0; k < j; k++) totals.add(at++, -to_fixed(factor * kept[k * stride]));
    totals.add(at++, to_fixed(factor * (1.0 - p)));
  }
}

// sum_leaves: the loss, gradient and Hessian of each active leaf's fitted rows, at the scores plus its values.
// Reads  scores [K, entries], values [spans, leaf_count, K], active [spans, leaf_count].
// Uses   probabilities [spans, K, threads along x] as scratch, or null if the classes are not coupled.
// Adds   into sums [spans, leaf_count, term_count], which the caller has zeroed.
// Shared 8 * copies bytes for each sum of one span.
// At 512 threads the assembler would spill, to fit two blocks on a multiprocessor.
KERNEL(448) sum_leaves(
    i32 kind, const f64* __restrict__ parameters, const f64* __restrict__ targets, i32 target_count, i64 rows,
    const f64* __restrict__ scores, i64 entries, i32 dimensions,
    const f64* __restrict__ weight, const u16* __restrict__ leaves, const i64* spans, const f64* __restrict__ values,
    const u8* __restrict__ active, i32 leaf_count, i64 term_count, f64 loss_scale, f64 gradient_scale,
    f64 hessian_scale, f64 limit, f64* probabilities, i64* sums, i32 copies) {
  extern __shared__ u32 words[];
  const RowLoss loss{kind, dimensions, parameters, targets, target_count, rows};
  const LeafSums totals(words, sums, leaf_count * term_count, copies);
  const LeafScales scales{loss_scale, gradient_scale, hessian_scale, limit};
  const Span span = this_span(spans);
  const i64 first_leaf = (i64)blockIdx.y * leaf_count;

  for (i64 row = grid_thread(); row < span.fitted; row += grid_threads()) {
    const i32 leaf = leaves[span.leaf_start + row];
    if (!active[first_leaf + leaf]) continue;
    const RawScores raw{scores + span.score_start + row, entries, values + (first_leaf + leaf) * dimensions};
    const f64 w = weight[span.row_start + row];
    const i64 at = leaf * term_count;
    if (kind == SOFTMAX) {
      const f64 y = targets[span.row_start + row];
      const i64 own = (i64)blockIdx.y * dimensions * grid_threads() + grid_thread();
      f64* kept = probabilities ? probabilities + own : nullptr;
      add_softmax_terms(Softmax(y, raw, dimensions), dimensions, w, scales, kept, grid_threads(), totals, at);
    } else {
      f64 cost = 0.0;
      for (i32 k = 0; k < dimensions; k++) {
        const Terms terms = loss.terms(span.row_start + row, raw, k, scales.loss != 0.0);
        cost += terms.cost;
        totals.add(at + 1 + k, scales.clamped(terms.gradient * w * scales.gradient));
        totals.add(at + 1 + dimensions + k, scales.clamped(terms.hessian * w * scales.hessian));
      }
      if (scales.loss != 0.0) totals.add(at, scales.clamped(cost * w * scales.loss));
    }
  }
  totals.flush();
}

// count_residuals: the fixed-point weight of each leaf's fitted rows, by `bits` bits of their residual's key.
// Reads  scores [K, entries], and prefixes [spans, leaf_count, K], which the key's higher bits must equal.
// Adds   into counts [spans, leaf_count, K, 2^bits], which the caller has zeroed.
// Shared 8 * copies bytes for each count of one span.
KERNEL(512) count_residuals(
    const f64* __restrict__ scores, i64 entries, i32 dimensions, const f64* __restrict__ target,
    const f64* __restrict__ weight, const u16* __restrict__ leaves, const i64* spans, const u32* __restrict__ prefixes,
    i32 leaf_count, i32 shift, i32 bits, f64 scale, i32 by_residual, i32 by_target, i64* counts, i32 copies) {
  extern __shared__ u32 words[];
  const i64 cells = (i64)leaf_count * dimensions;
  const LeafSums totals(words, counts, cells << bits, copies);
  const Span span = this_span(spans);
  for (i64 row = grid_thread(); row < span.fitted; row += grid_threads()) {
    for (i32 k = 0; k < dimensions; k++) {
      const i64 cell = (i64)leaves[span.leaf_start + row] * dimensions + k;
      const f64 residual = target[span.row_start + row] - scores[k * entries + span.score_start + row];
      const u32 word = __float_as_uint(fabs(residual) > 1e-37 ? (f32)residual : 0.0f);
      const u32 key = (word ^ (word >> 31 ? 0xFFFFFFFFu : 0x80000000u)) >> shift;
      if (key >> bits != prefixes[blockIdx.y * cells + cell]) continue;
      const f64 size = larger_of(fabs(by_residual ? residual : by_target ? target[span.row_start + row] : 1.0), 1.0);
      totals.add((cell << bits) + (key & ((1u << bits) - 1)), to_fixed(weight[span.row_start + row] * scale / size));
    }
  }
  totals.flush();
}

// scale_leaves: values [spans, size] = rate * fitted [sets, size], and then their mean if there is a span more.
// Grid   strides over the size.
KERNEL(256) scale_leaves(const f64* __restrict__ fitted, i32 sets, i64 size, f64 rate, i32 spans, f64* values) {
  for (i64 i = grid_thread(); i < size; i += grid_threads()) {
    f64 total = values[i] = fitted[i] * rate;
    for (i32 set = 1; set < sets; set++) total += values[set * size + i] = fitted[set * size + i] * rate;
    if (spans > sets) values[sets * size + i] = total / sets;
  }
}

// add_leaves: add its leaf's values [spans, leaf_count, K] to each row of each span of scores [K, entries].
KERNEL(256) add_leaves(
    f64* __restrict__ scores, i64 entries, i32 dimensions, const u16* __restrict__ leaves, const i64* spans,
    const f64* __restrict__ values, i32 leaf_count) {
  const Span span = this_span(spans);
  for (i64 row = grid_thread(); row < span.length; row += grid_threads()) {
    const f64* value = values + ((i64)blockIdx.y * leaf_count + leaves[span.leaf_start + row]) * dimensions;
    for (i32 k = 0; k < dimensions; k++) scores[k * entries + span.score_start + row] += value[k];
  }
}

// gather_leaves: gathered [count] = leaves[rows [count]]. The grid strides over them.
KERNEL(256) gather_leaves(const u16* leaves, const u32* __restrict__ rows, i64 count, u16* gathered) {
  for (i64 i = grid_thread(); i < count; i += grid_threads()) gathered[i] = leaves[rows[i]];
}
