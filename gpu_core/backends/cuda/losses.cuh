// Each loss's cost, gradient (-dloss/dscore) and Hessian, before weights: cpu/losses.py, operation for operation.
#include "exact.cuh"

enum LossKind {
  SQUARED_ERROR, LOGISTIC, ONE_VS_ALL, QUANTILE, RELATIVE_ERROR, HUBER, EXPECTILE, POWER, LOG_COSH, POISSON, TWEEDIE,
  SOFTMAX, NORMAL, GIVEN
};

struct Terms {
  f64 cost, gradient, hessian;
};

INLINE Terms squared_error(f64 target, f64 raw) {
  const f64 residual = target - raw;
  return {0.5 * (residual * residual), residual, 1.0};
}

INLINE Terms logistic(f64 target, f64 raw, bool with_cost) {
  const f64 tail = exact_exp(-fabs(raw));
  const f64 larger = 1.0 / (1.0 + tail);
  const f64 smaller = tail * larger;
  const f64 cost = with_cost ? exact_log(1.0 + tail) + ((raw > 0.0 ? raw : 0.0) - target * raw) : 0.0;
  return {cost, target - (raw > 0.0 ? larger : smaller), larger * smaller};
}

INLINE f64 larger_of(f64 a, f64 b) { return a > b ? a : b; }

INLINE Terms quantile(f64 target, f64 raw, f64 alpha, f64 delta) {
  const f64 residual = target - raw;
  const f64 slope = residual > 0.0 ? alpha : alpha - 1.0;
  return {slope * residual, fabs(residual) < delta ? 0.0 : slope, 0.0};
}

INLINE Terms relative_error(f64 target, f64 raw) {
  const f64 residual = target - raw, share = 1.0 / larger_of(1.0, fabs(target));
  return {fabs(residual) * share, residual > 0.0 ? share : -share, 0.0};
}

INLINE Terms huber(f64 target, f64 raw, f64 delta, f64 floor) {
  const f64 residual = target - raw, size = fabs(residual);
  const f64 clipped = size < delta ? size : delta;
  const f64 hessian = floor > 0.0 ? delta / larger_of(larger_of(size, floor), delta) : (size < delta ? 1.0 : 0.0);
  return {clipped * (size - 0.5 * clipped), residual > 0.0 ? clipped : -clipped, hessian};
}

INLINE Terms expectile(f64 target, f64 raw, f64 alpha) {
  const f64 residual = target - raw;
  const f64 side = residual > 0.0 ? alpha : 1.0 - alpha;
  return {side * (residual * residual), 2.0 * side * residual, 2.0 * side};
}

INLINE Terms power(f64 target, f64 raw, f64 q, f64 cap) {
  const f64 residual = target - raw;
  const f64 factor = exact_exp((q - 2.0) * exact_log(larger_of(fabs(residual), 1e-100)));
  const f64 hessian = q * larger_of(1.0, q - 1.0) * (factor < cap ? factor : cap);
  return {factor * residual * residual, q * factor * residual, hessian};
}

INLINE Terms log_cosh(f64 target, f64 raw, f64 floor) {
  const f64 residual = target - raw, size = fabs(residual), square = residual * residual;
  const f64 tail = exact_exp(-2.0 * size);
  const f64 slope = size < 0.01 ? size - size * square / 3.0 : (1.0 - tail) / (1.0 + tail);
  const f64 cost = size < 0.01 ? square * (0.5 - square / 12.0) : size + exact_log(0.5 + 0.5 * tail);
  const f64 hessian = floor > 0.0 ? 1.0 / larger_of(larger_of(size, floor), 1.0) : 1.0 - slope * slope;
  return {cost, residual > 0.0 ? slope : -slope, hessian};
}

INLINE Terms poisson(f64 target, f64 raw) {
  const f64 mean = exact_exp(raw);
  return {mean - target * raw, target - mean, mean};
}

INLINE Terms tweedie(f64 target, f64 raw, f64 rho) {
  const f64 seen = target * exact_exp((1.0 - rho) * raw), expected = exact_exp((2.0 - rho) * raw);
  return {seen / (rho - 1.0) + expected / (2.0 - rho), seen - expected, (rho - 1.0) * seen + (2.0 - rho) * expected};
}

// The whole cost goes with the second output.
INLINE Terms normal(f64 target, f64 mean, f64 log_deviation, f64 gain, i32 output) {
  const f64 residual = target - mean;
  if (output == 0) return {0.0, residual * gain, 1.0};
  const f64 z = residual * residual * exact_exp(-2.0 * log_deviation);
  return {log_deviation + 0.5 * z, z - 1.0, 2.0 * z};
}

// One row's raw scores, read from scores [K, entries], plus its leaf's values [K] if there are any.
struct RawScores {
  const f64* first;
  i64 entries;
  const f64* values;

  INLINE f64 operator[](i32 k) const { return values ? first[k * entries] + values[k] : first[k * entries]; }
};

// Any loss but SOFTMAX, with its parameters [K, 2] and targets [target_count, rows].
struct RowLoss {
  i32 kind, dimensions;
  const f64* parameters;
  const f64* targets;
  i32 target_count;
  i64 rows;

  // A row's cost is the sum of its outputs' costs, in order.
  INLINE Terms terms(i64 row, RawScores scores, i32 k, bool with_cost) const {
    const f64* own = targets + row;
    if (kind == GIVEN) return {k == 0 ? own[0] : 0.0, own[(1 + k) * rows], own[(1 + dimensions + k) * rows]};
    const f64 y = own[(k < target_count ? k : 0) * rows], raw = scores[k];
    const f64 first = parameters[2 * k], second = parameters[2 * k + 1];
    switch (kind) {
      case SQUARED_ERROR: return squared_error(y, raw);
      case LOGISTIC: return logistic(y, raw, with_cost);
      case ONE_VS_ALL: return logistic(y == first ? 1.0 : 0.0, raw, with_cost);
      case QUANTILE: return quantile(y, raw, first, second);
      case RELATIVE_ERROR: return relative_error(y, raw);
      case HUBER: return huber(y, raw, first, second);
      case EXPECTILE: return expectile(y, raw, first);
      case POWER: return power(y, raw, first, second);
      case LOG_COSH: return log_cosh(y, raw, second);
      case POISSON: return poisson(y, raw);
      case TWEEDIE: return tweedie(y, raw, first);
      default: return normal(y, scores[0], scores[1], second, k);
    }
  }
};

// Probabilities are computed on demand: K has no bound, so they cannot be kept in registers.
struct Softmax {
  RawScores raw;
  f64 target, largest, total;

  INLINE Softmax(f64 target, RawScores raw, i32 dimensions) : raw(raw), target(target), largest(raw[0]), total(0.0) {
    for (i32 k = 1; k < dimensions; k++) largest = raw[k] > largest ? raw[k] : largest;
    for (i32 k = 0; k < dimensions; k++) total += exact_exp(raw[k] - largest);
  }

  INLINE f64 probability(i32 k) const { return exact_exp(raw[k] - largest) / total; }
  INLINE f64 gradient(i32 k, f64 probability) const { return (target == k ? 1.0 : 0.0) - probability; }
  INLINE f64 cost() const { return exact_log(total) + (largest - raw[(i32)target]); }
};
