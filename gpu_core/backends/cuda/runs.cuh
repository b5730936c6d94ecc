// Equal keys lie in one run once they are sorted.
#include "types.cuh"

// Where the run that holds `position` starts. It gallops backwards, so the short runs of rare keys cost little.
INLINE i64 run_start(const u64* keys, i64 position) {
  const u64 key = keys[position];
  i64 step = 1;
  for (; step <= position && keys[position - step] == key; step *= 2) position -= step;
  for (step /= 2; step > 0; step /= 2) {
    if (step <= position && keys[position - step] == key) position -= step;
  }
  return position;
}
