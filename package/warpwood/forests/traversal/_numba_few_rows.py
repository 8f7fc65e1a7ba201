"""Sums for a few rows at a time, with all else worked out beforehand.

`_numba_kernels.py` steps several rows through a tree together, so that their loads overlap. With
a single row, the trees must overlap instead: each pass takes one step in every unfinished tree.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import typeof

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.traversal._numba_intrinsics import choose
from warpwood.forests.traversal._numba_kernels import encode_rows
from warpwood.forests.traversal.packing import packed_forest, packed_values, slot_readings
from warpwood.runtime.jit import kernel

_index: Any = np.uint64


def summer(forest: Forest, n_columns: int) -> Callable[[HostArray], HostArray]:
    """A function from rows, which are float64, C-ordered and writable, to their sums of leaves."""
    packed, n_outputs = packed_forest(forest), forest.n_outputs
    limit, first_set_slot = packed.limits(np.dtype(np.float64)), np.uint32(packed.slots.n_values)
    reading = slot_readings(forest, n_columns)
    trees = (packed.child, packed.slot, limit, first_set_slot, packed.tree_start)
    leaves = (packed_values(forest), forest.tree_output)
    prepared = (reading, trees, packed.sets, leaves)
    # Called directly, since working out the types on each call takes longer than a small forest.
    example = np.empty((1, 1))
    compiled = cast(Any, _sum_leaves).compile(tuple(map(typeof, (example, example, *prepared))))

    def sums_of(rows: HostArray) -> HostArray:
        sums = np.zeros((len(rows), n_outputs))
        compiled(rows, sums, *prepared)
        return sums

    return sums_of


@kernel
def _sum_leaves(
    rows: HostArray, sums: HostArray, reading: Any, trees: Any, sets: HostArray | None, leaves: Any
) -> None:
    column, rule, missing_left, offsets, vocabulary, low, high = reading
    child, slot, limit, first_set_slot, tree_start = trees
    value, tree_output = leaves
    n_slots, n_trees = _index(len(column)), _index(len(tree_output))
    tiles = np.empty((len(rows), len(column), 1), dtype=np.uint64)  # of one row each
    stacked = rows.reshape((1, *rows.shape))
    slots = np.arange(len(column))
    encode_rows(stacked, slots, column, rule, missing_left, offsets, vocabulary, low, high, tiles)
    keys = tiles.ravel()
    at, walking = np.empty((2, len(tree_output)), dtype=np.uint32)
    for row in range(_index(len(rows))):
        for tree in range(n_trees):
            at[tree], walking[tree] = tree_start[tree], tree
        n_walking = n_trees
        while n_walking:
            n_kept = _index(0)
            for place in range(n_walking):
                tree = walking[place]
                node = at[tree]
                key = keys[row * n_slots + slot[node]]
                right = _index(key > limit[node])
                if sets is not None:
                    bit = choose(slot[node] >= first_set_slot, limit[node] + key, right)
                    right = (_index(sets[bit >> _index(3)]) >> (bit & _index(7))) & _index(1)
                following = _index(child[node]) + right
                at[tree], walking[n_kept] = following, tree
                n_kept += _index(child[following] != following)
            n_walking = n_kept
        for tree in range(n_trees):
            for part in range(_index(value.shape[1])):
                sums[row, _index(tree_output[tree]) + part] += value[at[tree], part]
