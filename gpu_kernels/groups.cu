// The size and the first node of each group of a partition.
#include "common.cuh"

// A thread owns a node. Of a warp's lanes in one group, the lowest speaks for all, which spares a
// giant group most of its atomics.
__global__ void groups_tally(const i32* __restrict__ ids, i32 n_nodes, i32* sizes, i32* firsts) {
    for (i64 node = thread_in_grid(); warp_has_item(node, n_nodes); node += threads_in_grid()) {
        const i32 id = node < n_nodes ? ids[node] : -1;
        const u32 fellows = __match_any_sync(ALL_LANES, id);
        if (id < 0 || (fellows & lanes_below())) continue;
        atomicAdd(sizes + id, __popc(fellows));
        atomicMin(firsts + id, (i32)node);
    }
}
