// The bootstrapped rows of one tree, kept grouped by node.
// Their order within a node depends on which block gets there first. Only integer sums are taken over them.
#include "best_splits.cuh"
#include "exact.cuh"
#include "partition.cuh"
#include "randomness.cuh"
#include "sampling.cuh"

enum BootstrapKind { NO, BERNOULLI, BAYESIAN, POISSON, MVS };

constexpr f64 MVS_LEAST_PROBABILITY = 1.0 / 1024;
constexpr i32 POISSON_LARGEST_COUNT = 64;

// The table of `Sampling` in contracts/sampling.py, for a uniform draw u and a squared gradient norm.
INLINE f64 bootstrap_weight(i32 kind, f64 u, f64 first, f64 second, f64 norm) {
  if (kind == NO) return 1.0;
  if (kind == BERNOULLI) return u < first ? 1.0 : 0.0;
  if (kind == BAYESIAN) {
    const f64 exponential = -exact_log(u);
    return exact_exp(first * exact_log(exponential < second ? exponential : second));
  }
  if (kind == POISSON) {
    i32 count = 0;
    for (f64 mass = second, below = second; u > below && count < POISSON_LARGEST_COUNT; below += mass) {
      count++;
      mass = mass * first / count;
    }
    return count;
  }
  f64 probability = __dsqrt_rn(norm + second) * first;
  probability = probability < 1.0 ? probability : 1.0;
  probability = probability > MVS_LEAST_PROBABILITY ? probability : MVS_LEAST_PROBABILITY;
  return u < probability ? 1.0 / probability : 0.0;
}

// draw_sample: append the rows that the bootstrap keeps to a root node, with their fixed-point statistics.
// Reads  derivatives [statistic_count, capacity] from start, rows [count], and a `Sampling`.
// Writes statistics [entries, statistic_count] from start, and members from start.
// Grows  root [2], a Range that the caller has set to (start, start).
// Grid   strides over tiles of a block's size; a tile claims its places with one atomic add.
KERNEL(512) draw_sample(
    const f64* __restrict__ derivatives, i32 statistic_count, i64 capacity, i64 start, const u32* __restrict__ rows,
    i64 count, i32 dimensions, const void* record, i64 first_counter, i64* __restrict__ statistics,
    u64* __restrict__ members, u32* root) {
  __shared__ u32 claimed;
  const Sampling sampling = *(const Sampling*)record;
  const i32 kind = first_counter < 0 ? NO : sampling.kind;
  for (i64 tile = (i64)blockIdx.x * blockDim.x; tile < count; tile += grid_threads()) {
    const i64 i = tile + threadIdx.x, entry = start + i;
    f64 weight = 0.0;
    if (i < count) {
      f64 norm = 0.0;
      for (i32 k = 0; k < dimensions && kind == MVS; k++) {
        norm += derivatives[k * capacity + entry] * derivatives[k * capacity + entry];
      }
      const f64 u = random_uniform(sampling.key, first_counter + i);
      weight = bootstrap_weight(kind, u, sampling.first, sampling.second, norm);
    }
    const bool is_kept = weight > 0.0;
    for (i32 s = 0; s < statistic_count && is_kept; s++) {
      const f64 scale = s < dimensions ? sampling.gradient_scale : sampling.weight_scale;
      statistics[entry * statistic_count + s] = to_fixed(derivatives[s * capacity + entry] * weight * scale);
    }

    const Scan<u32> kept = count_in_block(is_kept);
    if (threadIdx.x == 0) claimed = atomicAdd(&((Range*)root)->end, kept.total);
    __syncthreads();
    if (is_kept) members[claimed + kept.before] = make_member(entry, rows[i]);
  }
}

// plan_split: list all nodes for split_sample, and start their children empty at the two ends of their range.
// Reads  ranges [node_count, 2].
// Writes list [node_count + 1, 2], children [2 * node_count, 2].
// Grid   one warp.
KERNEL(32) plan_split(const u32* ranges, i32 node_count, u32* list, u32* children) {
  list_work((const Range*)ranges, node_count, (WorkItem*)list, [](i32 node) { return node; });
  for (i32 node = lane_index(); node < node_count; node += WARP) {
    const Range parent = ((const Range*)ranges)[node];
    ((Range*)children)[node] = {parent.begin, parent.begin};
    ((Range*)children)[node + node_count] = {parent.end, parent.end};
  }
}

// split_sample: copy the members of node j to child j if they fail the test, and to child j + node_count if they pass.
// Reads  split [4], locations [columns, 2], members, and the ranges and list of plan_split.
// Writes moved, and grows the two children towards each other until they meet.
// Grid   each block takes a stretch of the work list, in tiles that claim their places with two atomic adds.
KERNEL(512) split_sample(
    const i32* split, const u64* locations, const u64* __restrict__ members, const u32* ranges, i32 node_count,
    const u32* list, u64* __restrict__ moved, u32* children) {
  const BinTest test = ((const LevelSplit*)split)->test(locations);
  visit_stretch((const Range*)ranges, node_count, (const WorkItem*)list, [&](i32 node, Range piece) {
    Range* left = (Range*)children + node;
    divide_piece(test, members, piece, left, left + node_count, moved);
  });
}
