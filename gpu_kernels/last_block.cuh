// Let the last block to finish close a kernel's work, which saves a launch and waits for no one.
#include "common.cuh"

// True in the one block that arrives last, which then sees all that the others wrote. `finished`
// starts at 0 and is 0 again afterwards. All threads of every block must call.
__device__ inline bool is_last_block(u32* finished) {
    __shared__ bool is_last;
    __syncthreads();  // this block's work is done
    if (threadIdx.x == 0) {
        __threadfence();  // and is visible before its arrival is
        is_last = atomicInc(finished, gridDim.x - 1) == gridDim.x - 1;
        __threadfence();  // what follows reads after the other arrivals
    }
    __syncthreads();  // the answer is there for all
    return is_last;
}
