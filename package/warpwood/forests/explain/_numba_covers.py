"""The compiled walk of `covers.py`. Tiles and nodes are as in `_numba_kernels.py`."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.explain._numba_kernels import LANES, TILE_ROWS, Task, Trees, load, spread
from warpwood.runtime.jit import kernel
from warpwood.runtime.simd import item, loader, select, spreader, store

FEW_LANES = 4  # quadrature points in a vector
load_few, load_tile = loader(FEW_LANES, fused=True), loader(TILE_ROWS, fused=True)
spread_over_tile = spreader(TILE_ROWS, fused=True)

# A split's terms at each point: its children's factors, for a row that passes each and for one that
# fails there; then 1 / h, for a row that passes, at each child and at their earlier node.
N_TERMS = 7
LEFT_PASS, LEFT_FAIL, RIGHT_PASS, RIGHT_FAIL, LEFT_GAIN, RIGHT_GAIN, EARLIER_GAIN = range(N_TERMS)


@kernel
def add_by_covers(
    task: Task,
    trees: Trees,
    shares: HostArray,
    quadrature: HostArray,
    n_points: int,
    products: HostArray,
    terms: HostArray,
    changes: HostArray,
    pair_columns: HostArray,
) -> None:
    """Walk each tree depth first. `products[2 * depth + side]` holds a node's product on the way
    down, and its S on the way up. A leaf's value is folded into its factor, so the two are one.
    `quadrature` is the points, their weights and -1 / (2 (1 - t)). `pair_columns` may be empty.
    `changes` holds a split's term at each point, and has a last line to spare.
    """
    passes, n_rows, part, sums = task
    first, roots, outputs, child, earlier, column, values = trees
    path = np.empty(len(terms), dtype=np.int64)
    met_at = np.zeros(len(pair_columns), np.int64)  # by player: the last split under it
    n_splits = 0
    for job in range(len(passes) * len(roots) * values.shape[1]):
        tile, term = divmod(job, len(roots) * values.shape[1])
        tree, offset = divmod(term, values.shape[1])
        rows_here = min(TILE_ROWS, n_rows - tile * TILE_ROWS)
        root, output = roots[tree] - first, outputs[tree] + offset
        for lane in range(0, rows_here, LANES):
            for point in range(n_points):
                store(products, (0, lane // LANES, point, 0), spread(quadrature[1, point]))
        node, depth, descending = root, 0, True
        while child[root] - first != root:
            left = item(child, (node,)) - first
            # Left children lie at odd distances from the root, and take the odd places.
            own, below = 2 * depth - ((node - root) & 1), 2 * depth + 1
            go_left, go_right = item(passes, (tile, left)), item(passes, (tile, left + 1))
            if descending:
                path[depth] = node
                left_ends = item(child, (left,)) - first == left
                right_ends = item(child, (left + 1,)) - first == left + 1
                left_value = item(values, (left, offset)) if left_ends else 1.0
                right_value = item(values, (left + 1, offset)) if right_ends else 1.0
                before = item(shares, (item(earlier, (left,)) - first,))
                left_share, right_share = item(shares, (left,)), item(shares, (left + 1,))
                for point in range(0, n_points, FEW_LANES):
                    t = load_few(quadrature, (0, point))
                    gain = 1.0 / ((1.0 - t) * before + t)
                    store(terms, (depth, EARLIER_GAIN, point), gain)
                    rest, scale = (1.0 - t) * left_share, gain * left_value
                    store(terms, (depth, LEFT_PASS, point), (rest + t) * scale)
                    store(terms, (depth, LEFT_FAIL, point), rest * scale)
                    store(terms, (depth, LEFT_GAIN, point), 1.0 / (rest + t))
                    rest, scale = (1.0 - t) * right_share, gain * right_value
                    store(terms, (depth, RIGHT_PASS, point), (rest + t) * scale)
                    store(terms, (depth, RIGHT_FAIL, point), rest * scale)
                    store(terms, (depth, RIGHT_GAIN, point), 1.0 / (rest + t))
                # The factors of a row that failed this player higher up.
                left_ratio = spread(left_value * (left_share / before if before else 0.0))
                right_ratio = spread(right_value * (right_share / before if before else 0.0))
                for block in range((rows_here + LANES - 1) // LANES):
                    lefts, rights = go_left >> block * LANES, go_right >> block * LANES
                    for point in range(n_points):
                        product = load(products, (own, block, point, 0))
                        factor = select(rights, item(terms, (depth, LEFT_FAIL, point)), left_ratio)
                        factor = select(lefts, item(terms, (depth, LEFT_PASS, point)), factor)
                        store(products, (below, block, point, 0), product * factor)
                        factor = select(lefts, item(terms, (depth, RIGHT_FAIL, point)), right_ratio)
                        factor = select(rights, item(terms, (depth, RIGHT_PASS, point)), factor)
                        store(products, (below + 1, block, point, 0), product * factor)
                if not (left_ends and right_ends):
                    node, depth = left + left_ends, depth + 1
                    continue

            player, zero = item(column, (left,)), spread(0.0)
            for block in range((rows_here + LANES - 1) // LANES):
                lefts, rights = go_left >> block * LANES, go_right >> block * LANES
                from_left, from_right, from_both = zero, zero, zero
                for point in range(n_points):
                    at_left = load(products, (below, block, point, 0))
                    at_right = load(products, (below + 1, block, point, 0))
                    both = at_left + at_right
                    store(products, (own, block, point, 0), both)
                    from_left = from_left + at_left * item(terms, (depth, LEFT_GAIN, point))
                    from_right = from_right + at_right * item(terms, (depth, RIGHT_GAIN, point))
                    from_both = from_both + both * item(terms, (depth, EARLIER_GAIN, point))
                credit = select(
                    lefts | rights, select(lefts, from_left, from_right) - from_both, zero
                )
                cell = (tile, part, output, player, block * LANES)
                store(sums, cell, load(sums, cell) + credit)
            if len(pair_columns):
                for block in range((rows_here + LANES - 1) // LANES):
                    lefts, rights = go_left >> block * LANES, go_right >> block * LANES
                    for point in range(n_points):
                        at_left = load(products, (below, block, point, 0))
                        at_right = load(products, (below + 1, block, point, 0))
                        change = select(
                            lefts,
                            at_left * item(terms, (depth, LEFT_GAIN, point)),
                            at_right * item(terms, (depth, RIGHT_GAIN, point)),
                        ) - (at_left + at_right) * item(terms, (depth, EARLIER_GAIN, point))
                        store(changes, (point, block * LANES), select(lefts | rights, change, zero))
                if_failing = spread_over_tile(0.0)
                for point in range(n_points):
                    weight = item(quadrature, (2, point))
                    if_failing = if_failing + load_tile(changes, (point, 0)) * weight
                n_splits += 1
                met_at[player] = n_splits
                for level in range(depth, 0, -1):  # each other player, at its last node above
                    above = item(path, (level,))
                    other = item(column, (above,))
                    if item(met_at, (other,)) == n_splits:
                        continue
                    met_at[other] = n_splits
                    pair, passing = item(pair_columns, (player, other)), item(passes, (tile, above))
                    side, rest = RIGHT_GAIN - ((above - root) & 1), 1.0 - item(shares, (above,))
                    halves = spread_over_tile(0.0)
                    for point in range(n_points):
                        weight = item(terms, (level - 1, side, point)) * (0.5 * rest)
                        halves = halves + load_tile(changes, (point, 0)) * weight
                    halves = select(passing, halves, if_failing)
                    if sums.shape[4] == TILE_ROWS:
                        cell = (tile, part, output, pair, 0)
                        store(sums, cell, load_tile(sums, cell) + halves)
                        continue
                    store(changes, (n_points, 0), halves)
                    for lane in range(0, rows_here, LANES):
                        cell = (tile, part, output, pair, lane)
                        store(sums, cell, load(sums, cell) + load(changes, (n_points, lane)))
            if depth == 0:
                break
            descending = (node - root) & 1 == 1 and item(child, (node + 1,)) - first != node + 1
            if descending:
                node += 1
            else:
                node, depth = item(path, (depth - 1,)), depth - 1
