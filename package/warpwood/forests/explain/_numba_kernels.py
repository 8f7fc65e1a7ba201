"""The compiled loops. Each takes a tile of 64 rows at a time, as the bits of one word per node.

Nodes are numbered from their group's first. `child` and `earlier` still hold the forest's numbers,
which exceed those by `first`. Rows that pad a tile pass nothing.
"""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.explain._numba_tiles import (
    LANES,
    TILE_ROWS,
    gather,
    load,
    spread,
    spread_over_tile,
)
from warpwood.runtime.jit import inlined, kernel
from warpwood.runtime.simd import above, count_lanes, item, select, store

_index: Any = np.uint64  # spares Numba's test for a negative one


@kernel
def route(
    keys: HostArray,
    n_rows: int,
    first: int,
    child: HostArray,
    earlier: HostArray,
    slot: HostArray,
    limit: HostArray,
    sets: HostArray,
    n_value_slots: int,
    passes: HostArray,
) -> None:
    """Fill `passes`, (tile, node). A node comes after those above it, so one sweep is enough."""
    for tile in range(len(passes)):
        rows_here = min(TILE_ROWS, n_rows - tile * TILE_ROWS)
        words = passes[tile]
        words[:] = ~(-1 << rows_here) if rows_here < TILE_ROWS else -1
        for node in range(len(child)):
            left = child[node] - first
            if left == node:
                continue
            key, right = slot[node], 0
            if key < n_value_slots:
                for lane in range(0, TILE_ROWS, LANES):
                    right |= above(load(keys, (tile, key, lane)), limit[node]) << lane
            else:
                for row in range(rows_here):
                    bit = np.int64(limit[node]) + np.int64(keys[tile, key, row])
                    right |= (item(sets, (bit >> 3,)) >> (bit & 7) & 1) << row
            passing = item(words, (item(earlier, (left,)) - first,))
            words[_index(left)], words[_index(left + 1)] = passing & ~right, passing & right


@inlined
def _find_patterns(passes: Any, tile: int, branches: Any, leaf: int, patterns: Any) -> int:
    """Fill in the tile's patterns at a leaf. Returns the mask of the rows that pass everything."""
    reaching, found = -1, spread_over_tile(np.uint32(0))
    for k in range(branches.shape[1]):
        passing = item(passes, (tile, item(branches, (leaf, k))))
        reaching, found = reaching & passing, select(passing, found + (1 << k), found)
    store(patterns, (0,), found)
    return reaching


@kernel
def count_patterns(passes: HostArray, n_rows: int, branches: HostArray, counts: HostArray) -> None:
    patterns = np.empty(TILE_ROWS, dtype=np.uint32)
    for tile in range(len(passes)):
        for leaf in range(len(branches)):
            _find_patterns(passes, tile, branches, leaf, patterns)
            for row in range(_index(min(TILE_ROWS, n_rows - tile * TILE_ROWS))):
                counts[_index(leaf), patterns[row]] += 1


@kernel
def add_by_tables(
    passes: HostArray,
    n_rows: int,
    branches: HostArray,
    columns: HostArray,
    outputs: HostArray,
    values: HostArray,
    tables: HostArray,
    part: int,
    sums: HostArray,
) -> None:
    width = branches.shape[1]
    patterns, without = np.empty(TILE_ROWS, dtype=np.uint32), np.empty((width, LANES))
    for leaf in range(len(branches)):  # outermost, so that its table is fetched once
        for tile in range(len(passes)):
            reaching = _find_patterns(passes, tile, branches, leaf, patterns)
            for lane in range(0, min(TILE_ROWS, n_rows - tile * TILE_ROWS), LANES):
                total = select(reaching >> lane, 1.0, spread(0.0))
                for k in range(width):
                    own = gather(tables, (leaf, 0), patterns, lane, ~(1 << k))
                    store(without, (k, 0), own)
                    total = total + own
                common = total * (1 / width) - item(tables, (leaf, 0))
                for offset in range(values.shape[1]):
                    value, output = item(values, (leaf, offset)), outputs[leaf] + offset
                    for k in range(width):
                        cell = (tile, part, output, item(columns, (leaf, k)), lane)
                        store(
                            sums, cell, load(sums, cell) + (common - load(without, (k, 0))) * value
                        )


@inlined
def _push(stack: Any, size: int, node: int, rows: int, n_decided: int, decision: int) -> int:
    stack[size, 0], stack[size, 1] = node, rows
    stack[size, 2], stack[size, 3] = n_decided + (decision != 0), decision
    return size + (rows != 0)


@kernel
def add_by_pairs(
    ours: HostArray,
    n_rows: int,
    theirs: HostArray,
    first: int,
    roots: HostArray,
    outputs: HostArray,
    child: HostArray,
    earlier: HostArray,
    column: HostArray,
    values: HostArray,
    widest: HostArray,
    min_width: int,
    scale: float,
    depth: int,
    part: int,
    sums: HostArray,
) -> None:
    """Walk one row with a tile of the background, which divides as its rows disagree with ours.

    A feature is *decided* once only one of a pair passes it: `1 + column` if ours, else minus that.
    The stack holds a node, the background rows there, their number of decisions, and any new one.
    """
    stack, decided = np.empty((2 * depth + 2, 4), np.int64), np.empty(depth + 1, np.int64)
    for job in range(part, n_rows * len(roots) * len(theirs), sums.shape[1]):
        pairing, row = divmod(job, n_rows)
        (tree, other), (tile, lane) = divmod(pairing, len(theirs)), divmod(row, TILE_ROWS)
        root = roots[tree] - first
        size = _push(stack, 0, root, theirs[other, root], 0, 0)
        while size:
            size -= 1
            node, rows, n_decided = stack[size, 0], stack[size, 1], stack[size, 2]
            if stack[size, 3]:
                decided[n_decided - 1] = stack[size, 3]
            left = child[node] - first
            if widest[node] < min_width:
                continue
            if left != node:
                before, code = earlier[left] - first, 1 + column[left]
                for below in range(left, left + 2):
                    passing = theirs[other, below]
                    if ours[tile, below] >> lane & 1:
                        decision = code if rows & theirs[other, before] else 0
                        size = _push(stack, size, below, rows & passing, n_decided, 0)
                        size = _push(stack, size, below, rows & ~passing, n_decided, decision)
                    else:
                        decision = -code if ours[tile, before] >> lane & 1 else 0
                        size = _push(stack, size, below, rows & passing, n_decided, decision)
                continue
            p, q, weight = 0, 0, scale * count_lanes(rows)
            for k in range(n_decided):
                p, q = p + (decided[k] > 0), q + (decided[k] < 0)
                weight *= (p if decided[k] > 0 else q) / (p + q)
            for offset in range(values.shape[1]):
                value, output = weight * values[node, offset], outputs[tree] + offset
                for k in range(n_decided):
                    credit = value / (p if decided[k] > 0 else -q)
                    sums[tile, part, output, abs(decided[k]) - 1, lane] += credit
