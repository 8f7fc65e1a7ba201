"""The compiled loops: rows to keys, and keys through the trees. `packing.py` explains both.

Indices are unsigned, which spares Numba's test for negative ones. An argument that is None
removes its part of a loop at compile time.
"""

from typing import Any

import numpy as np
from numba import carray

from warpwood.arrays import HostArray
from warpwood.forests.nodes import ZERO_BAND
from warpwood.forests.traversal._numba_intrinsics import (
    LANES,
    atomic_increment,
    choose,
    key_at,
    lane_registers,
    pointer_to,
    value_key,
)
from warpwood.forests.traversal.packing import (
    FIRST_CATEGORY,
    MISSING_CATEGORY,
    UNLISTED_CATEGORY,
    Rule,
)
from warpwood.runtime.jit import inlined, kernel

_index: Any = np.uint64


@inlined
def _rounded(x: float, rule: int) -> Any:
    if rule == Rule.EXACT.value:
        return x
    if rule == Rule.TRUNCATE.value:
        return np.trunc(x)
    if rule == Rule.FLOAT32.value:
        return np.float64(np.float32(x))
    return np.floor(x if rule == Rule.FLOOR.value else np.float64(np.float32(x)))


@inlined
def _category_key(category: float, vocabulary: Any, first: int, stop: int) -> int:
    # Most vocabularies are 0, 1, 2, ..., where a category is its own position.
    if 0 <= category < stop - first and vocabulary[first + int(category)] == category:
        return FIRST_CATEGORY + int(category)
    if first == stop or category > vocabulary[stop - 1]:
        return UNLISTED_CATEGORY
    low, high = first, stop - 1
    while low < high:
        middle = (low + high) >> 1
        if vocabulary[middle] < category:
            low = middle + 1
        else:
            high = middle
    return FIRST_CATEGORY + low - first if vocabulary[low] == category else UNLISTED_CATEGORY


@kernel
def encode_rows(
    rows: HostArray,
    slots: HostArray,
    slot_column: HostArray,
    slot_rule: HostArray,
    slot_missing_left: HostArray,
    vocabulary_offsets: HostArray,
    vocabulary: HostArray,
    missing_low: float,
    missing_high: float,
    keys: HostArray,
) -> None:
    """Fill `keys`, (tile, slot, row), from `rows[0]`. Rows that pad the last tile get key 0."""
    listed = pointer_to(vocabulary)
    tile_rows = keys.shape[2]
    for tile in range((rows.shape[1] + tile_rows - 1) // tile_rows):
        first_row = _index(tile * tile_rows)
        n_rows = _index(min(tile_rows, rows.shape[1] - tile * tile_rows))
        for slot in slots:
            column, rule = _index(slot_column[slot]), slot_rule[slot]
            missing_left = slot_missing_left[slot]
            if rule == Rule.VALUE.value and missing_low > missing_high:
                for row in range(n_rows):
                    x = rows[0, first_row + row, column]
                    keys[tile, slot, row] = value_key(x, x != x, missing_left)
            else:
                first, stop = vocabulary_offsets[slot], vocabulary_offsets[slot + 1]
                band = ZERO_BAND if rule == Rule.NONZERO_VALUE.value else -1.0
                for row in range(n_rows):
                    x = rows[0, first_row + row, column]
                    missing = (x != x) | (abs(x) <= band) | (missing_low <= x) & (x <= missing_high)
                    if rule < Rule.EXACT.value:
                        keys[tile, slot, row] = value_key(x, missing, missing_left)
                    elif missing:
                        keys[tile, slot, row] = MISSING_CATEGORY
                    else:
                        category = _rounded(np.float64(x), rule)
                        keys[tile, slot, row] = _category_key(category, listed, first, stop)
            for row in range(n_rows, _index(tile_rows)):
                keys[tile, slot, row] = 0


@kernel
def walk_trees(
    keys: HostArray,
    n_rows: int,
    child: HostArray,
    key_offset: HostArray,
    limit: HostArray,
    sets: HostArray | None,
    first_set_offset: int,
    tree_start: HostArray,
    tree_depth: HostArray,
    sure_steps: HostArray,
    group_start: HostArray,
    counters: HostArray | None,
    counters_shared: bool,
    leaf_id: Any,
    ids: HostArray | None,
    value: Any,
    tree_output: Any,
    sums: HostArray | None,
) -> None:
    """Take every row through every tree, into `counters`, `ids` or `sums`."""
    n_slots, tile_rows = keys.shape[1:]
    at = carray(lane_registers(), LANES)
    reached = np.empty(tile_rows, dtype=np.uint32)
    for group in range(len(group_start) - 1):
        for tile in range((n_rows + tile_rows - 1) // tile_rows):
            first_row = _index(tile * tile_rows)
            rows_here = min(tile_rows, n_rows - tile * tile_rows)
            for tree in range(_index(group_start[group]), _index(group_start[group + 1])):
                root, depth, sure = _index(tree_start[tree]), tree_depth[tree], sure_steps[tree]
                for first_lane in range(0, rows_here, LANES):
                    first_key = tile * n_slots * tile_rows + first_lane
                    for lane in range(LANES):
                        at[lane] = root
                    before = _index(0)
                    for step in range(depth):
                        for lane in range(LANES):
                            node = at[lane]
                            offset = _index(key_offset[node])
                            key = key_at(keys, first_key, offset, lane)
                            right = _index(key > limit[node])
                            if sets is not None:
                                bit = _index(limit[node]) + _index(key)
                                bit = choose(offset >= first_set_offset, bit, right)
                                byte = _index(sets[bit >> _index(3)])
                                right = (byte >> (bit & _index(7))) & _index(1)
                            at[lane] = _index(child[node]) + right
                        if step >= sure:
                            # Nodes only grow, so an unchanged total means that all are at leaves.
                            total = _index(0)
                            for lane in range(LANES):
                                total += at[lane]
                            if total == before:
                                break
                            before = total
                    for lane in range(LANES):
                        reached[_index(first_lane + lane)] = at[lane]

                if counters is not None:
                    for row in range(_index(rows_here)):
                        if counters_shared:
                            atomic_increment(counters, reached[row])
                        else:
                            counters[reached[row]] += 1
                if ids is not None:
                    for row in range(_index(rows_here)):
                        ids[first_row + row, tree] = leaf_id[reached[row]]
                if sums is not None:
                    for column in range(_index(value.shape[1])):
                        output = _index(tree_output[tree]) + column
                        for row in range(_index(rows_here)):
                            sums[first_row + row, output] += value[reached[row], column]


@kernel
def sum_few_rows(
    rows: HostArray, sums: HostArray, reading: Any, trees: Any, sets: HostArray | None, leaves: Any
) -> None:
    """`walk_trees` steps several rows through a tree together, so that their loads overlap.

    With a single row, the trees must overlap instead: each pass takes one step in every unfinished
    tree.
    """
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
