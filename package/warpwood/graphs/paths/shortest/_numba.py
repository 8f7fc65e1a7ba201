"""Delta-stepping (Meyer and Sanders), with a heap for what its buckets do badly.

A bucket's nodes are scanned together in any order, so their rows can be fetched ahead. A node that
improves within the current bucket, or lies beyond the ring of buckets, waits in the heap instead.
So no node is scanned more than twice, and weights of very different sizes cost at worst what they
cost Dijkstra's algorithm.
"""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.graphs.adjacency import Adjacency
from warpwood.graphs.csr import Csr
from warpwood.graphs.paths.reached import NO_TARGET, NODES_PER_LISTED_NODE, Reached, borrowed
from warpwood.graphs.primitives._numba_csr import WeightedRows
from warpwood.graphs.primitives._numba_heap import Heap, drop_first, new_heap, offer
from warpwood.runtime.jit import inlined, prefetch, trailing_zeros, uncounted_kernel

# A bucket is so wide that an edge leads to a node with this many edges shorter than it.
SHORT_EDGES = 0.4
SAMPLED_WEIGHTS = 1 << 16
EDGES_PER_CALL = 1 << 24  # between looks at Ctrl-C
CHUNKS_PER_NODE = 0.25
N_BUCKETS = 8192
CHUNK = 16  # words: where the bucket's previous chunk ends, and then nodes
UNSEEN, WAITING, SCANNED = range(3)  # the states of a node

_FETCHED_EDGES = 96  # of a row; from there the processor looks ahead by itself
_LAST_BUCKET = 2.0**62
_ONE, _LOOK_AHEAD = uint64(1), uint64(6)


class _Ring(NamedTuple):
    """Buckets of nodes. A bucket is a list of chunks, each the size of a cache line."""

    ends: HostArray  # where each bucket's last chunk ends in `chunks`, or 0
    filled: HostArray  # a bit for each bucket that has a node
    chunks: HostArray  # word 0 starts the list of free ones


class _SearchScratch(NamedTuple):
    distance: HostArray
    state: HostArray
    touched: HostArray  # the nodes that are not unseen
    batch: HostArray  # the nodes to scan next
    improved: HostArray  # the nodes to queue next
    heap: Heap
    ring: _Ring


class _Cursor(NamedTuple):
    """All else that a search needs to carry on."""

    n_improved: int
    n_touched: int = 0
    heap_size: int = 0
    bucket: int = 0
    n_chunks: int = 1


def distances(
    graph: Adjacency, sources: HostArray, cutoff: float, target: int, reverse: bool
) -> Reached:
    rows = graph.successors(reverse=reverse)
    assert rows.weights is not None
    edges = (*rows.unsigned(), rows.weights)
    per_width = graph.kept("buckets per length", lambda: _buckets_per_length(rows))
    with borrowed(graph, _new_scratch) as scratch:
        scratch.distance[sources], scratch.improved[: len(sources)] = 0, sources
        cursor, is_done = _Cursor(len(sources)), False
        while not is_done:
            cursor, is_done = _search(
                edges, scratch, cursor, per_width, cutoff, target, EDGES_PER_CALL
            )
        limit = cutoff if target == NO_TARGET else min(cutoff, scratch.distance[target])
        return _take(scratch, cursor, limit)


