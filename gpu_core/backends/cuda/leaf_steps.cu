// The small solves that turn sums by leaf into leaf values: backends/cpu/leaf_steps.py, operation for operation.
// The arrays are those of `LeafState` in contracts/leaves.py.
#include "types.cuh"

enum Method { NEWTON, GRADIENT, REWEIGHTED };

INLINE f64 at_least(f64 x, f64 floor) { return x > floor ? x : floor; }

INLINE i32 row_start(i32 row) { return row * (row + 1) / 2; }

// Replaces x by the solution d of (H + l2 I) d = x, by Cholesky. Where H is singular, d gets 0.
// `factor` is room for a lower triangle, by rows. Its diagonal holds reciprocals.
// The whole block calls this, and a thread takes a row. It goes by columns where the CPU goes by rows, but every entry
// has the same products subtracted in the same order.
INLINE void solve(const i64* triangle, f64 unit, f64 l2, i32 size, f64* factor, f64* x) {
  const i32 row = threadIdx.x;
  f64* own = factor + row_start(row);
  for (i32 column = 0; column < size; column++) {
    const f64* other = factor + row_start(column);
    f64 rest = 0.0;
    if (column <= row && row < size) {
      const f64 entry = (f64)triangle[row_start(row) + column] * unit + (column == row ? l2 : 0.0);
      rest = entry;
      for (i32 k = 0; k < column; k++) rest -= own[k] * other[k];
      if (column == row) {
        own[row] = rest > at_least(1e-9 * entry, 1024.0 * unit) ? 1.0 / __dsqrt_rn(rest) : 0.0;
        x[row] *= own[row];
      }
    }
    __syncthreads();
    if (column < row && row < size) {
      own[column] = rest * other[column];
      x[row] -= own[column] * x[column];
    }
    __syncthreads();
  }
  // Going back, a row's first product needs the result of the row after it, so the CPU's order leaves nothing to share.
  for (i32 back = size - 1; row == 0 && back >= 0; back--) {
    f64 rest = x[back];
    for (i32 k = back + 1; k < size; k++) rest -= factor[row_start(k) + back] * x[k];
    x[back] = rest * factor[row_start(back) + back];
  }
  __syncthreads();
}

INLINE f64 largest_size(const f64* d, i32 dimensions) {
  f64 largest = 0.0;
  for (i32 k = 0; k < dimensions; k++) largest = at_least(fabs(d[k]), largest);
  return largest;
}

// Turns the gradients d into a step, each output apart. Returns how much smaller the step after it should be.
INLINE f64 divide(const i64* curvatures, f64 unit, i32 method, f64 weight, f64 l2, i32 dimensions, f64* d) {
  f64 shrinkage = 1.0;
  for (i32 k = 0; k < dimensions; k++) {
    const f64 curvature = (f64)curvatures[k] * unit, denominator = (method == NEWTON ? curvature : weight) + l2;
    if (method == REWEIGHTED) {
      d[k] = curvature > 0.0 ? d[k] / curvature * (weight / denominator) : 0.0;
      continue;
    }
    d[k] /= denominator;
    const f64 undone = fabs(1.0 - curvature / denominator) + fabs(d[k]);
    if (dimensions == 1 && undone < 1.0) shrinkage = undone;
  }
  return shrinkage;
}

// start_leaf_state: a trial of zeros, with all `count` leaves of all score sets active.
// Reads  fixed_weights [count], or null.
// Writes weights unless that is null, trial, trial_sums, active.
// Grid   strides over leaves.
KERNEL(256) start_leaf_state(
    i64 count, i32 dimensions, i64 term_count, const i64* fixed_weights, f64 scale, f64* weights, f64* trial,
    i64* trial_sums, u8* active) {
  for (i64 leaf = grid_thread(); leaf < count; leaf += grid_threads()) {
    if (fixed_weights) weights[leaf] = (f64)fixed_weights[leaf] / scale;
    for (i32 k = 0; k < dimensions; k++) trial[leaf * dimensions + k] = 0.0;
    for (i64 term = 0; term < term_count; term++) trial_sums[leaf * term_count + term] = 0;
    active[leaf] = 1;
  }
}

