// Shrinking the model so far.
#include "types.cuh"

// shrink_scores: multiply each score's distance from its output's origin by a factor.
// Reads  origins [K].
// Writes scores [K, entry_count], in place.
// Grid   x strides over the entries, y is the output.
KERNEL(256) shrink_scores(f64* scores, i64 entry_count, const f64* origins, f64 factor) {
  const f64 origin = origins[blockIdx.y];
  f64* own = scores + blockIdx.y * entry_count;
  for (i64 entry = grid_thread(); entry < entry_count; entry += grid_threads()) {
    own[entry] = origin + (own[entry] - origin) * factor;
  }
}
