// What the kernels on groups and pairs share. gpu_core/backends/constants.py has the same numbers.
#include "randomness.cuh"

enum GroupKind { QUERY_RMSE = 0, QUERY_SOFTMAX = 1, PAIR_LOGIT = 2, YETI_RANK = 3 };
constexpr i32 POSITION_BITS = 31;
constexpr i64 POSITION_MASK = (1ll << POSITION_BITS) - 1;

INLINE bool is_drawn(u64 key, f64 kept, i64 winner_row, i64 loser) {
  return kept >= 1.0 || random_uniform(key, (u64)winner_row << POSITION_BITS | loser) < kept;
}
