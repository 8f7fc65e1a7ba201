"""A ring of buckets of nodes. A bucket is a list of chunks, each the size of a cache line."""

from typing import NamedTuple

import numpy as np
from numpy import int64, uint64

from warpwood.arrays import HostArray
from warpwood.runtime.jit import inlined, prefetch, trailing_zeros

N_BUCKETS = 8192
CHUNK = 16  # words: where the bucket's previous chunk ends, and then nodes
UNSEEN, WAITING, SCANNED = range(3)  # the states of a node

_ONE = uint64(1)


class Ring(NamedTuple):
    ends: HostArray  # where each bucket's last chunk ends in `chunks`, or 0
    filled: HostArray  # a bit for each bucket that has a node
    chunks: HostArray  # word 0 starts the list of free ones


def new_ring(n_chunks: int) -> Ring:
    return Ring(
        np.zeros(N_BUCKETS, dtype=np.uint32),
        np.zeros(N_BUCKETS // 64, dtype=np.uint64),
        np.zeros(min((n_chunks + 1) * CHUNK, 2**32 - CHUNK), dtype=np.uint32),
    )


def clear(ring: Ring) -> None:
    ring.ends[:] = ring.filled[:] = ring.chunks[0] = 0


@inlined
def add(
    ends: HostArray, filled: HostArray, chunks: HostArray, n_chunks: int, bucket: int, node: uint64
) -> int:
    """Put a node in a bucket. Gives the number of chunks that have ever been used."""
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
def next_filled(filled: HostArray, bucket: int, last: int) -> int:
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
def empty_bucket(
    ends: HostArray,
    filled: HostArray,
    chunks: HostArray,
    bucket: int,
    state: HostArray,
    batch: HostArray,
) -> uint64:
    """Move a bucket's nodes to `batch`, but for those that were scanned since they were put in."""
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
