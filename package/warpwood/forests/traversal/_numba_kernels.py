"""The compiled loops: rows to keys, and keys through the trees. `layout.py` explains both.

Indices are unsigned, which spares Numba's test for negative ones. An argument that is None
removes its part of a loop at compile time.
"""

from typing import Any

import numpy as np
from numba import carray, types
from numba.core import cgutils

from warpwood.arrays import HostArray
from warpwood.forests.nodes import ZERO_BAND
from warpwood.forests.traversal.layout import (
    FIRST_CATEGORY,
    MISSING_CATEGORY,
    UNLISTED_CATEGORY,
    Rule,
)
from warpwood.runtime.jit import element_pointer, inlined, intrinsic, kernel

LANES = 8  # rows that step together, each in a register, so that their loads overlap
_index: Any = np.uint64


@intrinsic
def _value_key(typing_context: Any, x: Any, missing: Any, missing_left: Any) -> Any:
    """A float's bits, rearranged so that they order as the floats do; or the key for missing."""
    width = x.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        word = context.get_value_type(signature.return_type)
        bits = builder.bitcast(arguments[0], word)
        flips = builder.or_(builder.ashr(bits, word(width - 1)), word(1 << (width - 1)))
        missing_key = builder.select(arguments[2], word(0), word(-1))
        return builder.select(arguments[1], missing_key, builder.xor(bits, flips))

    key = types.Integer.from_bitwidth(width, signed=False)
    return key(x, types.boolean, types.boolean), generate


@intrinsic
def _lane_registers(typing_context: Any) -> Any:
    """Room on the stack for one node per lane, which the compiler moves into registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_value_type(types.uint64), size=LANES)

    return types.CPointer(types.uint64)(), generate


@intrinsic
def _key_at(typing_context: Any, keys: Any, first: Any, offset: Any, lane: Any) -> Any:
    """`keys.flat[first + offset + lane]`, added in this order so that it is one instruction."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, keys, *arguments[:2])
        return builder.load(builder.gep(builder.gep(address, [arguments[2]]), [arguments[3]]))

    return keys.dtype(keys, types.int64, types.uint64, types.int64), generate


@intrinsic
def _atomic_increment(typing_context: Any, counters: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = element_pointer(context, builder, counters, *arguments)
        return builder.atomic_rmw("add", address, context.get_constant(types.int64, 1), "monotonic")

    return types.int64(counters, types.uint64), generate


@inlined
def _rounded(x: float, rule: int) -> Any:
    if rule == Rule.EXACT.value:
        return x
    if rule == Rule.TRUNCATE.value:
        return np.trunc(x)
    return np.floor(x if rule == Rule.FLOOR.value else np.float64(np.float32(x)))


@inlined
def _category_key(category: float, vocabulary: HostArray, first: int, stop: int) -> int:
    # Most vocabularies are 0, 1, 2, ..., where a category is its own position.
    if 0 <= category < stop - first and vocabulary[_index(first + int(category))] == category:
        return FIRST_CATEGORY + int(category)
    low, high = first, stop
    while low < high:
        middle = (low + high) >> 1
        if vocabulary[middle] < category:
            low = middle + 1
        else:
            high = middle
    if low < stop and vocabulary[low] == category:
        return FIRST_CATEGORY + low - first
    return UNLISTED_CATEGORY


@kernel
def encode_rows(
    rows: HostArray,
    slot_column: HostArray,
    slot_rule: HostArray,
    slot_missing_left: HostArray,
    vocabulary_offsets: HostArray,
    vocabulary: HostArray,
    missing_low: float,
    missing_high: float,
    keys: HostArray,
) -> None:
    """Fill `keys`, (tile, slot, row). Rows that pad the last tile get key 0."""
    n_slots, tile_rows = keys.shape[1:]
    for tile in range((len(rows) + tile_rows - 1) // tile_rows):
        first_row = _index(tile * tile_rows)
        n_rows = _index(min(tile_rows, len(rows) - tile * tile_rows))
        for slot in range(n_slots):
            column, rule = _index(slot_column[slot]), slot_rule[slot]
            missing_left = slot_missing_left[slot]
            if rule == Rule.VALUE.value and missing_low > missing_high:
                for row in range(n_rows):
                    x = rows[first_row + row, column]
                    keys[tile, slot, row] = _value_key(x, x != x, missing_left)
            else:
                first, stop = vocabulary_offsets[slot], vocabulary_offsets[slot + 1]
                band = ZERO_BAND if rule == Rule.NONZERO_VALUE.value else -1.0
                for row in range(n_rows):
                    x = rows[first_row + row, column]
                    missing = (x != x) | (abs(x) <= band) | (missing_low <= x) & (x <= missing_high)
                    if rule < Rule.EXACT.value:
                        keys[tile, slot, row] = _value_key(x, missing, missing_left)
                    elif missing:
                        keys[tile, slot, row] = MISSING_CATEGORY
                    else:
                        category = _rounded(np.float64(x), rule)
                        keys[tile, slot, row] = _category_key(category, vocabulary, first, stop)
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
    at = carray(_lane_registers(), LANES)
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
                            key = _key_at(keys, first_key, offset, lane)
                            right = _index(key > limit[node])
                            if sets is not None:
                                is_set = _index(offset >= first_set_offset)
                                bit = (_index(limit[node]) + _index(key)) & (_index(0) - is_set)
                                listed = _index(sets[bit >> _index(3)]) >> (bit & _index(7))
                                right ^= (right ^ listed) & is_set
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
                            _atomic_increment(counters, reached[row])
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
