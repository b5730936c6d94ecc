// Integer sums across a warp. All 32 lanes must call these together.
#include "types.cuh"

INLINE u32 lanes_below() { return (1u << lane_index()) - 1; }

template <class T>
INLINE T warp_sum(T value) {
  for (i32 flipped = WARP / 2; flipped > 0; flipped /= 2) value += __shfl_xor_sync(ALL_LANES, value, flipped);
  return value;
}

template <class T>
struct Scan {
  T before, total;
};

template <class T>
INLINE Scan<T> warp_scan(T value) {
  T through = value;
  for (i32 distance = 1; distance < WARP; distance *= 2) {
    const T earlier = __shfl_up_sync(ALL_LANES, through, distance);
    if (lane_index() >= distance) through += earlier;
  }
  return {through - value, __shfl_sync(ALL_LANES, through, WARP - 1)};
}
