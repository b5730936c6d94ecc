// How a block moves members into the ranges of their nodes.
#include "bin_test.cuh"
#include "nodes.cuh"

// Counts the block's threads that are chosen. The caller must pass another barrier before it calls this again.
INLINE Scan<u32> count_in_block(bool chosen) {
  __shared__ u32 counts[WARP];
  const u32 ballot = __ballot_sync(ALL_LANES, chosen);
  if (lane_index() == 0) counts[warp_index()] = __popc(ballot);
  __syncthreads();
  Scan<u32> scan{(u32)__popc(ballot & lanes_below()), 0};
  for (i32 warp = 0; warp < warp_count(); warp++) {
    scan.before += warp < warp_index() ? counts[warp] : 0;
    scan.total += counts[warp];
  }
  return scan;
}

// Copies the piece's members to the end of `left` if they fail the test, and to the start of `right` if they pass.
INLINE void divide_piece(BinTest test, const u64* members, Range piece, Range* left, Range* right, u64* moved) {
  __shared__ u32 claimed[2];
  for (i64 tile = piece.begin; tile < piece.end; tile += blockDim.x) {
    const u32 size = min((u32)(piece.end - tile), blockDim.x);
    const bool is_member = threadIdx.x < size;
    const u64 member = is_member ? members[tile + threadIdx.x] : 0;
    const bool passes = is_member && test.passes(row_of(member));

    const Scan<u32> passed = count_in_block(passes);
    if (threadIdx.x == 0) {
      claimed[0] = atomicAdd(&left->end, size - passed.total);
      claimed[1] = atomicAdd(&right->begin, 0u - passed.total) - passed.total;
    }
    __syncthreads();
    if (is_member) moved[passes ? claimed[1] + passed.before : claimed[0] + (threadIdx.x - passed.before)] = member;
  }
}