def _buckets_per_length(rows: Csr) -> float:
    assert rows.weights is not None
    sample = rows.weights[:: rows.n_entries // min(SAMPLED_WEIGHTS, 4 * rows.n_nodes) | 1]
    if not len(sample := sample[sample > 0]):
        return 1.0
    degrees = rows.degrees().astype(np.float64)
    share = SHORT_EDGES * rows.n_entries / (degrees * degrees).sum()
    return 1 / max(float(np.quantile(sample, share)), 1e-300)


def _new_scratch(n_nodes: int) -> _SearchScratch:
    n_chunks = int(CHUNKS_PER_NODE * (n_nodes + 4 * min(n_nodes, N_BUCKETS)))
    chunks = np.zeros(min((n_chunks + 1) * CHUNK, 2**32 - CHUNK), dtype=np.uint32)
    return _SearchScratch(
        np.full(n_nodes, np.inf),
        np.zeros(n_nodes, dtype=np.uint8),
        np.empty(n_nodes + 1, dtype=np.uint32),
        np.empty(n_nodes + 1, dtype=np.uint32),
        np.empty(2 * n_nodes, dtype=np.uint32),
        new_heap(n_nodes),
        _Ring(np.zeros(N_BUCKETS, np.uint32), np.zeros(N_BUCKETS // 64, np.uint64), chunks),
    )


def _take(scratch: _SearchScratch, cursor: _Cursor, limit: float) -> Reached:
    """Move the distances up to `limit` out of the scratch, and leave it clean."""
    n_nodes, heap, ring = len(scratch.distance), scratch.heap, scratch.ring
    touched: HostArray | slice = slice(None)
    if cursor.n_touched * NODES_PER_LISTED_NODE < n_nodes:
        touched = scratch.touched[: cursor.n_touched].view(np.int32)
        nodes = np.sort(touched[scratch.distance[touched] <= limit])
        reached = Reached(n_nodes, scratch.distance[nodes], nodes)
    else:
        reached = Reached(n_nodes, scratch.distance.copy())
        if limit < np.inf:
            reached.values[reached.values > limit] = np.inf
    scratch.distance[touched], scratch.state[touched] = np.inf, UNSEEN
    heap.places[heap.nodes[: cursor.heap_size]], heap.keys[: cursor.heap_size] = 0, np.inf
    ring.ends[:] = ring.filled[:] = ring.chunks[0] = 0
    return reached


@uncounted_kernel
def _search(
    edges: WeightedRows,
    scratch: _SearchScratch,
    cursor: _Cursor,
    per_width: float,
    cutoff: float,
    target: int,
    budget: int,
) -> tuple[_Cursor, bool]:
    indptr, indices, weights = edges
    distance, state, touched, batch, improved, heap, ring = scratch
    n_improved, n_touched, size = uint64(cursor[0]), uint64(cursor[1]), uint64(cursor[2])
    bucket, n_chunks = cursor.bucket, cursor.n_chunks
    place = n_batch = uint64(0)
    is_done = False
    while True:
        for k in range(n_improved):
            node = uint64(improved[k])
            touched[n_touched] = node
            n_touched += uint64(state[node] == UNSEEN)
            state[node] = WAITING
            ahead = _bucket_of(distance[node], per_width) - bucket
            if 0 < ahead < N_BUCKETS and (n_chunks + 1) * CHUNK <= len(ring.chunks):
                n_chunks = _add_to_bucket(ring, n_chunks, bucket + ahead, node)
            else:
                size = offer(heap, size, node, distance[node])
        n_improved = uint64(0)

        if place == n_batch:
            if budget < 0:
                break
            limit = cutoff if target == NO_TARGET else min(cutoff, distance[target])
            in_heap = _bucket_of(heap.keys[0], per_width)
            in_ring = _next_filled(ring.filled, bucket, in_heap)
            if in_ring <= in_heap:
                if in_ring > _bucket_of(limit, per_width):
                    is_done = True
                    break
                bucket, place = in_ring, uint64(0)
                n_batch = _empty_bucket(ring, bucket, state, batch)
            elif size and heap.keys[0] <= limit:
                bucket, batch[0], place = in_heap, heap.nodes[0], uint64(0)
                n_batch, state[batch[0]] = uint64(state[batch[0]] == WAITING), SCANNED
                size = drop_first(heap, size)
            else:
                is_done = True
                break

        while place < n_batch and n_improved <= uint64(len(distance)):
            _fetch_ahead(edges, distance, batch, place, n_batch - _ONE)
            node = uint64(batch[place])
            here, start, stop = distance[node], uint64(indptr[node]), uint64(indptr[node + _ONE])
            for entry in range(start, stop):  # with no branch to mispredict
                other = indices[entry]
                offered, known = here + weights[entry], distance[other]
                distance[other] = offered if offered < known else known
                improved[n_improved] = other
                n_improved += uint64(offered < known)
            budget -= int(int64(stop - start))
            place += _ONE
    return _Cursor(0, int(int64(n_touched)), int(int64(size)), bucket, n_chunks), is_done


@inlined
def _bucket_of(distance: float, per_width: float) -> int:
    return int(min(distance * per_width, _LAST_BUCKET))


@inlined
def _fetch_ahead(
    edges: WeightedRows, distance: HostArray, batch: HostArray, place: uint64, last: uint64
) -> None:
    indptr, indices, weights = edges
    later = batch[min(place + _LOOK_AHEAD + _LOOK_AHEAD, last)]
    prefetch(indptr, later)
    prefetch(distance, later)
    soon = uint64(batch[min(place + _LOOK_AHEAD, last)])
    start = int64(indptr[soon])
    prefetch(indices, start)
    prefetch(weights, start)
    prefetch(weights, start + 8)
    for entry in range(start + 16, min(int64(indptr[soon + _ONE]), start + _FETCHED_EDGES), 8):
        prefetch(indices, entry)
        prefetch(weights, entry)


@inlined
def _add_to_bucket(ring: _Ring, n_chunks: int, bucket: int, node: uint64) -> int:
    """Put a node in a bucket. Gives the number of chunks that have ever been used."""
    ends, filled, chunks = ring
    slot = bucket & (N_BUCKETS - 1)
    end = int64(ends[slot])
    if end & (CHUNK - 1) == 0:
        start = int64(chunks[0])
        if start:
            chunks[0] = chunks[start]
        else:
            start, n_chunks = int64(n_chunks * CHUNK), n_chunks + 1
        chunks[start], end = end, start + 1
        filled[slot >> 6] |= _ONE << uint64(slot & 63)
    chunks[end], ends[slot] = node, end + 1
    return n_chunks


@inlined
def _next_filled(filled: HostArray, bucket: int, last: int) -> int:
    """The first bucket after this one that has a node; or, if none has by `last`, one past it."""
    following, found = bucket + 1, last + 1
    while following <= min(last, bucket + N_BUCKETS - 1):
        bits = filled[(following & (N_BUCKETS - 1)) >> 6] >> uint64(following & 63)
        if bits:
            found = following + int(int64(trailing_zeros(bits)))
            break
        following = (following | 63) + 1
    return found


@inlined
def _empty_bucket(ring: _Ring, bucket: int, state: HostArray, batch: HostArray) -> uint64:
    """Move a bucket's nodes to `batch`, but for those that were scanned since they were put in."""
    ends, filled, chunks = ring
    slot, n_batch = bucket & (N_BUCKETS - 1), uint64(0)
    end, ends[slot] = int64(ends[slot]), 0
    filled[slot >> 6] &= ~(_ONE << uint64(slot & 63))
    while end:
        start = (end - 1) & -CHUNK
        prefetch(chunks, int64(chunks[start]) - 1)
        for word in range(uint64(start + 1), uint64(end)):
            node = batch[n_batch] = chunks[word]
            n_batch += uint64(state[node] == WAITING)
            state[node] = SCANNED
        end, chunks[start], chunks[0] = int64(chunks[start]), chunks[0], start
    return n_batch
