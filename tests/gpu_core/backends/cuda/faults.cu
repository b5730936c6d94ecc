// Kernels with planted faults, which the emulator must catch. Each takes 64 threads and an array of 64 values.
#include "types.cuh"

KERNEL(64) missing_barrier(i32* values) {
  __shared__ i32 first;
  if (threadIdx.x == 0) first = 7;
  values[threadIdx.x] = first;
}

KERNEL(64) uninitialised_shared_memory(i32* values) {
  extern __shared__ i32 cells[];
  values[threadIdx.x] = cells[threadIdx.x];
}

KERNEL(64) exit_before_barrier(i32* values) {
  if (threadIdx.x >= WARP) return;
  __syncthreads();
}

KERNEL(64) lane_absent_from_shuffle(i32* values) {
  if (lane_index() != 5) values[threadIdx.x] = __shfl_sync(ALL_LANES, 1, 0);
}

KERNEL(64) missing_atomic(i32* values) { values[0] += 1; }

KERNEL(64) overrun(i32* values) { values[threadIdx.x + 1] = 1; }
