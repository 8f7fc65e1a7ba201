// Triangles, over rows that keep each edge only at its end of lower degree.
// A warp owns an edge from a node to a neighbour, and a lane one upward edge of that neighbour.
// Each launch takes a range of the nodes or edges, so that none runs for long.
#include "common.cuh"

// Where `node` is among `size` ascending nodes, of which there is at least one; else -1.
__device__ inline i32 place_of(i32 node, const i32* ascending, i32 size) {
    i32 place = 0;
    for (; size != 1; size -= size / 2) {
        if (node >= ascending[place + size / 2]) place += size / 2;
    }
    return ascending[place] == node ? place : -1;
}

// A block owns a node, as each triangle's lowest corner. Its row is searched in shared memory, a tile
// at a time, where the top corners are tallied too: a hub would else take one atomic per triangle.
template <typename Offset>
__global__ void triangles_count(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                                i32 first_node, i32 stop_node, i32 tile, i64* counts) {
    i32* tops = dynamic_shared<i32>();
    i32* tallies = tops + tile;
    for (i64 low = (i64)first_node + blockIdx.x; low < stop_node; low += gridDim.x) {
        const i64 start = indptr[low], stop = indptr[low + 1];
        i64 mine = 0;
        for (i64 first = start; first < stop; first += tile) {
            const i32 size = min((i64)tile, stop - first);
            for (i32 place = threadIdx.x; place < size; place += blockDim.x) {
                tops[place] = indices[first + place];
                tallies[place] = 0;
            }
            __syncthreads();  // the tile is loaded
            for (i64 entry = start + warp_in_block(); entry < stop; entry += blockDim.x / WARP) {
                const i32 middle = indices[entry];
                i32 found = 0;
                for (i64 edge = (i64)indptr[middle] + lane_index(); edge < indptr[middle + 1]; edge += WARP) {
                    const i32 place = place_of(indices[edge], tops, size);
                    if (place == -1) continue;
                    atomicAdd(tallies + place, 1);
                    ++found;
                }
                found = warp_sum(found);
                if (found && lane_index() == 0) atomic_add(counts + middle, found);
                mine += found;
            }
            __syncthreads();  // the tallies are complete; each thread reads the places that it loads
            for (i32 place = threadIdx.x; place < size; place += blockDim.x) {
                if (tallies[place]) atomic_add(counts + tops[place], tallies[place]);
            }
        }
        if (mine && lane_index() == 0) atomic_add(counts + low, mine);
    }
}

// The edge's own node, in `owners`, is any corner. The warp adds up its triangles in a fixed order.
template <typename Offset>
__global__ void triangles_weigh(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                                const double* __restrict__ weights, const i32* __restrict__ owners,
                                const Offset* __restrict__ up_indptr, const i32* __restrict__ up_indices,
                                const double* __restrict__ up_weights, i64 first_entry, i64 stop_entry,
                                double* __restrict__ sums) {
    for (i64 entry = first_entry + thread_in_grid() / WARP; entry < stop_entry; entry += threads_in_grid() / WARP) {
        const i32 node = owners[entry], middle = indices[entry];
        const i64 start = indptr[node], stop = indptr[node + 1];
        double sum = 0;
        for (i64 edge = (i64)up_indptr[middle] + lane_index(); edge < up_indptr[middle + 1]; edge += WARP) {
            const i32 top = up_indices[edge], place = place_of(top, indices + start, stop - start);
            if (place != -1 && top != node) sum += weights[entry] * up_weights[edge] * weights[start + place];
        }
        sum = warp_sum(sum);
        if (lane_index() == 0) sums[entry] = middle == node ? 0 : sum;
    }
}
