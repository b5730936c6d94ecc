// The rows of a non-symmetric tree's nodes, each of which has a test of its own.
#include "partition.cuh"

// gather_ranges: gathered [count, 2] = ranges[nodes [count]]. The grid strides over them.
KERNEL(256) gather_ranges(const u32* ranges, const i64* nodes, i32 count, u32* gathered) {
  for (i64 i = grid_thread(); i < count; i += grid_threads()) ((Range*)gathered)[i] = ((const Range*)ranges)[nodes[i]];
}

// plan_division: list the nodes to divide, and start their children empty at the two ends of their range.
// Reads  nodes [count], and parents [count, 2], their ranges.
// Writes list [count + 1, 2], and the ranges of nodes[i] and of node_count + i.
// Grid   one warp.
KERNEL(32) plan_division(const i64* nodes, const u32* parents, i32 count, u32* list, u32* ranges, i32 node_count) {
  list_work((const Range*)parents, count, (WorkItem*)list, [](i32 item) { return item; });
  for (i32 i = lane_index(); i < count; i += WARP) {
    const Range parent = ((const Range*)parents)[i];
    ((Range*)ranges)[nodes[i]] = {parent.begin, parent.begin};
    ((Range*)ranges)[node_count + i] = {parent.end, parent.end};
  }
}

// divide_nodes: copy the members of nodes[i] that fail tests[i] to itself, and the others to node node_count + i.
// Reads  tests [count, 4], members, and the nodes, parents and list of plan_division.
// Writes moved, and grows the two children's ranges towards each other until they meet.
// Grid   each block takes a stretch of the work list, in tiles that claim their places with two atomic adds.
KERNEL(512) divide_nodes(
    const u64* tests, const u64* __restrict__ members, const i64* nodes, const u32* parents, i32 count,
    const u32* list, u32* ranges, i32 node_count, u64* __restrict__ moved) {
  visit_stretch((const Range*)parents, count, (const WorkItem*)list, [&](i32 item, Range piece) {
    const BinTest test = ((const BinTest*)tests)[item];
    divide_piece(test, members, piece, (Range*)ranges + nodes[item], (Range*)ranges + node_count + item, moved);
  });
}

// copy_back: put the members that divide_nodes moved among those of the nodes that it left alone.
// Grid   each block takes a stretch of the work list.
KERNEL(512) copy_back(
    const u64* __restrict__ moved, const u32* parents, i32 count, const u32* list, u64* __restrict__ members) {
  visit_stretch((const Range*)parents, count, (const WorkItem*)list, [&](i32, Range piece) {
    for (i64 i = (i64)piece.begin + threadIdx.x; i < piece.end; i += blockDim.x) members[i] = moved[i];
  });
}

// mark_nodes: take each row from node 0 down to its leaf.
// Reads  tests [inner, 4], children [inner, 2].
// Writes leaves [count].
// Grid   strides over rows.
KERNEL(256) mark_nodes(
    const u64* __restrict__ tests, const u32* __restrict__ children, u32 inner, u16* leaves, i64 count) {
  for (i64 row = grid_thread(); row < count; row += grid_threads()) {
    u32 node = 0;
    while (node < inner) node = children[2 * node + ((const BinTest*)tests)[node].passes(row)];
    leaves[row] = node - inner;
  }
}
