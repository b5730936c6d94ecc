// Each row's cost, gradient and curvature under the ranking losses: cpu/ranking.py, operation for operation.
// Every thread takes a sum over the group for itself, in row order, so that none depends on the block's size.
#include "exact.cuh"
#include "groups.cuh"

// One group. Every pointer is to its first row.
struct Group {
  i32 size;
  i64 first_row;
  const f64 *y, *w;
  f64 *cost, *gradient, *third;
  bool curvature;
};

INLINE void query_rmse(const Group& g, const f64* raw) {
  f64 residuals = 0.0, total = 0.0;
  for (i32 i = 0; i < g.size; i++) {
    residuals += g.w[i] * (g.y[i] - raw[i]);
    total += g.w[i];
  }
  const f64 mean = total > 0.0 ? residuals / total : 0.0;
  for (i32 i = threadIdx.x; i < g.size; i += blockDim.x) {
    const f64 r = (g.y[i] - raw[i]) - mean;
    g.cost[i] = 0.5 * g.w[i] * (r * r);
    g.gradient[i] = g.w[i] * r;
    g.third[i] = g.w[i];
  }
}

INLINE void query_softmax(const Group& g, const f64* odds, f64 beta, f64 floor) {
  f64 total = 0.0, mass = 0.0;
  for (i32 i = 0; i < g.size; i++) {
    total += g.w[i] * odds[i];
    mass += g.w[i] * g.y[i];
  }
  const f64 inverse = 1.0 / (total > 1e-305 ? total : 1e-305);
  for (i32 i = threadIdx.x; i < g.size; i += blockDim.x) {
    const f64 p = g.w[i] * odds[i] * inverse, own = g.w[i] * g.y[i];
    g.cost[i] = -own * exact_log(p > 1e-305 ? p : 1e-305);
    g.gradient[i] = beta * (own - mass * p);
    g.third[i] = g.curvature && g.w[i] > 0.0 ? beta * mass * (beta * (p * (1.0 - p)) + floor) : g.w[i];
  }
}

INLINE void pair_logit(
    const Group& g, const f64* odds, const i64* ranges, const i32* partners, const f64* pair_weight, u64 key,
    f64 kept) {
  for (i64 i = threadIdx.x; i < g.size; i += blockDim.x) {
    const f64 own = odds[i];
    f64 pull = 0.0, stiffness = 0.0, paid = 0.0, product = 1.0, last = 0.0;
    for (i64 at = ranges[4 * i]; at < ranges[4 * i + 1]; at++) {
      const f64 c = is_drawn(key, kept, g.first_row + i, partners[at]) ? pair_weight[at] : 0.0;
      const f64 other = odds[partners[at]], inverse = 1.0 / (own + other), p = other * inverse, q = own * inverse;
      pull += c * p;
      stiffness += g.curvature ? c * (p * q) : c;
      if (c != last || product < 1e-100) {
        paid -= last * exact_log(product);
        product = 1.0;
        last = c;
      }
      product *= q > 1e-200 ? q : 1e-200;
    }
    for (i64 at = ranges[4 * i + 2]; at < ranges[4 * i + 3]; at++) {
      const f64 c = is_drawn(key, kept, g.first_row + partners[at], i) ? pair_weight[at] : 0.0;
      const f64 other = odds[partners[at]], inverse = 1.0 / (own + other), p = own * inverse, q = other * inverse;
      pull -= c * p;
      stiffness += g.curvature ? c * (p * q) : c;
    }
    g.cost[i] = paid - last * exact_log(product);
    g.gradient[i] = pull;
    g.third[i] = stiffness;
  }
}

// The whole block sorts the keys, by a bitonic network. Every exchange puts the smaller key first, so the keys that
// would pad the list to a power of two never move, and need not exist.
INLINE void sort_in_block(i64* keys, u32 size) {
  for (u32 run = 1; run < size; run *= 2) {
    for (u32 gap = run; gap > 0; gap /= 2) {
      for (u32 pair = threadIdx.x;; pair += blockDim.x) {
        const u32 low = 2 * pair - (pair & (gap - 1)), high = low ^ (gap == run ? 2 * run - 1 : gap);
        if (low >= size) break;
        if (high >= size) continue;
        const i64 first = keys[low], second = keys[high];
        keys[low] = min(first, second);
        keys[high] = max(first, second);
      }
      __syncthreads();
    }
  }
}

