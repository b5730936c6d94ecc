// Pair weights by the nodes and bins of both rows, and the split scores solved from them. See cpu/ranking.py.
#include "exact.cuh"
#include "groups.cuh"
#include "wide_sums.cuh"

// bucket_pairs: add up the drawn pairs, and the rows' gradients.
// Reads  starts [group_count + 1], ranges [rows, 4], partners and pair_weight, nodes and gradient [rows], bins,
//        bases [columns], offsets [columns + 1].
// Adds   into buckets [node_count, node_count + 1, cells, 2], which the caller has zeroed.
// Grid   y strides over columns. Blocks stride over groups, and their threads over a group's rows.
KERNEL(256) bucket_pairs(
    const i64* starts, i64 group_count, const i64* ranges, const i32* partners, const f64* pair_weight, i64 first_row,
    u64 key, f64 kept, const u16* nodes, const f64* gradient, const u8* bins, i64 width, const i64* bases,
    const i32* offsets, i32 columns, f64 scale, i64 node_count, i64* buckets) {
  const i64 cells = offsets[columns];
  for (i32 column = blockIdx.y; column < columns; column += gridDim.y) {
    const auto bucket = [&](i64 a, i64 b, i32 bin) {
      return buckets + 2 * ((a * (node_count + 1) + b) * cells + offsets[column] + bin);
    };
    for (i64 group = blockIdx.x; group < group_count; group += gridDim.x) {
      for (i64 row = starts[group] + threadIdx.x; row < starts[group + 1]; row += blockDim.x) {
        const i32 mine = bins[bases[column] + row * width];
        add_globally(bucket(nodes[row], node_count, mine), to_fixed(gradient[row] * scale));
        for (i64 at = ranges[4 * row]; at < ranges[4 * row + 1]; at++) {
          if (!is_drawn(key, kept, first_row + row, partners[at])) continue;
          const i64 loser = starts[group] + partners[at], c = to_fixed(pair_weight[at] * scale);
          const i32 theirs = bins[bases[column] + loser * width];
          const i64 a = nodes[mine <= theirs ? row : loser], b = nodes[mine <= theirs ? loser : row];
          add_globally(bucket(a, b, min(mine, theirs)), c);
          add_globally(bucket(a, b, max(mine, theirs)) + 1, c);
        }
      }
    }
  }
}

// A thread's own array, interleaved with those of the other threads so that a warp's reads coalesce.
struct Own {
  f64* first;
  i64 stride;

  INLINE f64& operator[](i32 index) const { return first[index * stride]; }
  INLINE Own from(i32 index) const { return {first + index * stride, stride}; }
};

INLINE i32 cell_of(i32 row, i32 column) { return row * (row + 1) / 2 + column; }

INLINE void split_buckets(
    const i64* buckets, i32 nodes, i64 cells, i32 start, i32 end, i32 split, Own links, Own gradients) {
  for (i32 at = 0; at < cell_of(2 * nodes, 0); at++) links[at] = 0.0;
  for (i32 a = 0; a < nodes; a++) {
    for (i32 b = 0; b <= nodes; b++) {
      const i64* slab = buckets + 2 * cells * (a * (nodes + 1) + b);
      i64 low = 0, high = 0, total = 0;
      for (i32 cell = start; cell < end; cell++) {
        total += slab[2 * cell];
        low += cell <= split ? slab[2 * cell] : 0;
        high += cell <= split ? slab[2 * cell + 1] : 0;
      }
      if (b == nodes) {
        gradients[a] = (f64)low;
        gradients[nodes + a] = (f64)(total - low);
      } else {
        links[cell_of(max(a, b), min(a, b))] += (f64)high;
        links[cell_of(nodes + b, a)] += (f64)(low - high);
        links[cell_of(nodes + max(a, b), nodes + min(a, b))] += (f64)(total - low);
      }
    }
  }
}

INLINE void factorise(Own links, Own degrees, i32 size, f64 unit, f64 l2, f64 spread) {
  for (i32 row = 0; row < size; row++) {
    degrees[row] = 0.0;
    for (i32 column = 0; column < row; column++) {
      degrees[row] += links[cell_of(row, column)];
      degrees[column] += links[cell_of(row, column)];
    }
  }
  for (i32 row = 0; row < size - 1; row++) {
    const Own mine = links.from(cell_of(row, 0));
    for (i32 column = 0; column <= row; column++) {
      const Own theirs = links.from(cell_of(column, 0));
      f64 rest = column < row ? -mine[column] * unit - spread / size
                              : degrees[row] * unit + (spread - spread / size + l2);
      for (i32 k = 0; k < column; k++) rest -= mine[k] * theirs[k];
      if (column < row) {
        mine[column] = rest * theirs[column];
      } else {
        mine[row] = rest > (1e-9 * degrees[row] + 1024.0) * unit ? 1.0 / __dsqrt_rn(rest) : 0.0;
      }
    }
  }
}

INLINE void substitute(Own factor, Own x, i32 solved) {
  for (i32 row = 0; row < solved; row++) {
    f64 rest = x[row];
    for (i32 k = 0; k < row; k++) rest -= factor[cell_of(row, k)] * x[k];
    x[row] = rest * factor[cell_of(row, row)];
  }
  for (i32 row = solved - 1; row >= 0; row--) {
    f64 rest = x[row];
    for (i32 k = row + 1; k < solved; k++) rest -= factor[cell_of(k, row)] * x[k];
    x[row] = rest * factor[cell_of(row, row)];
  }
}

// score_pair_splits: solve every split's leaves, and score it by what they gain.
// Reads  buckets [nodes, nodes + 1, cells, 2], offsets [columns + 1].
// Writes scores [cells]. scratch is [a triangle of 2 * nodes leaves + 4 * nodes, the grid's threads].
// Grid   strides over cells, a split to a thread.
KERNEL(32) score_pair_splits(
    const i64* buckets, i32 nodes, i64 cells, const i32* offsets, f64 unit, f64 l2, f64 spread, f64* scores,
    f64* scratch) {
  const i32 size = 2 * nodes;
  const Own gradients{scratch + grid_thread(), grid_threads()};
  const Own values = gradients.from(size), links = values.from(size);
  i32 column = 0;
  for (i32 split = grid_thread(); split < cells; split += grid_threads()) {
    while (offsets[column + 1] <= split) column++;
    split_buckets(buckets, nodes, cells, offsets[column], offsets[column + 1], split, links, gradients);
    factorise(links, values, size, unit, l2, spread);
    for (i32 leaf = 0; leaf < size; leaf++) values[leaf] = gradients[leaf] *= unit;
    substitute(links, values, size - 1);
    f64 gain = 0.0, squares = 0.0, total = 0.0;
    for (i32 leaf = 0; leaf < size - 1; leaf++) {
      const f64 d = values[leaf];
      gain += d * gradients[leaf];
      squares += d * d;
      total += d;
    }
    scores[split] = 0.5 * (gain + (spread + l2) * squares - spread / size * (total * total));
  }
}
