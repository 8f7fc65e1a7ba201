// Connected components by union-find (Sutton, Ben-Nun and Barak, "Optimizing Parallel Graph
// Connectivity Computation via Subgraph Sampling"). A root is hooked under a smaller one, so a
// parent only ever falls, and a stale one is still a node of the same set.
#include "common.cuh"

// Halves the path as it climbs.
__device__ inline i32 find_root(i32* parents, i32 node) {
    for (;;) {
        const i32 parent = racy_load(parents + node);
        const i32 grandparent = racy_load(parents + parent);
        if (parent == grandparent) return parent;
        atomicMin(parents + node, grandparent);
        node = grandparent;
    }
}

__device__ inline void unite(i32* parents, i32 one, i32 other) {
    for (;;) {
        one = find_root(parents, one);
        other = find_root(parents, other);
        if (one == other) return;
        const i32 higher = max(one, other);
        if (atomicCAS(parents + higher, higher, min(one, other)) == higher) return;
    }
}

// A thread owns a node, and links its first few edges.
template <typename Offset>
__global__ void components_sample(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                                  i32 n_nodes, i32 n_sampled, i32* parents) {
    for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
        const i64 stop = min((i64)indptr[node] + n_sampled, (i64)indptr[node + 1]);
        for (i64 entry = indptr[node]; entry < stop; ++entry) unite(parents, node, indices[entry]);
    }
}

// Link the other edges, except those of nodes already joined to `hub`, unless that is -1.
// A lane looks at a node, and the warp links each remaining row together.
template <typename Offset>
__global__ void components_finish(const Offset* __restrict__ indptr, const i32* __restrict__ indices,
                                  i32 n_nodes, i32 n_sampled, i32 hub, i32* parents) {
    for (i64 node = thread_in_grid(); warp_has_item(node, n_nodes); node += threads_in_grid()) {
        const bool has_more = node < n_nodes && indptr[node + 1] - indptr[node] > n_sampled &&
                              (hub == -1 || find_root(parents, node) != find_root(parents, hub));
        for (u32 owners = __ballot_sync(ALL_LANES, has_more); owners; owners &= owners - 1) {
            const i32 owner = node - lane_index() + __ffs(owners) - 1;
            for (i64 entry = (i64)indptr[owner] + n_sampled + lane_index(); entry < indptr[owner + 1];
                 entry += WARP) {
                unite(parents, owner, indices[entry]);
            }
        }
    }
}

// A thread owns a node, and points it at its root.
__global__ void components_flatten(i32 n_nodes, i32* parents) {
    for (i64 node = thread_in_grid(); node < n_nodes; node += threads_in_grid()) {
        atomicMin(parents + node, find_root(parents, node));
    }
}
