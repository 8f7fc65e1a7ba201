"""One self-contained HTML page about a set of counts.

The tables are in `templates/forest.html`. The trees travel as JSON, cut down to their busiest
splits until they fit the page, and `report.js` draws one at a time.
"""

import json
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.ancestry import ancestry_of, climb
from warpwood.forests.branches.conditions import Condition, feature_name, number, stated_test
from warpwood.forests.branches.routes import Coverage, HotPath, Route, hot_paths
from warpwood.forests.drift.comparison import Drift, leading_splits, significant_effects
from warpwood.forests.forest import Forest
from warpwood.forests.nodes import Kind
from warpwood.forests.report.pages import render, shortened, write_page
from warpwood.io.files import PathLike

MAX_BYTES = 4_500_000
LISTED = 20
#: With less than this share of the reference's rows, coverage says little but how few they are.
SMALL_SAMPLE = 0.1
MAX_TREES = 2000
_LEAST_BYTES_PER_SPLIT = 40
# The comparisons that send a row left, in the order of COMPARISONS in report.js.
_AT_MOST, _BELOW, _AMONG, _NOT_AMONG = range(4)


class Heading(NamedTuple):
    """What a page says above the trees: a template that extends `forest.html`, and its values."""

    template: str
    context: dict[str, object]


def write_report(
    path: PathLike,
    heading: Heading,
    forest: Forest,
    visits: HostArray,
    coverage: Coverage,
    before: HostArray | None,
    drift: Drift | None,
) -> None:
    def place(route: Route) -> int:
        return int(forest.tree_offsets[route.tree]) + route.node

    by_rule: dict[str, HotPath] = {}
    for leaf in hot_paths(forest, visits, 5 * LISTED):
        by_rule.setdefault(leaf.rule, leaf)  # boosted trees repeat each other
    hot = list(by_rule.values())[:LISTED]
    dead = [branch for possible in (True, False) for branch in coverage.branches(possible)[:LISTED]]
    moved = [] if drift is None else list(leading_splits(drift)[:LISTED])
    page = partial(
        render,
        heading.template,
        script="report.js",
        forest=forest,
        coverage=coverage,
        drift=drift,
        moved=moved,
        hot=hot,
        dead=dead,
        before=before,
        place=place,
        **heading.context,
    )
    linked = [place(route) for route in (*moved, *hot, *dead)]
    room = MAX_BYTES - len(page(trees="").encode())
    write_page(path, page(trees=_trees_as_json(forest, visits, before, drift, linked, room)))


def _trees_as_json(
    forest: Forest,
    visits: HostArray,
    reference: HostArray | None,
    drift: Drift | None,
    linked: list[int],
    room: int,
) -> str:
    """ASCII JSON of at most `room` bytes that is safe inside a <script> element.

    The paths to the `linked` nodes are the last to be cut.
    """
    effects = np.zeros(forest.n_nodes) if drift is None else significant_effects(drift)
    traffic = visits / max(visits[0], 1)
    if reference is not None:
        traffic = np.maximum(traffic, reference / reference[0])
    on_linked_path = np.zeros(forest.n_nodes, dtype=bool)
    for node in linked:
        on_linked_path[climb(forest.parent, node)] = True
    # Never greater at a child than at its parent, so the best splits always hang together.
    priority = traffic + on_linked_path

    roots = forest.tree_offsets[:-1]
    tree_effect = np.sqrt(np.add.reduceat(effects**2, roots))
    trees = np.sort(np.lexsort((-tree_effect, -priority[roots]))[:MAX_TREES])
    leaves_visited = np.add.reduceat(forest.nodes.is_leaf & (visits > 0), roots, dtype=np.int64)
    overview = {
        "nTrees": forest.n_trees,
        "trees": trees.tolist(),
        "treeEffect": tree_effect[trees].round(3).tolist(),
        "treeLeaves": ancestry_of(forest).n_leaves[roots[trees]].tolist(),
        "treeLeavesVisited": leaves_visited[trees].tolist(),
    }

    splits = np.flatnonzero(forest.nodes.is_split & np.isin(forest._node_tree, trees))
    splits = splits[np.lexsort((forest.depth[splits], -priority[splits]))]
    n_kept = min(len(splits), room // _LEAST_BYTES_PER_SPLIT)
    while True:
        shown, is_open = _shown_nodes(forest, roots[trees], splits[:n_kept])
        has_moved = effects[shown] > tree_effect[forest._node_tree[shown]] / 5
        columns = _structure(forest, shown, is_open) | {
            "rows": visits[shown].tolist(),
            "reference": None if reference is None else reference[shown].tolist(),
            "moved": np.flatnonzero(has_moved).tolist(),
        }
        text = json.dumps(overview | columns, separators=(",", ":")).replace("<", "\\u003c")
        if len(text) <= room or n_kept <= 0:
            return text
        n_kept = int(n_kept * 0.95 * room / len(text))


def _shown_nodes(
    forest: Forest, roots: HostArray, splits: HostArray
) -> tuple[HostArray, HostArray]:
    """The roots and the children of `splits` in preorder, and which of them are among `splits`."""
    is_open = np.zeros(forest.n_nodes, dtype=bool)
    is_open[splits] = True
    shown = np.concatenate([roots, np.flatnonzero(is_open[forest.parent] & (forest.parent >= 0))])
    shown = shown[np.lexsort((forest.depth[shown], ancestry_of(forest).first_leaf[shown]))]
    return shown, is_open[shown]


def _structure(forest: Forest, shown: HostArray, is_open: HostArray) -> dict[str, Any]:
    """`shape` is an index into `tests` at an open split, and else minus the leaves below."""
    tests: dict[tuple[int, int, str, int], int] = {}
    features, places = np.unique(forest.nodes.feature[shown[is_open]], return_inverse=True)
    shape = -ancestry_of(forest).n_leaves[shown]
    shape[is_open] = [
        tests.setdefault((place, *_test(forest, split)), len(tests))
        for place, split in zip(places.tolist(), shown[is_open].tolist(), strict=True)
    ]
    values = forest.nodes.value[shown[shape == -1]]
    return {
        "names": [shortened(feature_name(forest, feature)) for feature in features.tolist()],
        "tests": list(tests),
        "number": (shown - forest.tree_offsets[forest._node_tree[shown]]).tolist(),
        "shape": shape.tolist(),
        "values": list(map(_brief, values[:, 0].tolist())) if values.shape[1] == 1 else None,
    }


def _test(forest: Forest, split: int) -> tuple[int, str, int]:
    """The comparison that sends a row left, what it compares with, and whether NaN goes left."""
    nodes = forest.nodes
    missing_left = int(nodes.missing_left[split])
    if nodes.kind.item(split) == Kind.THRESHOLD:
        threshold, strict = stated_test(forest, split)
        return _BELOW if strict else _AT_MOST, number(threshold), missing_left
    left = int(forest.tree_offsets[forest._node_tree[split]] + nodes.left[split])
    inside, words = Condition(forest, [left]).categories()
    return _AMONG if inside else _NOT_AMONG, f"{{{shortened(', '.join(words))}}}", missing_left


def _brief(value: float) -> str:
    return f"{value:.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"
