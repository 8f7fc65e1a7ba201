"""Forests built by hand or at random, rows made to hurt them, and a naive walk to compare with."""

import math

import numpy as np

from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Inputs
from warpwood.forests.nodes import ZERO_BAND, Kind, Nodes, Rounding, offsets_of
from warpwood.forests.outputs import Outputs

TINY = [0.0, 5e-324, 1e-310, 1e-46, 1e-45, 1e-40, 1e-36, 1e-35, ZERO_BAND]
HUGE = [255.0, 256.0, 65536.0, 2.0**24, 2.0**31, 2.0**32, 2.0**32 + 1, 1e19, 3.4028234e38]
BEYOND_FLOAT32 = [3.5e38, 1e300, math.inf]


def leaf(value=0.0):
    return {"kind": Kind.LEAF, "value": value}


def split(feature, threshold, left, right, **columns):
    """Left iff x <= threshold. `columns` are any others of Nodes', such as missing_left."""
    node = {"kind": Kind.THRESHOLD, "feature": feature, "threshold": threshold}
    return node | {"children": (left, right)} | columns


def among(feature, members, left, right, **columns):
    """Left iff floor(x) is one of `members`, unless `columns` say otherwise."""
    node = {"kind": Kind.SET, "feature": feature, "members": sorted(members)}
    node |= {"rounding": Rounding.FLOOR, "members_left": True}
    return node | {"children": (left, right)} | columns


def forest_of(*trees, n_features=None, outputs=None, tree_output=None, **inputs):
    """A forest of nested `split`, `among` and `leaf`, numbered level by level."""
    return _assemble([_numbered(tree) for tree in trees], n_features, outputs, tree_output, inputs)


def _numbered(root):
    nodes = [dict(root)]
    for node in nodes:  # grows as it goes
        if "children" in node:
            node["left"], node["right"] = len(nodes), len(nodes) + 1
            nodes.extend(map(dict, node.pop("children")))
    return nodes


def _assemble(trees, n_features, outputs, tree_output, inputs):
    nodes = [node for tree in trees for node in tree]
    names = {name for node in nodes for name in node} - {"value", "members"}
    columns = {name: [node.get(name, 0) for node in nodes] for name in names}
    width = max(np.size(node.get("value", 0)) for node in nodes)
    n_features = n_features or max(columns.get("feature", [0])) + 1
    return Forest(
        nodes=Nodes(
            value=[np.broadcast_to(node.get("value", 0.0), width) for node in nodes],
            members=[member for node in nodes for member in node.get("members", ())],
            set_size=[len(node.get("members", ())) for node in nodes],
            **columns,
        ),
        tree_offsets=offsets_of([len(tree) for tree in trees]),
        tree_output=tree_output,
        inputs=Inputs(n_features=n_features, **inputs),
        outputs=outputs or Outputs(base=(0.0,) * width),
    )


def chain(depth):
    """One lopsided tree: a row leaves it at level ceil(x[0])."""
    tree = leaf(depth)
    for level in reversed(range(depth)):
        tree = split(0, float(level), leaf(level), tree)
    return forest_of(tree)


def random_forest(
    seed, *, n_trees=5, n_features=4, max_depth=5, plain=False, n_outputs=1, vector=False, **inputs
):
    """Trees with shuffled node numbers, pruned nodes and leaf ids of their own.

    Every kind of split occurs unless `plain`, which leaves only thresholds and NaN sides.
    """
    rng = np.random.default_rng(seed)

    def grow(depth):
        if depth == max_depth or rng.random() < 0.15:
            return leaf(rng.normal(size=n_outputs if vector else None))
        return _random_split(rng, n_features, plain, grow(depth + 1), grow(depth + 1))

    trees = [_shuffled(_numbered(grow(0)), rng) for _ in range(n_trees)]
    tree_output = None if vector else np.arange(n_trees) % n_outputs
    outputs = Outputs(base=rng.normal(size=n_outputs))
    return _assemble(trees, n_features, outputs, tree_output, inputs)


def _random_split(rng, n_features, plain, left, right):
    feature, missing_left = int(rng.integers(n_features)), bool(rng.integers(2))
    if plain or rng.random() < 0.6:
        odd = rng.choice([*TINY, *HUGE, *BEYOND_FLOAT32]) * rng.choice([-1, 1])
        threshold = odd if rng.random() < 0.15 else rng.normal(2, 3)
        flags = {"missing_left": missing_left, "zero_missing": not plain and rng.random() < 0.3}
        return split(feature, threshold, left, right, **flags)
    pool = [np.arange(8), np.arange(200), [-3, -0.5, 0, 0.25, 7, *HUGE]][rng.integers(3)]
    members = [member for member in pool if rng.random() < 0.4]
    flags = {"missing_left": missing_left, "members_left": bool(rng.integers(2))}
    return among(feature, members, left, right, rounding=rng.integers(len(Rounding)), **flags)


