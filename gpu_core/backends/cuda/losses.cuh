// Each loss's cost, gradient (-dloss/dscore) and Hessian, before weights: cpu/losses.py, operation for operation.
#include "exact.cuh"

enum LossKind { SQUARED_ERROR, LOGISTIC, SOFTMAX };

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

INLINE Terms single_output(i32 loss, f64 target, f64 raw, bool with_cost) {
  return loss == SQUARED_ERROR ? squared_error(target, raw) : logistic(target, raw, with_cost);
}

// One row's raw scores, read from scores [K, entries], plus its leaf's values [K] if there are any.
struct RawScores {
  const f64* first;
  i64 entries;
  const f64* values;

  INLINE f64 operator[](i32 k) const { return values ? first[k * entries] + values[k] : first[k * entries]; }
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
