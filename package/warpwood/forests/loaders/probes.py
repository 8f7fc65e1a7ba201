"""A few rows that lie on the edges of a forest's own splits, where a misread rule shows."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.nodes import Kind, Nodes

MAX_ROWS = 32
MAX_CELLS = 1 << 17  # a wide model gets fewer rows

_SPLITS_PER_CELL = 2
_MAX_SPLITS = 1 << 13
_MAX_CLIMB = 64
_MISSING_SHARE = 0.1
_LARGEST = float(np.finfo(np.float32).max)  # most libraries refuse more


def probe_rows(forest: Forest, *, with_nan: bool) -> HostArray:
    """Each row follows the path to one node. Its other values are the edges of random splits."""
    nodes, rng = forest.nodes, np.random.default_rng(0)
    rows = np.zeros((np.clip(MAX_CELLS // forest.n_features, 1, MAX_ROWS), forest.n_features))
    splits = np.flatnonzero(nodes.left >= 0)
    if not len(splits):
        return rows
    n_random = min(_SPLITS_PER_CELL * rows.size, _MAX_SPLITS)
    row, split = rng.integers(len(rows), size=n_random), rng.choice(splits, n_random)
    goes_left = rng.random(n_random) < 0.5
    steps = [(row, split, goes_left), *_paths_to(forest, rng.choice(splits, len(rows)))]
    row, split, goes_left = map(np.concatenate, zip(*steps, strict=True))
    values = _edges(nodes, split, goes_left, rng)
    if with_nan:
        values[
            (nodes.missing_left[split] == goes_left) & (rng.random(len(row)) < _MISSING_SHARE)
        ] = np.nan
    rows[row, nodes.feature[split]] = values  # where a cell is written twice, the last one stays
    return rows


def _paths_to(forest: Forest, split: HostArray) -> list[tuple[HostArray, HostArray, HostArray]]:
    """Level by level from the top: rows, the split that each meets, and whether it goes left."""
    row = np.arange(len(split))
    steps = [(row, split, row % 2 == 0)]
    for _ in range(min(_MAX_CLIMB, forest.depth[split].max())):
        below_root = forest.parent[split] >= 0
        row, child = row[below_root], split[below_root]
        split = forest.parent[child]
        left_child = forest.tree_offsets[forest._node_tree[split]] + forest.nodes.left[split]
        steps.append((row, split, child == left_child))
    return steps[::-1]


def _edges(
    nodes: Nodes, split: HostArray, goes_left: HostArray, rng: np.random.Generator
) -> HostArray:
    """At a threshold, the nearest value on the wanted side; at a set, a member or a neighbour."""
    threshold = nodes.threshold[split].clip(-_LARGEST, _LARGEST)
    values = np.where(goes_left, threshold, np.nextafter(threshold, _LARGEST))
    at_set = np.flatnonzero((nodes.kind[split] == Kind.SET) & (nodes.set_size[split] > 0))
    sets = split[at_set]
    member = nodes.members[nodes.set_offsets[sets] + rng.integers(nodes.set_size[sets])]
    outside = goes_left[at_set] != nodes.members_left[sets]
    values[at_set] = (member + outside).clip(-_LARGEST, _LARGEST)
    return values
