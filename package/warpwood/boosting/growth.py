"""Grow one tree leaf-wise: always split the leaf that gains most."""

import heapq
from dataclasses import dataclass

from warpwood.boosting.splits import Split, Sums, search
from warpwood.histograms.builder import HistogramBuilder
from warpwood.histograms.histogram import Histogram
from warpwood.histograms.partition import Rule
from warpwood.histograms.row_lists import RowSet

MIN_LEAF_HESSIAN = 1e-3  # keeps a Newton step finite where the loss is nearly flat


@dataclass(slots=True)
class Node:
    n_rows: int
    step: float = 0.0  # the Newton step for its rows; a root that cannot be split takes none
    split: Split | None = None
    left: int = -1  # the right child comes next

    @classmethod
    def of(cls, sums: Sums) -> "Node":
        return cls(sums.count, -sums.gradients / sums.hessians)


def grow_tree(
    builder: HistogramBuilder, missing_bin: int, max_leaves: int, min_leaf_rows: int
) -> tuple[list[Node], list[tuple[Node, RowSet]]]:
    """The tree's nodes, root first, and each leaf below the root with its rows."""
    nodes = [Node(builder.n_rows)]
    leaf_rows: dict[int, RowSet] = {}
    candidates: list[tuple[float, int, Split, Histogram]] = []

    def can_split(number: int) -> bool:
        return nodes[number].n_rows >= 2 * min_leaf_rows and len(leaf_rows) < max_leaves

    def consider(number: int, histogram: Histogram) -> None:
        if can_split(number):
            split = search(histogram, missing_bin, min_leaf_rows, MIN_LEAF_HESSIAN)
            if split is not None:
                heapq.heappush(candidates, (-split.gain, number, split, histogram))

    consider(0, builder.build())
    while candidates and len(leaf_rows) < max_leaves:
        _, parent, split, histogram = heapq.heappop(candidates)
        left, right = len(nodes), len(nodes) + 1
        nodes[parent].split, nodes[parent].left = split, left
        nodes += Node.of(split.left), Node.of(split.right)
        rule = Rule.of(split.feature, split.bin, missing_bin, split.missing_left)
        rows = leaf_rows.pop(parent, None)
        leaf_rows[left], leaf_rows[right] = builder._partition(rows, rule, split.left.count)

        smaller, larger = (left, right) if split.left.count <= split.right.count else (right, left)
        if can_split(larger):
            built = builder.build(leaf_rows[smaller])
            histogram -= built
            consider(smaller, built)
            consider(larger, histogram)
    return nodes, [(nodes[number], rows) for number, rows in leaf_rows.items()]
