// Sums over the neighbours that two nodes share. Terms are added by rising position, as on the CPU.
#include "common.cuh"

constexpr i32 JACCARD = 1, COSINE = 2;

__device__ inline bool holds(const i32* ascending, i64 size, i32 node) {
    if (size == 0) return false;
    for (; size != 1; size -= size / 2) {
        if (node >= ascending[size / 2]) ascending += size / 2;
    }
    return *ascending == node;
}

// A thread owns a pair, and looks for each node of the shorter row in the longer one.
template <typename Offset>
__global__ void similarity_pairs(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                                 const double* __restrict__ terms, const i32* __restrict__ sources,
                                 const i32* __restrict__ targets, i64 n_pairs, double* __restrict__ sums) {
    for (i64 pair = thread_in_grid(); pair < n_pairs; pair += threads_in_grid()) {
        const i32 a = sources[pair], b = targets[pair];
        const i32 fewer = indptr[a + 1] - indptr[a] > indptr[b + 1] - indptr[b] ? b : a;
        const i32 more = fewer == a ? b : a;
        double sum = 0;
        for (i64 entry = indptr[fewer]; entry < indptr[fewer + 1]; ++entry) {
            const i32 node = indices[entry];
            if (holds(indices + indptr[more], indptr[more + 1] - indptr[more], node)) sum += terms[node];
        }
        sums[pair] = sum;
    }
}

// A block owns a source, with one row of `all_sums`, which it leaves zero, and one of `all_touched`.
// It takes the source's neighbours in turn, a thread to each edge of theirs, so that no two threads
// add to one sum. Then each thread owns some of the nodes that were reached, and bids its best for
// each of the k places.
template <typename Offset>
__global__ void similarity_best(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                                i64 n_nodes, const double* __restrict__ terms,
                                const double* __restrict__ sizes, const u8* __restrict__ loops, i32 kind,
                                bool linked, i32 tie_bits, const i32* __restrict__ sources, i64 n_sources,
                                i64 k, double* all_sums, i32* all_touched, i32* others, double* found) {
    __shared__ i32 n_touched, winner;
    __shared__ i64 top_key;
    double* sums = all_sums + blockIdx.x * n_nodes;
    i32* touched = all_touched + blockIdx.x * n_nodes;
    for (i64 slot = blockIdx.x; slot < n_sources; slot += gridDim.x) {
        const i32 node = sources[slot];
        const i64 start = indptr[node], stop = indptr[node + 1];
        if (threadIdx.x == 0) n_touched = 0;
        __syncthreads();  // the list is empty, and the last source's sums are cleared
        for (i64 entry = start; entry < stop; ++entry) {
            const i32 middle = indices[entry];
            for (i64 edge = (i64)indptr[middle] + threadIdx.x; edge < indptr[middle + 1]; edge += blockDim.x) {
                const i32 other = indices[edge];
                if (sums[other] == 0) touched[atomicAdd(&n_touched, 1)] = other;
                sums[other] += terms[middle];
            }
            __syncthreads();  // the next neighbour may reach the same nodes through other threads
        }
        const i64 reached = n_touched;
        for (i64 place = threadIdx.x; place < reached; place += blockDim.x) {
            const i32 other = touched[place];
            const bool adjacent = holds(indices + start, stop - start, other);
            const double sum = sums[other], overlap = sum + (adjacent ? loops[node] + loops[other] : 0);
            if (other == node || (adjacent && !linked)) sums[other] = 0;
            else if (kind == JACCARD) sums[other] = sum / (sizes[node] + sizes[other] - overlap);
            else if (kind == COSINE) sums[other] = sum * sum / (sizes[node] * sizes[other]);
        }
        i64 my_key = 0;
        i32 mine = 0;
        bool must_look = true;
        for (i64 rank = 0; rank < k; ++rank) {
            for (i64 place = threadIdx.x; must_look && place < reached; place += blockDim.x) {
                const i32 other = touched[place];
                const i64 key = (__double_as_longlong(sums[other]) + (1ll << (tie_bits - 1))) >> tie_bits;
                if (key > my_key || (key == my_key && mine > other)) my_key = key, mine = other;
            }
            if (threadIdx.x == 0) top_key = 0, winner = 0x7fffffff;
            __syncthreads();  // bidding opens
            atomicMax(&top_key, my_key);
            __syncthreads();  // the highest key is known
            if (top_key == 0) break;
            if (my_key == top_key) atomicMin(&winner, mine);
            __syncthreads();  // and the lowest node that has it
            must_look = my_key == top_key && mine == winner;
            if (must_look) {
                others[slot * k + rank] = mine;
                found[slot * k + rank] = sums[mine];
                sums[mine] = 0, my_key = 0;
            }
            __syncthreads();  // all have read the outcome before it is reset
        }
        for (i64 place = threadIdx.x; place < reached; place += blockDim.x) sums[touched[place]] = 0;
    }
}
