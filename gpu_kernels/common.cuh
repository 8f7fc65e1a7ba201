// Types and small helpers for every kernel. NVRTC has no <stdint.h> or <math.h>.
// Blocks are one-dimensional, and a whole number of warps.

typedef signed char i8;
typedef unsigned char u8;
typedef short i16;
typedef unsigned short u16;
typedef int i32;
typedef unsigned int u32;
typedef long long i64;
typedef unsigned long long u64;

constexpr i32 WARP = 32;
constexpr u32 ALL_LANES = 0xffffffffu;

__device__ inline i32 lane_index() { return threadIdx.x % WARP; }
__device__ inline i32 warp_in_block() { return threadIdx.x / WARP; }
__device__ inline u32 lanes_below() { return (1u << lane_index()) - 1; }

// The start and the step of a grid-stride loop.
__device__ inline i64 thread_in_grid() { return (i64)blockIdx.x * blockDim.x + threadIdx.x; }
__device__ inline i64 threads_in_grid() { return (i64)gridDim.x * blockDim.x; }

// The condition of a grid-stride loop that keeps a warp together for its shuffles: whether any of
// its 32 consecutive items is below `n_items`. Each lane must still guard its own.
__device__ inline bool warp_has_item(i64 item, i64 n_items) { return item - lane_index() < n_items; }

// The block's dynamic shared memory, aligned to 16 bytes.
template <typename T>
__device__ inline T* dynamic_shared() {
    extern __shared__ __align__(16) u8 dynamic_shared_bytes[];
    return reinterpret_cast<T*>(dynamic_shared_bytes);
}

// A read that may race with a write, where the old value and the new are both acceptable.
template <typename T>
__device__ inline T racy_load(const T* address) {
    return *reinterpret_cast<const volatile T*>(address);
}

// CUDA has no signed 64-bit atomicAdd; in two's complement the unsigned one is the same.
__device__ inline i64 atomic_add(i64* address, i64 value) {
    return (i64)atomicAdd(reinterpret_cast<u64*>(address), (u64)value);
}

// float to double, exactly. CuPy compiles with -ftz=true, so a cast would flush denormals to zero.
__device__ inline double widen(float value) {
    const u32 bits = __float_as_uint(value);
    if (bits & 0x7f800000u) return (double)value;
    const double magnitude = (double)(bits & 0x007fffffu) * 0x1p-149;
    return bits >> 31 ? -magnitude : magnitude;
}
__device__ inline double widen(double value) { return value; }

// The sum over each aligned group of Width lanes, in every lane of it. All 32 lanes must call.
template <i32 Width = WARP, typename T>
__device__ inline T warp_sum(T value) {
#pragma unroll
    for (i32 step = Width / 2; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
    return value;
}

// The sum over this lane and those below it. All 32 lanes must call.
template <typename T>
__device__ inline T warp_inclusive_sum(T value) {
#pragma unroll
    for (i32 step = 1; step < WARP; step *= 2) {
        const T below = __shfl_up_sync(ALL_LANES, value, step);
        if (lane_index() >= step) value += below;
    }
    return value;
}

// The sum over the block, in every thread and in a fixed order. All threads must call.
template <typename T>
__device__ inline T block_sum(T value) {
    __shared__ T warp_totals[WARP];
    value = warp_sum(value);
    if (lane_index() == 0) warp_totals[warp_in_block()] = value;
    __syncthreads();  // every warp's total is written
    value = lane_index() < blockDim.x / WARP ? warp_totals[lane_index()] : T(0);
    __syncthreads();  // and read, before another call overwrites it
    return warp_sum(value);
}
