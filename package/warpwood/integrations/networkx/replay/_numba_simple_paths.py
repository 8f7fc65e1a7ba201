"""A depth-first search for simple paths, in NetworkX's order, that can stop and go on.

NetworkX walks every simple path of the allowed length. This search enters no node that is too
many steps from every target, which leaves the paths and their order the same.
"""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.runtime.jit import kernel

MOST_STEPS = 1 << 24  # in one call, so that Ctrl-C is heard


@kernel
def next_paths(
    first_edges: HostArray,
    heads: HostArray,
    steps_left: HostArray,
    cutoff: int,
    trail: HostArray,
    on_trail: HostArray,
    depth: int,
    n_targets: int,
    room: int,
) -> tuple[HostArray, HostArray, int, int, int]:
    """More paths' edges, where each ends, the edges looked at, and `depth` and `n_targets`.

    `steps_left` is each node's distance to the nearest target, and `n_targets` counts those off
    the trail. The rows of `trail` are its nodes and the next edge of each. It ends at depth -1.
    """
    edges, ends = np.empty(room + cutoff, np.int64), np.zeros(room + 1, np.int64)
    n_edges = n_paths = n_steps = 0
    while depth >= 0 and n_edges < room and n_steps < MOST_STEPS:
        node, edge = trail[0, depth], trail[1, depth]
        stop, allowed = first_edges[node + 1], cutoff - depth - 1
        while edge < stop and (steps_left[heads[edge]] > allowed or on_trail[heads[edge]]):
            edge += 1
        n_steps += 1 + edge - trail[1, depth]
        if edge == stop:
            on_trail[node], depth = False, depth - 1
            n_targets += steps_left[node] == 0
            continue
        other, trail[1, depth] = heads[edge], edge + 1
        is_target = steps_left[other] == 0
        if is_target:
            for rank in range(depth + 1):
                edges[n_edges + rank] = trail[1, rank] - 1
            n_edges, n_paths = n_edges + depth + 1, n_paths + 1
            ends[n_paths] = n_edges
        if allowed > 0 and n_targets > is_target:
            depth, n_targets = depth + 1, n_targets - is_target
            trail[0, depth], trail[1, depth], on_trail[other] = other, first_edges[other], True
    return edges[:n_edges], ends[: n_paths + 1], n_steps, depth, n_targets
