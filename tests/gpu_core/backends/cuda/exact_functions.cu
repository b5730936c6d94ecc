// Exposes the doubles of exact.cuh and randomness.cuh, which rounding to fixed point would otherwise hide.
#include "exact.cuh"
#include "randomness.cuh"

// Writes results [5, count]: a row for each function.
KERNEL(256) exact_functions(const f64* inputs, const f64* positives, i64 count, u64 key, f64* results) {
  for (i64 i = grid_thread(); i < count; i += grid_threads()) {
    results[i] = exact_exp(inputs[i]);
    results[count + i] = exact_log(positives[i]);
    results[2 * count + i] = from_fixed(to_fixed(inputs[i] * 4.0));
    results[3 * count + i] = random_uniform(key, i);
    results[4 * count + i] = random_normal(key, i);
  }
}