// A key ends in its row's position. Once they are sorted, a row is paired with the row above it, and the one below.
INLINE void yeti_rank(const Group& g, const f64* odds, i32 draws, const f64* discounts, i32 ranks, u64 key, i64* keys) {
  bool varies = false;
  for (i32 i = 0; i < g.size; i++) varies |= g.y[i] != g.y[0];
  for (i32 i = threadIdx.x; i < g.size; i += blockDim.x) g.cost[i] = g.gradient[i] = g.third[i] = 0.0;
  for (i32 draw = 0; varies && draw < draws; draw++) {
    for (i32 i = threadIdx.x; i < g.size; i += blockDim.x) {
      const f64 u = random_uniform(key, (g.first_row + i) * draws + draw);
      keys[i] = -((i64)bits_of(odds[i] * u / (1.0 - u)) & ~POSITION_MASK) | i;
    }
    __syncthreads();
    sort_in_block(keys, g.size);
    const i32 pair_count = min(g.size - 1, ranks);
    for (i32 own = threadIdx.x; own <= pair_count; own += blockDim.x) {
      for (i32 rank = max(own - 1, 0); rank <= min(own, pair_count - 1); rank++) {
        const i32 upper = keys[rank] & POSITION_MASK, lower = keys[rank + 1] & POSITION_MASK;
        const f64 gap = g.y[upper] - g.y[lower];
        const f64 c = g.w[0] * discounts[rank] * fabs(gap), inverse = 1.0 / (odds[upper] + odds[lower]);
        const f64 p = odds[lower] * inverse, q = odds[upper] * inverse, pull = c * (gap > 0.0 ? p : -q);
        const i32 row = rank == own ? upper : lower;
        g.gradient[row] += rank == own ? pull : -pull;
        g.third[row] += g.curvature ? c * (p * q) : c;
      }
    }
    __syncthreads();
  }
}

// compute_group_terms: the terms of every row of the runs' groups, at the scores plus their leaves' values.
// Reads  starts [groups + 1], ranges [rows, 4], partners and pair_weight, scores [entries], target and weight [rows],
//        leaves, runs [runs, 4], values [runs, leaf_count], which are not read if leaf_count is 0.
// Writes terms [3, entries]. raws and odds [entries] are scratch, as are keys for YETI_RANK.
// Grid   y is the run. Blocks stride over its groups, and their threads over a group's rows.
KERNEL(256) compute_group_terms(
    i32 kind, const f64* parameters, i32 parameter_count, u64 key, i32 curvature, const i64* starts,
    const i64* ranges, const i32* partners, const f64* pair_weight, i64 first_row, const f64* scores,
    const f64* target, const f64* weight, const u16* leaves, const i64* runs, const f64* values, i32 leaf_count,
    f64* terms, i64 entries, f64* raws, f64* odds, i64* keys) {
  const i64* run = runs + 4 * blockIdx.y;
  for (i64 group = run[0] + blockIdx.x; group < run[1]; group += gridDim.x) {
    const i64 start = starts[group], low = start + run[2];
    const Group g{(i32)(starts[group + 1] - start), first_row + start, target + start, weight + start,
                  terms + low, terms + entries + low, terms + 2 * entries + low, curvature != 0};
    f64* raw = raws + low;
    for (i32 i = threadIdx.x; i < g.size; i += blockDim.x) {
      raw[i] = scores[low + i];
      if (leaf_count > 0) raw[i] += values[(i64)blockIdx.y * leaf_count + leaves[start + run[3] + i]];
    }
    __syncthreads();
    if (kind == QUERY_RMSE) {
      query_rmse(g, raw);
      continue;
    }
    f64 top = raw[0];
    for (i32 i = 1; i < g.size; i++) top = raw[i] > top ? raw[i] : top;
    const f64 beta = kind == QUERY_SOFTMAX ? parameters[0] : 1.0;
    for (i32 i = threadIdx.x; i < g.size; i += blockDim.x) odds[low + i] = exact_exp(beta * (raw[i] - top));
    __syncthreads();
    if (kind == QUERY_SOFTMAX) {
      query_softmax(g, odds + low, beta, parameters[1]);
    } else if (kind == PAIR_LOGIT) {
      pair_logit(g, odds + low, ranges + 4 * start, partners, pair_weight, key, parameters[0]);
    } else {
      yeti_rank(g, odds + low, (i32)parameters[0], parameters + 1, parameter_count - 1, key, keys + low);
    }
  }
}