// step_leaves: accept the trial or halve the step, then propose the next trial.
// Writes all of the leaf state but its weights, and leaves trial_sums zeroed. If `coupled`, it writes only steps, and
//        step_coupled_leaves does the rest.
// Grid   a block per score set. One thread tests the trial, since the slope is a sum of doubles; then a thread takes
//        a leaf.
KERNEL(128) step_leaves(
    i32 leaf_count, i32 dimensions, i64 term_count, i32 backtracks, i32 proposes, i32 method, const f64* gradient_units,
    f64 hessian_unit, const f64* l2, f64 tolerance, f64 least_gain, const f64* weights, f64* values, i64* sums,
    f64* direction, f64* steps, f64* trial, i64* trial_sums, u8* active, i32 coupled) {
  __shared__ bool accepted;
  const i64 score_set = blockIdx.x, first = score_set * leaf_count, end = first + leaf_count;
  if (threadIdx.x == 0) {
    i64 gain = 0;
    f64 slope = 0.0;
    for (i64 leaf = first; backtracks && leaf < end; leaf++) {
      if (!active[leaf]) continue;
      const i64* terms = sums + leaf * term_count;
      gain += terms[0] - trial_sums[leaf * term_count];
      for (i32 k = 0; k < dimensions; k++) slope += (f64)terms[1 + k] * direction[leaf * dimensions + k];
    }
    accepted = !backtracks || (f64)gain > least_gain * steps[score_set] * slope;
    steps[score_set] = accepted ? 1.0 : steps[score_set] / 2.0;
  }
  if (coupled) return;
  __syncthreads();

  const f64 step = steps[score_set];
  for (i64 leaf = first + threadIdx.x; leaf < end; leaf += blockDim.x) {
    f64 *value = values + leaf * dimensions, *d = direction + leaf * dimensions, *tried = trial + leaf * dimensions;
    i64* terms = sums + leaf * term_count;
    for (i32 k = 0; accepted && k < dimensions; k++) value[k] = tried[k];
    for (i64 term = 0; term < term_count; term++) {
      if (accepted) terms[term] = trial_sums[leaf * term_count + term];
      trial_sums[leaf * term_count + term] = 0;
    }

    if (proposes && accepted && active[leaf]) {
      const i64* hessian = terms + 1 + dimensions;
      for (i32 k = 0; k < dimensions; k++) d[k] = (f64)terms[1 + k] * gradient_units[k];
      const f64 weight = weights ? weights[leaf] : 0.0;
      const f64 shrinkage = divide(hessian, hessian_unit, method, weight, l2[score_set], dimensions, d);
      if (largest_size(d, dimensions) * shrinkage <= tolerance) {
        active[leaf] = 0;
        for (i32 k = 0; k < dimensions; k++) {
          value[k] += d[k];
          d[k] = 0.0;
        }
      }
    }
    for (i32 k = 0; k < dimensions; k++) tried[k] = proposes ? value[k] + step * d[k] : value[k];
  }
}

// step_coupled_leaves: what step_leaves does to each leaf, for a Newton step whose Hessian is a triangle.
// Reads  steps, which are 1 where step_leaves accepted the trial.
// Writes values, sums, direction, trial and active, and leaves trial_sums zeroed.
// Grid   a block per (leaf, score set), with a thread per output and 8 * term_count bytes of shared memory.
KERNEL(64) step_coupled_leaves(
    i32 dimensions, i64 term_count, i32 proposes, const f64* gradient_units, f64 hessian_unit, const f64* l2,
    f64 tolerance, f64* values, i64* sums, f64* direction, const f64* steps, f64* trial, i64* trial_sums, u8* active) {
  extern __shared__ f64 x[];  // the gradient and then the step, followed by the Cholesky factor
  const i64 leaf = (i64)blockIdx.y * gridDim.x + blockIdx.x;
  const f64 step = steps[blockIdx.y];
  const bool accepted = step == 1.0, solves = proposes && accepted && active[leaf];
  i64* terms = sums + leaf * term_count;
  for (i64 term = threadIdx.x; term < term_count; term += blockDim.x) {
    if (accepted) terms[term] = trial_sums[leaf * term_count + term];
    trial_sums[leaf * term_count + term] = 0;
  }
  __syncthreads();

  const i32 k = threadIdx.x;
  if (solves) {
    if (k < dimensions) x[k] = (f64)terms[1 + k] * gradient_units[k];
    solve(terms + 1 + dimensions, hessian_unit, l2[blockIdx.y], dimensions, x + dimensions, x);
  }
  if (k >= dimensions) return;
  const i64 at = leaf * dimensions + k;
  if (accepted) values[at] = trial[at];
  if (solves) {
    const bool settles = largest_size(x, dimensions) <= tolerance;
    if (settles) values[at] += x[k];
    if (settles && k == 0) active[leaf] = 0;
    direction[at] = settles ? 0.0 : x[k];
  }
  trial[at] = proposes ? values[at] + step * direction[at] : values[at];
}
