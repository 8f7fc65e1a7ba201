"""Maximal cliques by Bron and Kerbosch's search with Tomita's pivot, from each node in turn.

A clique is found from its first node. That node's later neighbours are few, so sets of them are
bits. Its earlier neighbours can only show that a clique is not maximal, and are kept as a list.
"""

from collections.abc import Iterator

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.graphs.csr import Csr
from warpwood.runtime.jit import trailing_zeros, uncounted_kernel

STEPS_PER_CALL = 1 << 16
CANDIDATES, EXCLUDED, BRANCHES = range(3)


def search(rows: Csr, buffer: int) -> Iterator[tuple[HostArray, HostArray]]:
    """Batches of cliques end to end, with their offsets."""
    tails = rows.edge_rows()
    most = int(np.bincount(tails[tails < rows.indices]).max(initial=0)) + 1
    widest, n_words = int(rows.degrees().max(initial=1)), most // 64 + 1
    state, local = np.array([-1, -1]), np.full(rows.n_nodes, -1)
    links, sets = np.zeros((widest, n_words), uint64), np.zeros((most, 3, n_words), uint64)
    stacks = np.zeros(widest, int), np.zeros(most, int), np.zeros(most, int)
    out, offsets = np.empty(buffer + most, int), np.zeros(buffer + 2, int)
    while state[0] < rows.n_nodes:
        n = _resume(rows.indptr, rows.indices, state, local, links, sets, *stacks, out, offsets)
        yield out[: offsets[n]], offsets[: n + 1]


@uncounted_kernel
def _resume(
    indptr: HostArray,
    indices: HostArray,
    state: HostArray,  # the first node, and the depth
    local: HostArray,  # each neighbour's number: the later ones first
    links: HostArray,  # by that number, the later neighbours that it is linked to
    sets: HostArray,
    earlier: HostArray,  # the first n_earlier[depth] are linked to the whole clique
    n_earlier: HostArray,
    clique: HostArray,
    out: HostArray,
    offsets: HostArray,
) -> int:
    root, depth, n_found, n_words = state[0], state[1], 0, links.shape[1]
    for _ in range(STEPS_PER_CALL):
        if offsets[n_found] + len(clique) > len(out):
            break
        if depth < 0:
            root, depth = root + 1, 0
            if root == len(local):
                break
            clique[0], row = root, indices[indptr[root] : indptr[root + 1]]
            n_earlier[0] = _start(indptr, indices, root, row, local, links, sets[0], earlier)
        else:
            word = 0
            while word < n_words and not sets[depth, BRANCHES, word]:
                word += 1
            if word == n_words:
                depth -= 1
                continue
            place = trailing_zeros(sets[depth, BRANCHES, word])
            bit, member, kept = uint64(1) << place, 64 * word + np.int64(place), 0
            for kind in range(3):
                for each in range(n_words):
                    sets[depth + 1, kind, each] = sets[depth, kind, each] & links[member, each]
                sets[depth, kind, word] ^= bit
            for at in range(n_earlier[depth]):
                if links[earlier[at], word] & bit:
                    earlier[kept], earlier[at] = earlier[at], earlier[kept]
                    kept += 1
            depth += 1
            clique[depth], n_earlier[depth] = indices[indptr[root + 1] - 1 - member], kept
        if not _choose_branches(links, sets[depth], earlier[: n_earlier[depth]]):
            for at in range(depth + 1):
                out[offsets[n_found] + at] = clique[at]
            offsets[n_found + 1] = offsets[n_found] + depth + 1
            n_found += 1
    state[0], state[1] = root, depth
    return n_found


@uncounted_kernel
def _start(
    indptr: HostArray,
    indices: HostArray,
    root: int,
    row: HostArray,
    local: HostArray,
    links: HostArray,
    sets: HostArray,
    earlier: HostArray,
) -> int:
    """Set out the root's neighbourhood, and count its earlier neighbours."""
    for word in range(links.shape[1]):
        sets[CANDIDATES, word] = sets[EXCLUDED, word] = 0
        for member in range(len(row)):
            local[row[-1 - member]], links[member, word] = member, 0
    n_earlier = 0
    for member in range(len(row)):
        node, word, bit = row[-1 - member], member >> 6, uint64(1) << uint64(member & 63)
        if node < root:
            earlier[n_earlier] = member
            n_earlier += 1
            continue
        sets[CANDIDATES, word] |= bit
        for other in indices[indptr[node] : indptr[node + 1]]:
            if local[other] >= 0:
                links[local[other], word] |= bit
    for node in row:
        local[node] = -1
    return n_earlier


@uncounted_kernel
def _choose_branches(links: HostArray, sets: HostArray, earlier: HostArray) -> bool:
    """Branch on the candidates that the best pivot is not linked to. False if there is no pivot."""
    best = -1  # the count of shared candidates in the high half, and the member in the low
    for member in earlier:
        best = max(best, _n_shared(links, member, sets) << 32 | member)
    for word in range(links.shape[1]):
        bits = uint64(sets[CANDIDATES, word] | sets[EXCLUDED, word])
        while bits:
            later = 64 * word + int(np.int64(trailing_zeros(bits)))
            best = max(best, _n_shared(links, later, sets) << 32 | later)
            bits &= bits - uint64(1)
    for word in range(links.shape[1]):
        sets[BRANCHES, word] = sets[CANDIDATES, word] & ~links[max(best, 0) & 0xFFFFFFFF, word]
    return best >= 0


@uncounted_kernel
def _n_shared(links: HostArray, member: int, sets: HostArray) -> int:
    count = 0
    for word in range(links.shape[1]):
        bits = links[member, word] & sets[CANDIDATES, word]
        while bits:  # which LLVM turns into one instruction
            bits &= bits - uint64(1)
            count += 1
    return count
