// Dropping an oblivious tree's redundant split without the host.
#include "types.cuh"

constexpr i32 MOST_LEVELS = 16;

// find_redundancy: the fewest levels among which a split divides no node, and that split's level; or depth and -1.
// Reads  weights [2^depth].
// Writes redundancy [2], and occupied [2^depth], which is only working space.
// Grid   one block, which strides over the nodes of each level, from the last level up.
KERNEL(256) find_redundancy(const i64* weights, i32 depth, u8* occupied, i32* redundancy) {
  __shared__ u32 divides[MOST_LEVELS][MOST_LEVELS];  // [levels - 1][level]
  divides[threadIdx.x / MOST_LEVELS][threadIdx.x % MOST_LEVELS] = 0;
  for (i32 leaf = threadIdx.x; leaf < 1 << depth; leaf += blockDim.x) occupied[leaf] = weights[leaf] > 0;
  __syncthreads();
  for (i32 levels = depth; levels > 0; levels--) {
    const i32 nodes = 1 << levels;
    for (i32 level = 0; level < levels; level++) {
      bool found = false;
      for (i32 node = threadIdx.x; node < nodes && !found; node += blockDim.x) {
        found = occupied[node] && occupied[node ^ (1 << level)];
      }
      if (found) atomicMax(&divides[levels - 1][level], 1u);
    }
    __syncthreads();
    for (i32 node = threadIdx.x; node < nodes / 2; node += blockDim.x) occupied[node] |= occupied[node + nodes / 2];
    __syncthreads();
  }
  if (threadIdx.x != 0) return;
  redundancy[0] = depth, redundancy[1] = -1;
  for (i32 levels = depth; levels > 0; levels--) {
    for (i32 level = levels - 1; level >= 0; level--) {
      if (!divides[levels - 1][level]) redundancy[0] = levels, redundancy[1] = level;
    }
  }
}

// drop_levels: clear the bits of the redundant level, and of those after the tree's end, in leaves [count].
// Reads  redundancy [2] of find_redundancy.
// Grid   strides over leaves.
KERNEL(256) drop_levels(const i32* __restrict__ redundancy, u16* __restrict__ leaves, i64 count) {
  if (redundancy[1] < 0) return;
  const u32 kept = ((1u << redundancy[0]) - 1) & ~(1u << redundancy[1]);
  for (i64 i = grid_thread(); i < count; i += grid_threads()) leaves[i] &= kept;
}