def _shuffled(nodes, rng):
    nodes = nodes + [{"kind": Kind.ABSENT} for _ in range(rng.integers(3))]
    number = np.concatenate([[0], 1 + rng.permutation(len(nodes) - 1)])
    leaves = [node for node in nodes if node["kind"] == Kind.LEAF]
    for node, leaf_id in zip(leaves, rng.permutation(len(leaves)), strict=True):
        node["leaf_id"] = leaf_id
    for node in nodes:
        node.update({side: number[node[side]] for side in ("left", "right") if side in node})
    return [nodes[old] for old in np.argsort(number)]


def walk(forest, rows):
    """The node, numbered within its tree, at which each dense row ends in each tree."""
    ends = np.zeros((len(rows), forest.n_trees), dtype=np.int32)
    low, high = forest.inputs.missing_range or (math.inf, -math.inf)
    rows = [[math.nan if low <= x <= high else x for x in row] for row in rows.tolist()]
    for t in range(forest.n_trees):
        tree = forest.tree(t)
        for i, row in enumerate(rows):
            node = 0
            while tree.left[node] >= 0:
                goes_left = _goes_left(tree, node, row[tree.feature[node]])
                node = tree.left[node] if goes_left else tree.right[node]
            ends[i, t] = node
    return ends


def _goes_left(tree, node, x):
    if math.isnan(x) or (tree.zero_missing[node] and abs(x) <= ZERO_BAND):
        return tree.missing_left[node]
    if int(tree.kind[node]) == Kind.THRESHOLD:
        return x <= tree.threshold[node]
    rounding = Rounding(tree.rounding[node])
    if rounding in (Rounding.FLOOR_FLOAT32, Rounding.FLOAT32):
        with np.errstate(over="ignore"):
            x = float(np.float32(x))
    if rounding not in (Rounding.EXACT, Rounding.FLOAT32) and math.isfinite(x):
        x = math.trunc(x) if rounding == Rounding.TRUNCATE else math.floor(x)
    return (x in tree.members_of(node).tolist()) == tree.members_left[node]


def walked_leaf_ids(forest, rows):
    return forest.nodes.leaf_id[forest.tree_offsets[:-1] + walk(forest, rows)]


def hurtful_rows(forest, n_rows, seed=0, *, dtype=np.float64, nan=True, infinite=True):
    """Rows of thresholds and their neighbours, NaN, zeros, denormals and odd categories.

    If `n_rows` allows, every such value of every feature occurs at least once. Without
    `infinite`, all values stay finite in float32, as some libraries demand.
    """
    rng = np.random.default_rng(seed)
    special = np.array([*TINY, 0.5, 1.0, 1.5, *HUGE, *BEYOND_FLOAT32])
    special = _with_neighbours(np.concatenate([special, -special]))
    columns = []
    with np.errstate(over="ignore"):
        for feature in range(forest.n_features):
            own = _own_values(forest, feature)
            if not infinite:
                own, special = (v[np.isfinite(v.astype(np.float32))] for v in (own, special))
            column = rng.choice(own, n_rows)
            odd = rng.random(n_rows)
            column[odd < 0.2] = rng.choice(special, np.count_nonzero(odd < 0.2))
            column[odd < 0.08] = np.nan if nan else 0.0
            each = rng.permutation(np.concatenate([own, special]))[: n_rows * 2 // 3]
            column[rng.choice(n_rows, len(each), replace=False)] = each
            columns.append(column)
        return np.stack(columns, axis=1).astype(dtype)


def _own_values(forest, feature):
    nodes = forest.nodes
    here = nodes.feature == feature
    numerical = here & (nodes.kind == Kind.THRESHOLD)
    members = np.unique(nodes.members[np.repeat(here, nodes.set_size)])
    values = [[0.0], nodes.threshold[numerical], nodes.stated_threshold[numerical]]
    values += [members, members + 1, members + 0.5]
    if forest.inputs.missing is not None:
        values += [[forest.inputs.missing], forest.inputs.missing_range]
    return _with_neighbours(np.concatenate(values))


def _with_neighbours(values):
    with np.errstate(over="ignore"):
        near = [values, values.astype(np.float32)]
        near += [np.nextafter(v, v.dtype.type(way)) for v in near for way in (-np.inf, np.inf)]
    # Distinct by bit pattern, which keeps both zeros.
    return np.unique(np.concatenate(near).view(np.int64)).view(np.float64)
