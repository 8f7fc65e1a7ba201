"""A four-way heap of nodes that holds each at most once. Its user keeps its size."""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from warpwood.arrays import HostArray
from warpwood.runtime.jit import inlined

_ONE, _TWO, _THREE = uint64(1), uint64(2), uint64(3)


class Heap(NamedTuple):
    keys: HostArray  # infinite beyond the heap's end, so that a parent always has four children
    nodes: HostArray
    places: HostArray  # each node's place plus one, or 0 if it is not in the heap


def new_heap(n_nodes: int) -> Heap:
    nodes, places = np.zeros((2, n_nodes + 4), dtype=np.uint32)
    return Heap(np.full(n_nodes + 4, np.inf), nodes, places)


@inlined
def offer(heap: Heap, size: uint64, node: uint64, key: float) -> uint64:
    """Add a node, or lower its key if that is higher. Gives the new size."""
    keys, nodes, places = heap
    is_new = places[node] == 0
    place = size if is_new else uint64(places[node]) - _ONE
    if key < keys[place]:
        while place and key < keys[(place - _ONE) >> _TWO]:
            parent = (place - _ONE) >> _TWO
            keys[place], nodes[place] = keys[parent], nodes[parent]
            places[nodes[place]] = place + _ONE
            place = parent
        keys[place], nodes[place], places[node] = key, node, place + _ONE
    return size + uint64(is_new)


@inlined
def drop_first(heap: Heap, size: uint64) -> uint64:
    """Remove `nodes[0]`, which has the least key. Gives the new size."""
    keys, nodes, places = heap
    first, last = nodes[0], size - _ONE
    key, node = keys[last], nodes[last]
    place, child = uint64(0), _ONE
    while child < last:
        left = child + uint64(keys[child + _ONE] < keys[child])
        right = child + _TWO + uint64(keys[child + _THREE] < keys[child + _TWO])
        child = left + (right - left) * uint64(keys[right] < keys[left])
        if keys[child] >= key:
            break
        keys[place], nodes[place] = keys[child], nodes[child]
        places[nodes[place]] = place + _ONE
        place, child = child, (child << _TWO) + _ONE
    keys[place], nodes[place], places[node] = key, node, place + _ONE
    keys[last], places[first] = np.inf, 0
    return last
