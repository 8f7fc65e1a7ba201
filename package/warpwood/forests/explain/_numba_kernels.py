"""The compiled loops. Each takes a tile of 64 rows at a time, as the bits of one word per node.

Nodes are numbered from their group's first. `child` and `earlier` still hold the forest's numbers,
which exceed those by `first`. Rows that pad a tile pass nothing.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.core import cgutils, types

from warpwood.arrays import HostArray
from warpwood.runtime import simd
from warpwood.runtime.jit import inlined, intrinsic, kernel, trailing_zeros
from warpwood.runtime.simd import above, count_lanes, item, loader, select, spreader, store, total

TILE_ROWS = 64  # the bits of a mask
LANES = 16  # rows in a vector: two or more registers, so that each loop has independent work

load = loader(LANES, fused=True)
spread, spread_over_tile = spreader(LANES, fused=True), spreader(TILE_ROWS, fused=True)
_index: Any = np.uint64  # spares Numba's test for a negative one


class Task(NamedTuple):
    """What one call owns: some tiles' `passes` and `sums`, and one part of their work."""

    passes: HostArray
    n_rows: int
    part: int
    sums: HostArray


class Trees(NamedTuple):
    """A group's first node, each tree's root and output, and its nodes' arrays of `Paths`."""

    first: int
    roots: HostArray
    outputs: HostArray
    child: HostArray
    earlier: HostArray
    column: HostArray
    values: HostArray


