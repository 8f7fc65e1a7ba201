"""Check that node arrays form trees, so that no forest can send a kernel out of bounds."""

from dataclasses import dataclass

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.nodes import Kind, Nodes, Rounding

MAX_DEPTH = 100_000
MAX_NODES = 2**30


@dataclass(frozen=True)
class _Places:
    """The tree that each node belongs to, and its number there."""

    tree: HostArray
    number: HostArray
    tree_size: HostArray

    def refuse(self, wrong: HostArray, fault: str, values: HostArray | None = None) -> None:
        if wrong.any():
            node = int(wrong.argmax())
            found = None if values is None else values[node]
            fault = fault.format(found, last=self.tree_size[node] - 1)
            raise InputError(f"tree {self.tree[node]}, node {self.number[node]}: {fault}")


def check_offsets(tree_offsets: HostArray, n_nodes: int) -> None:
    if n_nodes > MAX_NODES:
        raise InputError(f"the forest has {n_nodes:,} nodes, but the limit is {MAX_NODES:,}")
    if len(tree_offsets) < 2:
        raise InputError("the model has no trees")
    arrays.check_range(tree_offsets, "tree_offsets", n_nodes + 1)
    if tree_offsets[0] != 0 or tree_offsets[-1] != n_nodes:
        raise InputError(f"tree_offsets must run from 0 to the node count, {n_nodes:,}")
    if (empty := np.diff(tree_offsets) <= 0).any():
        raise InputError(f"tree {empty.argmax()} has no nodes")


def node_numbers(tree_offsets: HostArray) -> HostArray:
    """Each node's number within its own tree."""
    roots = np.repeat(tree_offsets[:-1], np.diff(tree_offsets))
    return np.asarray(np.arange(len(roots)) - roots)


def check_trees(
    nodes: Nodes, tree_offsets: HostArray, n_features: int
) -> tuple[HostArray, HostArray, HostArray]:
    """Refuse anything but sound trees. Returns each node's tree, parent and depth."""
    sizes = np.diff(tree_offsets)
    tree = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    places = _Places(tree, node_numbers(tree_offsets), sizes[tree])
    places.refuse(nodes.kind > max(Kind), "there is no node kind {}", nodes.kind)
    _check_splits(nodes, places, n_features)
    _check_sets(nodes, places)
    _check_leaves(nodes, places)
    parent = _parents(nodes, places)
    depth = _depths(parent, places)
    depth[nodes.kind == Kind.ABSENT] = -1
    return tree, parent, depth


def _check_splits(nodes: Nodes, places: _Places, n_features: int) -> None:
    split = nodes.is_split
    for child in (nodes.left, nodes.right):
        wrong = split & ((child < 1) | (child >= places.tree_size))
        places.refuse(wrong, "its child is {}, but a child must lie in 1..{last}", child)
    wrong = split & ((nodes.feature < 0) | (nodes.feature >= n_features))
    places.refuse(wrong, f"its feature is {{}}, but the model has {n_features:,}", nodes.feature)
    places.refuse(np.isnan(nodes.threshold), "its threshold is NaN")


def _check_sets(nodes: Nodes, places: _Places) -> None:
    size = nodes.set_size
    places.refuse(nodes.rounding > max(Rounding), "there is no rounding {}", nodes.rounding)
    wrong = (size < 0) | ((size > 0) & (nodes.kind != Kind.SET))
    places.refuse(wrong, "it cannot have {} categories", size)
    arrays.check_length(nodes.members, "members", int(nodes.set_offsets[-1]), "listed category")
    owner = np.repeat(np.arange(len(nodes)), size)
    disordered = np.isnan(nodes.members)
    disordered[1:] |= (owner[1:] == owner[:-1]) & (nodes.members[1:] <= nodes.members[:-1])
    wrong = np.bincount(owner[disordered], minlength=len(nodes)) > 0
    places.refuse(wrong, "its categories must be distinct numbers in rising order")


def _check_leaves(nodes: Nodes, places: _Places) -> None:
    leaf, leaf_id = nodes.is_leaf, nodes.leaf_id
    wrong = leaf & ((leaf_id < 0) | (leaf_id >= places.tree_size))
    places.refuse(wrong, "its leaf id is {}, but it must lie in 0..{last}", leaf_id)
    slot = np.arange(len(nodes)) - places.number + leaf_id
    uses = np.bincount(slot[leaf], minlength=len(nodes))
    places.refuse(leaf & (uses[slot] > 1), "another leaf has its id, {}", leaf_id)


def _parents(nodes: Nodes, places: _Places) -> HostArray:
    splits = np.flatnonzero(nodes.is_split)
    roots = splits - places.number[splits]
    children = np.concatenate([roots + nodes.left[splits], roots + nodes.right[splits]])
    n_parents = np.bincount(children, minlength=len(nodes))
    absent, root = nodes.kind == Kind.ABSENT, places.number == 0
    places.refuse(n_parents > 1, "{} branches lead to it, but a tree allows one", n_parents)
    places.refuse(absent & (root | (n_parents > 0)), "it is marked as pruned, but is still in use")
    places.refuse(~absent & ~root & (n_parents == 0), "no branch leads to it")
    parent = np.full(len(nodes), -1, dtype=np.int32)
    parent[children] = np.tile(splits, 2)
    return parent


def _depths(parent: HostArray, places: _Places) -> HostArray:
    """Pointer doubling: after k rounds, every node has looked 2^k levels up."""
    depth = (parent >= 0).astype(np.int32)
    ancestor = np.where(parent >= 0, parent, np.arange(len(parent)))
    for _ in range(MAX_DEPTH.bit_length()):
        above = depth[ancestor]
        if not above.any():
            break
        depth += above
        ancestor = ancestor[ancestor]
    places.refuse(depth > MAX_DEPTH, f"it hangs on a cycle, or is over {MAX_DEPTH:,} levels deep")
    return depth
