// The part of CUDA C++ that the kernels use. Whatever is missing here fails to compile, exp and log included.
#pragma once

#include <type_traits>
#include <utility>

#include "scheduler.h"

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)

#define threadIdx emulator::thread_index
#define blockIdx emulator::block_index
#define blockDim emulator::block_size
#define gridDim emulator::grid_size

inline void __syncthreads(int line = __builtin_LINE()) { emulator::wait_for_block(line); }

namespace emulator {

inline int lane() { return thread_index.x % LANES; }

template <class T>
T read_lane(unsigned mask, T value, int source, int line) {
  uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = exchange_in_warp(mask, bits, line)[source];
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

// Fibers never interrupt each other, so only ThreadSanitizer needs to be told that an update is atomic.
template <class T, class Update>
T update_atomically(T* target, Update update) {
  const T old = __atomic_load_n(target, __ATOMIC_RELAXED);
  __atomic_store_n(target, update(old), __ATOMIC_RELAXED);
  return old;
}

template <class... Parameters, size_t... Position>
void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<Position...>) {
  kernel(*static_cast<Parameters*>(arguments[Position])...);
}

// Calls a kernel as the driver does, from an array of pointers to its arguments.
template <class... Parameters>
void call(void (*kernel)(Parameters...), void** arguments) {
  call(kernel, arguments, std::index_sequence_for<Parameters...>{});
}

}  // namespace emulator

template <class T>
T __shfl_sync(unsigned mask, T value, int source, int line = __builtin_LINE()) {
  return emulator::read_lane(mask, value, source % emulator::LANES, line);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance, int line = __builtin_LINE()) {
  const int lane = emulator::lane();
  return emulator::read_lane(mask, value, lane < distance ? lane : lane - distance, line);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int flipped, int line = __builtin_LINE()) {
  return emulator::read_lane(mask, value, emulator::lane() ^ flipped, line);
}

inline unsigned __ballot_sync(unsigned mask, bool vote, int line = __builtin_LINE()) {
  const uint64_t* votes = emulator::exchange_in_warp(mask, vote, line);
  unsigned ballot = 0;
  for (int lane = 0; lane < emulator::LANES; lane++) ballot |= unsigned(votes[lane]) << lane;
  return ballot;
}

inline unsigned __match_any_sync(unsigned mask, unsigned value, int line = __builtin_LINE()) {
  const uint64_t* values = emulator::exchange_in_warp(mask, value, line);
  unsigned equal = 0;
  for (int lane = 0; lane < emulator::LANES; lane++) equal |= unsigned(values[lane] == value) << lane;
  return equal;
}

template <class T>
T atomicAdd(T* target, std::common_type_t<T> value) {
  static_assert(std::is_integral_v<T>, "a floating-point sum would depend on the order of the threads");
  return emulator::update_atomically(target, [=](T old) { return T(std::make_unsigned_t<T>(old) + value); });
}

template <class T>
T atomicMax(T* target, std::common_type_t<T> value) {
  return emulator::update_atomically(target, [=](T old) { return old > value ? old : value; });
}

template <class T>
T min(T left, T right) {
  static_assert(std::is_integral_v<T>, "CUDA and Numba disagree about NaN; compare instead");
  return left < right ? left : right;
}

template <class T>
T max(T left, T right) {
  static_assert(std::is_integral_v<T>, "CUDA and Numba disagree about NaN; compare instead");
  return left > right ? left : right;
}

inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline double __longlong_as_double(long long bits) { return __builtin_bit_cast(double, bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline long long __double_as_longlong(double value) { return __builtin_bit_cast(long long, value); }
inline double __dsqrt_rn(double value) { return __builtin_sqrt(value); }
extern "C" double fabs(double) noexcept;
