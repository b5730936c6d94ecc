// Runs a grid on one CPU thread. Blocks take turns; within a block each warp runs as far ahead as it can before the
// next one starts, which is the schedule most likely to expose a missing barrier.
//
// This file is never instrumented. Under a sanitizer it only reports its stack switches and barriers.
#include "scheduler.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <random>

#ifdef WITH_ADDRESS_SANITIZER
#include <sanitizer/common_interface_defs.h>
#define IF_ADDRESS_SANITIZER(...) __VA_ARGS__
#else
#define IF_ADDRESS_SANITIZER(...)
#endif

#ifdef WITH_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#define IF_THREAD_SANITIZER(...) __VA_ARGS__
#else
#define IF_THREAD_SANITIZER(...)
#endif

namespace emulator {

Index thread_index, block_index, block_size, grid_size;
void* dynamic_shared;

namespace {

constexpr int MOST_THREADS = 1024;
constexpr size_t STACK_BYTES = 64 << 10;
constexpr int JUNK = 0xA5;

enum class Order { forward, reversed, shuffled };
enum class State { ready, waits_for_warp, waits_for_block, finished };

struct Context {
  void* registers[5];
  const void* stack;
  size_t stack_bytes;
  void* sanitizer_fiber;
};

struct Thread {
  Context context;
  bool started;
  State state;
  int line;  // where it waits
  uint64_t brought;
};

Context scheduler;
Thread threads[MOST_THREADS];
uint64_t exchanged[LANES];

void (*kernel)(void**);
void** kernel_arguments;
Order order;
std::mt19937 generator;
long blocks_started;
size_t free_shared_bytes;
const char* fault;

// ThreadSanitizer orders two threads that release and acquire the same address.
IF_THREAD_SANITIZER(char block_start, block_end, barrier;)

void thread_main();

// The builtin jumps save three registers and make no system call, which makes them far quicker than swapcontext.
[[gnu::noinline]] void jump(Context& to) { __builtin_longjmp(to.registers, 1); }

[[gnu::noinline]] void enter_new_stack(Context& to) {
  static ucontext_t first;
  getcontext(&first);
  first.uc_stack = {const_cast<void*>(to.stack), 0, to.stack_bytes};
  makecontext(&first, thread_main, 0);
  setcontext(&first);
}

[[gnu::noinline]] void switch_context(Context& from, Context& to, bool is_new = false) {
  IF_ADDRESS_SANITIZER(void* fake_stack; __sanitizer_start_switch_fiber(&fake_stack, to.stack, to.stack_bytes);)
  IF_THREAD_SANITIZER(__tsan_switch_to_fiber(to.sanitizer_fiber, __tsan_switch_to_fiber_no_sync);)
  if (__builtin_setjmp(from.registers) == 0) is_new ? enter_new_stack(to) : jump(to);
  IF_ADDRESS_SANITIZER(__sanitizer_finish_switch_fiber(fake_stack, &to.stack, &to.stack_bytes);)
}

void pause(State state, int line) {
  Thread& thread = threads[thread_index.x];
  thread.state = state;
  thread.line = line;
  switch_context(thread.context, scheduler);
}

void thread_main() {
  IF_ADDRESS_SANITIZER(__sanitizer_finish_switch_fiber(nullptr, &scheduler.stack, &scheduler.stack_bytes);)
  while (true) {
    IF_THREAD_SANITIZER(__tsan_acquire(&block_start);)
    kernel(kernel_arguments);
    IF_THREAD_SANITIZER(__tsan_release(&block_end);)
    pause(State::finished, 0);
  }
}

void resume(unsigned index) {
  Thread& thread = threads[index];
  if (!thread.context.stack) thread.context = {{}, std::aligned_alloc(64, STACK_BYTES), STACK_BYTES, nullptr};
  const bool is_new = !thread.started;
  IF_THREAD_SANITIZER(if (is_new) thread.context.sanitizer_fiber = __tsan_create_fiber(0);)
  thread.started = true;
  thread_index.x = index;
  switch_context(scheduler, thread.context, is_new);
}

// Visits 0 to count - 1 in the chosen order until there is a fault. A shuffle steps by a prime from a random start.
template <class Visit>
void in_order(uint64_t count, Visit visit) {
  constexpr uint64_t PRIMES[] = {2147483647, 2147483659, 2147483693, 2147483713, 2147483743};
  uint64_t next = 0, step = 1;
  if (order == Order::reversed) next = step = count - 1;
  if (order == Order::shuffled) next = generator() % count, step = PRIMES[generator() % 5] % count;
  for (uint64_t visited = 0; visited < count && !fault; visited++) {
    visit(next);
    next += step;
    if (next >= count) next -= count;
  }
}

bool wait_together(const Thread* first, unsigned count) {
  return std::all_of(first, first + count,
                     [&](const Thread& other) { return other.state == first->state && other.line == first->line; });
}

void run_warp(unsigned first) {
  while (true) {
    in_order(LANES, [&](unsigned lane) { resume(first + lane); });
    if (!fault && !wait_together(threads + first, LANES)) fault = "the lanes of a warp wait in different places";
    if (fault || threads[first].state != State::waits_for_warp) return;
    for (int lane = 0; lane < LANES; lane++) exchanged[lane] = threads[first + lane].brought;
  }
}

void run_block() {
  blocks_started++;
  IF_THREAD_SANITIZER(__tsan_release(&block_start);)
  do {
    in_order(block_size.x / LANES, [](unsigned warp) { run_warp(warp * LANES); });
    if (!fault && !wait_together(threads, block_size.x)) fault = "not all warps reach the same __syncthreads";
  } while (!fault && threads[0].state != State::finished);
  IF_THREAD_SANITIZER(__tsan_acquire(&block_end);)
}

}  // namespace

void claim_shared(void* memory, size_t size, long& last_block) {
  if (last_block == blocks_started) return;
  last_block = blocks_started;
  if (size > free_shared_bytes) fault = "static and dynamic shared memory together are over the kernel's limit";
  free_shared_bytes -= size;
  // Not memset, which ThreadSanitizer would take for a write by this thread.
  for (size_t byte = 0; byte < size; byte++) static_cast<volatile unsigned char*>(memory)[byte] = JUNK;
}

void wait_for_block(int line) {
  IF_THREAD_SANITIZER(__tsan_release(&barrier);)
  pause(State::waits_for_block, line);
  // Waiting again keeps a fast thread's next release from reaching a slow thread's acquire.
  IF_THREAD_SANITIZER(__tsan_acquire(&barrier); pause(State::waits_for_block, line);)
}

const uint64_t* exchange_in_warp(unsigned mask, uint64_t value, int line) {
  if (mask != 0xFFFFFFFFu) fault = "only operations of a whole warp are emulated";
  threads[thread_index.x].brought = value;
  pause(State::waits_for_warp, line);
  return exchanged;
}

struct Launch {
  Index grid;
  unsigned threads, shared_bytes, shared_limit, order, seed;
};

// Returns what the kernel did wrong, or null.
extern "C" const char* run_grid(void (*entry)(void**), void** arguments, const Launch* launch) {
  kernel = entry;
  kernel_arguments = arguments;
  grid_size = launch->grid;
  block_size = {launch->threads, 1, 1};
  order = static_cast<Order>(launch->order);
  generator.seed(launch->seed);
  fault = nullptr;
  IF_THREAD_SANITIZER(scheduler.sanitizer_fiber = __tsan_get_current_fiber();)
  if (launch->shared_bytes > launch->shared_limit) return "dynamic shared memory is over the kernel's limit";

  dynamic_shared = std::malloc(launch->shared_bytes);
  in_order(uint64_t{grid_size.x} * grid_size.y * grid_size.z, [&](unsigned block) {
    block_index = {block % grid_size.x, block / grid_size.x % grid_size.y, block / grid_size.x / grid_size.y};
    std::memset(dynamic_shared, JUNK, launch->shared_bytes);
    free_shared_bytes = launch->shared_limit - launch->shared_bytes;
    run_block();
  });
  std::free(dynamic_shared);

  // A fault leaves threads in the middle of the kernel.
  if (fault) for (Thread& thread : threads) thread.started = false;
  return fault;
}

}  // namespace emulator
