// Atomic sums of 64-bit fixed-point numbers. They are integers, so the order in which they land changes nothing.
#include "types.cuh"

INLINE void add_globally(i64* sum, i64 value) {
  if (value != 0) atomicAdd((u64*)sum, (u64)value);
}

// Shared memory has a native atomic add only for 32 bits, so a sum is kept as two words in two arrays. The thread
// whose add wraps the low word carries the one. A small value of either sign seldom touches the high word.
struct SharedSums {
  u32* low;
  u32* high;
  i32 count;

  // Takes 2 * cells words.
  INLINE SharedSums(u32* words, i32 cells) : low(words), high(words + cells), count(cells) {}

  INLINE void clear() const {
    for (i32 cell = threadIdx.x; cell < count; cell += blockDim.x) low[cell] = high[cell] = 0;
  }

  INLINE void add(i32 cell, i64 value) const {
    const u32 before = atomicAdd(low + cell, (u32)value);
    const u32 upper = (u32)((u64)value >> 32) + (before + (u32)value < before);
    if (upper != 0) atomicAdd(high + cell, upper);
  }

  INLINE i64 read(i32 cell) const { return (i64)((u64)high[cell] << 32 | low[cell]); }
};
