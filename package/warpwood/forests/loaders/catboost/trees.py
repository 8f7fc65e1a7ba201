"""The node arrays of CatBoost's trees. A row goes right if it passes a node's test."""

from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.loaders.columns import Columns
from warpwood.forests.loaders.document import Section
from warpwood.support.memory import check_fits

_BYTES_PER_NODE = 300  # while the forest is built


def read(root: Section, n_outputs: int) -> list[Columns]:
    """For each tree, by node: `test` (its split_index, or -1), children, leaves and covers."""
    if "oblivious_trees" not in root:
        return [_nested(tree, n_outputs) for tree in root.sections("trees")]
    trees = root.sections("oblivious_trees")
    n_values = sum(len(tree.get("leaf_values", list)) for tree in trees)
    check_fits(2 * _BYTES_PER_NODE * n_values // n_outputs, "the model has that many leaves")
    return [_symmetric(tree, n_outputs) for tree in trees]


def _symmetric(tree: Section, n_outputs: int) -> Columns:
    """Level by level, with the last split as the root, as CatBoost's own SHAP values have it."""
    splits = tree.sections("splits") if tree.entries.get("splits") else []
    n_leaves, values = 1 << len(splits), tree.floats("leaf_values")
    if len(values) != n_leaves * n_outputs:
        raise InputError(f"{tree.where}: leaf_values must have {n_outputs} for each leaf")
    weights = tree.floats("leaf_weights") if "leaf_weights" in tree else np.empty(0)
    covers = [weights if len(weights) == n_leaves else np.full(n_leaves, np.nan)]
    for _ in splits:
        covers.insert(0, covers[0][::2] + covers[0][1::2])
    tests = [*(split.count("split_index") for split in reversed(splits)), -1]
    number = np.arange(2 * n_leaves - 1)
    return {
        "test": np.repeat(tests, list(map(len, covers))),
        "left": 2 * number + 1,
        "right": 2 * number + 2,
        "leaf_id": number - (n_leaves - 1),
        "cover": np.concatenate(covers),
        "value": np.vstack([np.zeros((n_leaves - 1, n_outputs)), values.reshape(-1, n_outputs)]),
    }


def _nested(tree: Section, n_outputs: int) -> Columns:
    """A depth-wise or loss-guided tree, in preorder with leaves first, as CatBoost numbers them."""
    nodes: list[Any] = []

    def add(node: Section) -> int:
        number = len(nodes)
        nodes.append(None)
        if "split" in node:
            sides = sorted(("left", "right"), key=lambda side: "split" in node.section(side))
            children = {side: add(node.section(side)) for side in sides}
            left, right = children["left"], children["right"]
            test, cover = (
                node.section("split").count("split_index"),
                nodes[left][3] + nodes[right][3],
            )
            nodes[number] = test, left, right, cover, np.zeros(n_outputs)
        else:
            value = np.reshape(np.float64(node.entries["value"]), n_outputs)
            nodes[number] = -1, -1, -1, float(node.entries.get("weight", "nan")), value
        return number

    add(tree)
    names = ("test", "left", "right", "cover", "value")
    found: dict[str, HostArray] = dict(
        zip(names, map(np.array, zip(*nodes, strict=True)), strict=True)
    )
    return found | {"leaf_id": np.cumsum(found["test"] < 0) - 1}
