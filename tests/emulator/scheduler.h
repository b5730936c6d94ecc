// What a kernel can ask of the scheduler, which runs the threads of one block at a time as fibers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace emulator {

constexpr int LANES = 32;

struct Index {
  unsigned x, y, z;
};

// These describe whichever thread is running.
extern Index thread_index, block_index, block_size, grid_size;
extern void* dynamic_shared;

// Fills a static shared variable with junk when a block first reaches it. `last_block` remembers which block that was.
void claim_shared(void* memory, size_t size, long& last_block);

void wait_for_block(int line);

// Waits for the whole warp, and returns the value that each lane brought.
const uint64_t* exchange_in_warp(unsigned mask, uint64_t value, int line);

}  // namespace emulator
