"""Cycles of bounded length, each found from its last node by a depth-first search of earlier ones.

A search backwards first gives each node its distance back to the start, so that no path is followed
that could not close in time.
"""

from collections.abc import Iterator

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr
from warpwood.runtime.jit import uncounted_kernel

STEPS_PER_CALL = 1 << 24


def search(
    rows: Csr, directed: bool, bound: int, buffer: int
) -> Iterator[tuple[HostArray, HostArray]]:
    """Batches of cycles end to end, with their offsets. Rows ascend, and have no self-loops."""
    back, bound = rows.transposed() if directed else rows, max(min(bound, rows.n_nodes), 2)
    # Searching back half way is enough without directions, and quicker for a short bound.
    far = bound if directed and bound > 5 else bound // 2 + 1
    graph = rows.indptr, rows.indices, back.indptr, back.indices, directed, far
    state, distances = np.array([-1, -1, 0]), np.full(rows.n_nodes, far)
    near, (path, entries) = np.zeros(rows.n_nodes, int), np.zeros((2, bound), int)
    out, offsets = np.empty(buffer + bound, int), np.zeros(buffer + 2, int)
    while state[0] < rows.n_nodes:
        n = _resume(*graph, state, distances, near, path, entries, out, offsets)
        yield out[: offsets[n]], offsets[: n + 1]


@uncounted_kernel
def _resume(
    indptr: HostArray,
    indices: HostArray,
    back_indptr: HostArray,
    back_indices: HostArray,
    directed: bool,
    far: int,
    state: HostArray,  # the start, the depth, and how many nodes are `near`
    distances: HostArray,  # back to the start, up to `far`; raised while a node is on the path
    near: HostArray,
    path: HostArray,
    entries: HostArray,
    out: HostArray,
    offsets: HostArray,
) -> int:
    start, depth, n_near, bound = state[0], state[1], state[2], len(path)
    n_found = steps = 0
    while steps < STEPS_PER_CALL and offsets[n_found] + bound <= len(out):
        steps += 1
        if depth < 0:
            for node in near[:n_near]:
                distances[node] = far
            start += 1
            if start == len(near):
                break
            near[0], distances[start], done, n_near = start, 0, 0, 1
            while done < n_near and distances[near[done]] + 1 < far:
                for other in back_indices[back_indptr[near[done]] : back_indptr[near[done] + 1]]:
                    steps += 1
                    if other < start and distances[other] == far:
                        distances[other], near[n_near] = distances[near[done]] + 1, other
                        n_near += 1
                done += 1
            path[0], entries[0], depth = start, indptr[start], 0
        node = path[depth]
        if (
            depth + 1 == bound
            or entries[depth] == indptr[node + 1]
            or indices[entries[depth]] >= start
        ):
            distances[node] -= bound
            depth -= 1
            continue
        other = indices[entries[depth]]
        entries[depth] += 1
        if depth + 1 + distances[other] <= bound:
            depth += 1
            path[depth], entries[depth] = other, indptr[other]
            if distances[other] == 1 and (directed or path[1] < other):
                for at in range(depth + 1):
                    out[offsets[n_found] + at] = path[at]
                offsets[n_found + 1] = offsets[n_found] + depth + 1
                n_found += 1
            distances[other] += bound
    state[0], state[1], state[2] = start, depth, n_near
    return n_found