@intrinsic
def gather(typing_context: Any, array: Any, index: Any, offsets: Any, first: Any, keep: Any) -> Any:
    """The elements that lie `offsets[first + lane] & keep` past `index`.

    These are plain loads, which most processors run at least as fast as their gather instruction.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = simd.address_of(context, builder, signature, arguments)
        listed = context.make_array(offsets)(context, builder, arguments[2]).data
        listed, vector = builder.gep(listed, [arguments[3]]), signature.return_type
        result = context.get_value_type(vector)(None)
        for lane in map(cgutils.int32_t, range(LANES)):
            offset = builder.zext(builder.load(builder.gep(listed, [lane])), arguments[4].type)
            element = builder.load(builder.gep(start, [builder.and_(offset, arguments[4])]))
            result = builder.insert_element(result, element, lane)
        return result

    gathered = simd.Vector(array.dtype, LANES, fused=True)
    return gathered(array, index, offsets, types.int64, types.int64), generate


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
        tested, right = -1, 0
        for node in range(len(child)):
            left = child[node] - first
            if left == node:
                continue
            key = slot[node]
            if tested >= 0 and key == slot[_index(tested)] and limit[node] == limit[_index(tested)]:
                pass  # a level of a symmetric tree has one test
            elif key < n_value_slots:
                tested, right = node, 0
                for lane in range(0, TILE_ROWS, LANES):
                    right |= above(load(keys, (tile, key, lane)), limit[node]) << lane
            else:
                tested, right = node, 0
                for row in range(rows_here):
                    bit = np.int64(limit[node]) + np.int64(keys[tile, key, row])
                    right |= (item(sets, (bit >> 3,)) >> (bit & 7) & 1) << row
            passing = item(words, (item(earlier, (left,)) - first,))
            words[_index(left)], words[_index(left + 1)] = passing & ~right, passing & right


@inlined
def _find_patterns(
    passes: Any, tile: int, branches: Any, leaf: int, width: int, patterns: Any
) -> tuple[int, int]:
    """Fill in the tile's patterns at a leaf.

    Returns the rows that pass all of the first `width` branches, and those that pass one more.
    """
    reaching, beyond, found = -1, 0, spread_over_tile(np.uint32(0))
    for k in range(branches.shape[1]):
        passing = item(passes, (tile, item(branches, (leaf, k))))
        found = select(passing, found + (1 << k), found)
        if k < width:
            reaching &= passing
        else:
            beyond = passing
    store(patterns, (0,), found)
    return reaching, beyond


@kernel
def count_patterns(passes: HostArray, n_rows: int, branches: HostArray, counts: HostArray) -> None:
    patterns = np.empty(TILE_ROWS, dtype=np.uint32)
    for tile in range(len(passes)):
        for leaf in range(len(branches)):
            _find_patterns(passes, tile, branches, leaf, 0, patterns)
            for row in range(_index(min(TILE_ROWS, n_rows - tile * TILE_ROWS))):
                counts[_index(leaf), patterns[row]] += 1


@kernel
def add_by_tables(task: Task, leaves: tuple[HostArray, ...], tables: HostArray) -> None:
    passes, n_rows, part, sums = task
    branches, columns, outputs, values = leaves
    width, last = columns.shape[1], tables.shape[1] - 1
    full = (1 << width) - 1
    patterns, without = np.empty(TILE_ROWS, dtype=np.uint32), np.empty((width, LANES))
    for leaf in range(len(branches)):  # outermost, so that its table is fetched once
        for tile in range(len(passes)):
            reaching, upper = _find_patterns(passes, tile, branches, leaf, width, patterns)
            for lane in range(0, min(TILE_ROWS, n_rows - tile * TILE_ROWS), LANES):
                halves = upper >> lane
                whole, empty = spread(item(tables, (leaf, full))), spread(item(tables, (leaf, 0)))
                whole = select(halves, item(tables, (leaf, last)), whole)
                empty = select(halves, item(tables, (leaf, last - full)), empty)
                common = select(reaching >> lane, whole, spread(0.0))
                for k in range(width):
                    own = gather(tables, (leaf, 0), patterns, lane, ~(1 << k))
                    store(without, (k, 0), own)
                    common = common + own
                common = common * (1 / width) - empty
                for offset in range(values.shape[1]):
                    value, output = item(values, (leaf, offset)), outputs[leaf] + offset
                    for k in range(width):
                        cell = (tile, part, output, item(columns, (leaf, k)), lane)
                        store(
                            sums, cell, load(sums, cell) + (common - load(without, (k, 0))) * value
                        )


@kernel
def add_by_slopes(
    task: Task, leaves: tuple[HostArray, ...], theirs: HostArray, slopes: HostArray
) -> None:
    """The weighted pairs of narrow leaves, taking together the background rows of one pattern.

    `slopes` is (tile, the trees' output, output, background row, lane). What a row's own failing
    players lose is whatever the others gain, and the leaf's value if the background reaches it.
    """
    ours, n_rows, part, sums = task
    branches, columns, outputs, values = leaves
    width, n_theirs = branches.shape[1], slopes.shape[3]
    patterns, distinct = np.empty(TILE_ROWS, np.uint32), np.empty(n_theirs, np.int64)
    head, following = np.zeros(1 << width, np.int64), np.empty(n_theirs + 1, np.int64)
    pairing = np.empty(n_theirs, np.int64)
    gains, credits = np.zeros((width + 1, LANES)), np.empty((width, LANES))
    full, zero = (1 << width) - 1, spread(0.0)
    for leaf in range(len(branches)):
        n_distinct = 0
        for other in range(n_theirs):  # list them, from 1, by the branches that they fail
            if other % TILE_ROWS == 0:
                _find_patterns(theirs, other // TILE_ROWS, branches, leaf, 0, patterns)
            failed = full - np.int64(item(patterns, (other % TILE_ROWS,)))
            distinct[n_distinct] = failed
            n_distinct += item(head, (failed,)) == 0
            following[other + 1], head[failed] = item(head, (failed,)), other + 1
        for tile in range(len(ours)):
            for at in range(n_distinct):  # a pair reaches the leaf if no branch fails them both
                rows, failed = -1, item(distinct, (at,))
                while failed:
                    rows &= item(ours, (tile, item(branches, (leaf, trailing_zeros(failed)))))
                    failed &= failed - 1
                pairing[at] = rows
            for lane in range(0, min(TILE_ROWS, n_rows - tile * TILE_ROWS), LANES):
                q = zero
                for k in range(width):
                    q = select(item(ours, (tile, item(branches, (leaf, k)))) >> lane, q, q + 1.0)
                gain = 1.0 / (q + 1.0)
                for p in range(1, width + 1):
                    store(gains, (p, 0), gain)
                    gain = gain * p / (q + (p + 1))
                for job in range(values.shape[1] * sums.shape[2]):
                    offset, output = divmod(job, sums.shape[2])
                    source, lost = outputs[leaf] + offset, zero
                    for k in range(width):
                        store(credits, (k, 0), zero)
                    for at in range(n_distinct):
                        rows, failed = item(pairing, (at,)) >> lane, item(distinct, (at,))
                        if not rows & ((1 << LANES) - 1):
                            continue
                        weight, other = zero, item(head, (failed,))
                        while other:
                            weight = weight + load(slopes, (tile, source, output, other - 1, lane))
                            other = item(following, (other,))
                        if not failed:
                            lost = weight
                        weight = select(rows, weight * load(gains, (count_lanes(failed), 0)), zero)
                        while failed:
                            k, failed = trailing_zeros(failed), failed & (failed - 1)
                            store(credits, (k, 0), load(credits, (k, 0)) + weight)
                    for k in range(width):
                        lost = lost + load(credits, (k, 0))
                    lost, value = zero - lost / q, item(values, (leaf, offset))
                    for k in range(width):
                        passing = item(ours, (tile, item(branches, (leaf, k)))) >> lane
                        credit = select(passing, load(credits, (k, 0)), lost) * value
                        cell = (tile, part, output, item(columns, (leaf, k)), lane)
                        store(sums, cell, load(sums, cell) + credit)
        for at in range(n_distinct):
            head[distinct[at]] = 0


@kernel
def add_by_leaves(task: Task, trees: tuple[HostArray, ...]) -> None:
    """Look up symmetric trees. `tables` is (tree, output from its first, level, a row's turns).

    `columns` holds each level's player, or -1 if an earlier level has that player's values.
    """
    passes, n_rows, part, sums = task
    roots, depths, outputs, columns, tables = trees
    turns = np.empty(TILE_ROWS, dtype=np.uint32)
    for tree in range(len(roots)):
        for tile in range(len(passes)):
            found = spread_over_tile(np.uint32(0))
            for level in range(depths[tree]):
                right, start = 0, roots[tree] + (2 << level)
                for node in range(start, start + (2 << level), 2):
                    right |= item(passes, (tile, node))
                found = select(right, found + (1 << level), found)
            store(turns, (0,), found)
            for offset in range(tables.shape[1]):
                for level in range(depths[tree]):
                    output, column = outputs[tree] + offset, columns[tree, level]
                    n_lanes = min(TILE_ROWS, n_rows - tile * TILE_ROWS) if column >= 0 else 0
                    for lane in range(0, n_lanes, LANES):
                        own = gather(tables, (tree, offset, level, 0), turns, lane, -1)
                        cell = (tile, part, output, column, lane)
                        store(sums, cell, load(sums, cell) + own)


@inlined
def _push(stack: Any, size: int, node: int, rows: int, n_decided: int, decision: int) -> int:
    stack[size, 0], stack[size, 1] = node, rows
    stack[size, 2], stack[size, 3] = n_decided + (decision != 0), decision
    return size + (rows != 0)


@kernel
def add_by_pairs(
    task: Task,
    trees: Trees,
    theirs: HostArray,
    widest: HostArray,
    min_width: int,
    scale: float,
    depth: int,
    slopes: HostArray,
    pair_columns: HostArray,
) -> None:
    """Walk one row with a tile of the background, which divides as its rows disagree with ours.

    A player is *decided* once only one of a pair passes it: `1 + column` if ours, else minus that.
    The stack holds a node, the background rows there, their number of decisions, and any new one.
    `slopes` and `pair_columns` may be empty.
    """
    ours, n_rows, part, sums = task
    first, roots, outputs, child, earlier, column, values = trees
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
            p, q, weight = 0, 0, scale
            for k in range(n_decided):
                p, q = p + (decided[k] > 0), q + (decided[k] < 0)
                weight *= (p if decided[k] > 0 else q) / (p + q)
            for offset in range(values.shape[1] if n_decided else 0):
                for which in range(sums.shape[2] if len(slopes) else 1):
                    value, output = weight * values[node, offset], outputs[tree] + offset
                    if not len(slopes):
                        value *= count_lanes(rows)
                    else:
                        added = spread(0.0)
                        for start in range(0, TILE_ROWS, LANES):
                            own = load(slopes, (row, output, which, other * TILE_ROWS + start))
                            added = select(rows >> start, added + own, added)
                        value, output = value * total(added), which
                    for k in range(n_decided):
                        player, gains = abs(decided[k]) - 1, decided[k] > 0
                        credit = value / (p if gains else -q)
                        sums[tile, part, output, player, lane] += credit
                        if len(pair_columns):
                            for j in range(k):
                                n_left = p - gains if decided[j] > 0 else (not gains) - q
                                pair = pair_columns[player, abs(decided[j]) - 1]
                                sums[tile, part, output, pair, lane] += (
                                    credit * n_decided / (2 * n_left)
                                )
