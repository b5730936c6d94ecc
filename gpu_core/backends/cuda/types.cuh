// Names shared by all kernels. No file includes a system header: NVRTC has none, and the emulator needs none.
// `sources.py` includes each header once, so they have no guards.

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;
using f32 = float;
using f64 = double;

// The launcher reads the block size and parameter types from this declaration.
#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads)
#define INLINE __device__ __forceinline__

constexpr i32 WARP = 32;
constexpr u32 ALL_LANES = 0xFFFFFFFFu;

INLINE i32 lane_index() { return threadIdx.x % WARP; }
INLINE i32 warp_index() { return threadIdx.x / WARP; }
INLINE i32 warp_count() { return blockDim.x / WARP; }

// The start and step of a loop that spreads items over all threads of the grid's x axis.
INLINE i64 grid_thread() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
INLINE i64 grid_threads() { return (i64)gridDim.x * blockDim.x; }
