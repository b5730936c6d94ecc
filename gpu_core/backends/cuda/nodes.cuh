// The sample's nodes, and how their rows are shared among blocks without the host knowing their sizes.
//
// A node is a range of `members`. One warp lays the nodes to work on end to end in a work list, and every block of
// the next kernel takes an equal stretch of it:
//
//     work list   | node 2      | node 0 | node 5            |
//     blocks      | 0        | 1        | 2        | 3       |
#include "warps.cuh"

struct Range {
  u32 begin, end;

  INLINE u32 size() const { return end - begin; }
};

// A member holds a row in its low half, and the place of that row's statistics in its high half.
INLINE u64 make_member(u64 entry, u32 row) { return entry << 32 | row; }
INLINE i64 row_of(u64 member) { return (u32)member; }
INLINE i64 entry_of(u64 member) { return member >> 32; }

struct WorkItem {
  u32 node;
  u32 start;  // the number of rows in the items before it
};

// Writes list [count + 1] for the nodes choose(0) to choose(count - 1). The grid is one warp.
template <class Choose>
INLINE void list_work(const Range* ranges, i32 count, WorkItem* list, Choose choose) {
  u32 listed_rows = 0;
  for (i32 first = 0; first < count; first += WARP) {
    const i32 item = first + lane_index();
    const u32 node = item < count ? choose(item) : 0;
    const Scan<u32> rows = warp_scan(item < count ? ranges[node].size() : 0);
    if (item < count) list[item] = {node, listed_rows + rows.before};
    listed_rows += rows.total;
  }
  if (lane_index() == 0) list[count] = {0, listed_rows};
}

// Calls visit(item, range of members) for each piece of a node in this block's stretch, on all threads alike.
template <class Visit>
INLINE void visit_stretch(const Range* ranges, i32 count, const WorkItem* list, Visit visit) {
  const u64 rows = list[count].start;
  const u32 low = rows * blockIdx.x / gridDim.x, high = rows * (blockIdx.x + 1) / gridDim.x;
  i32 item = 0;
  for (i32 after = count; after - item > 1;) {
    const i32 middle = (item + after) / 2;
    if (list[middle].start <= low) item = middle;
    else after = middle;
  }
  for (; list[item].start < high; item++) {
    const u32 start = list[item].start, from = max(low, start), to = min(high, list[item + 1].start);
    const u32 begin = ranges[list[item].node].begin;
    if (from < to) visit(item, Range{begin + (from - start), begin + (to - start)});
  }
}
