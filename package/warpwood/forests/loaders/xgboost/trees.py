"""The node arrays of XGBoost's trees, which keep XGBoost's own numbers."""

from contextlib import suppress

import numpy as np

from warpwood.arrays import INT32_MAX, HostArray
from warpwood.errors import InputError
from warpwood.forests.loaders import columns
from warpwood.forests.loaders.document import Section, as_float32
from warpwood.forests.nodes import Kind, Nodes, Rounding, offsets_of

_PRUNED = INT32_MAX  # in split_indices
_CATEGORY_LIMIT = 2**24


def read(trees: list[Section], weights: HostArray, n_outputs: int) -> tuple[Nodes, HostArray]:
    """All trees' nodes, with leaves scaled by each tree's weight, and the trees' offsets."""
    if not trees:
        raise InputError("the model has no trees")
    sizes = [tree.section("tree_param").count("num_nodes") for tree in trees]

    def joined(name: str, parts: list[HostArray]) -> HostArray:
        columns.check_lengths(name, list(map(len, parts)), sizes)
        return np.concatenate(parts)

    left, right, feature, default_left = (
        joined(name, [tree.integers(name) for tree in trees])
        for name in ("left_children", "right_children", "split_indices", "default_left")
    )
    condition = joined("split_conditions", [tree.floats("split_conditions") for tree in trees])
    condition = as_float32(condition)
    split_type = joined("split_type", list(map(_split_types, trees, sizes)))
    tree_of, offsets = columns.owners(sizes), offsets_of(sizes)

    kind = columns.kinds(left == -1, split_type == 1)
    kind[feature == _PRUNED] = Kind.ABSENT
    unknown = (kind == Kind.THRESHOLD) & (split_type != 0)
    columns.refuse_trees(unknown, tree_of, "split_type must be 0 or 1")
    with np.errstate(invalid="ignore"):
        value = _leaf_values(trees, offsets, kind, right, condition, n_outputs)
        value = value * weights[tree_of, None].astype(np.float64)
    shape = {
        "kind": kind,
        "left": left,
        "right": right,
        "feature": feature,
        "missing_left": default_left,
        "rounding": np.full(len(kind), Rounding.FLOOR_FLOAT32, np.uint8),
        "cover": np.concatenate(list(map(_covers, trees, sizes))),
        "value": value,
    }
    tests = columns.with_comparisons(shape, condition, strict=True, float32=True)
    return Nodes(**tests, **_sets(trees, offsets, kind)), offsets


def _split_types(tree: Section, size: int) -> HostArray:
    """Each node's split type. Files from before XGBoost 1.3 do not store it."""
    return tree.integers("split_type") if "split_type" in tree else np.zeros(size, np.int64)


def _covers(tree: Section, size: int) -> HostArray:
    """Each node's cover. No prediction needs covers, so a tree that lacks them still loads."""
    with suppress(InputError):
        if len(covers := tree.floats("sum_hessian")) == size:
            return as_float32(covers)
    return np.full(size, np.nan, np.float32)


def _leaf_values(
    trees: list[Section],
    offsets: HostArray,
    kind: HostArray,
    right: HostArray,
    condition: HostArray,
    n_outputs: int,
) -> HostArray:
    widths = {max(1, t.section("tree_param").count("size_leaf_vector", default=1)) for t in trees}
    if widths == {1}:
        return condition[:, None]
    if widths != {n_outputs}:
        raise InputError(
            f"leaves of {sorted(widths)} values are not supported in a model of {n_outputs} outputs"
        )
    values = []
    for t, tree in enumerate(trees):
        span = slice(offsets[t], offsets[t + 1])
        leaves = np.flatnonzero(kind[span] == Kind.LEAF)
        # XGBoost 3.2 lists the leaves' vectors apart; before it, every node had one.
        name = "leaf_weights" if "leaf_weights" in tree else "base_weights"
        rows = right[span][leaves] if name == "leaf_weights" else leaves
        stored = as_float32(tree.floats(name))
        n_rows, spare = divmod(len(stored), n_outputs)
        if spare or 2 * n_rows < span.stop - span.start or ((rows < 0) | (rows >= n_rows)).any():
            raise InputError(f"tree {t}: {name} does not hold {n_outputs} values for every leaf")
        values.append(np.zeros((span.stop - span.start, n_outputs), np.float32))
        values[-1][leaves] = stored.reshape(n_rows, n_outputs)[rows]
    return np.concatenate(values)


def _sets(trees: list[Section], offsets: HostArray, kind: HostArray) -> columns.Columns:
    owners, members = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for t, tree in enumerate(trees):
        splits = np.flatnonzero(kind[offsets[t] : offsets[t + 1]] == Kind.SET)
        if len(splits) == 0:
            continue
        listed, nodes, starts, sizes = (
            tree.integers(f"categories{suffix}") for suffix in ("", "_nodes", "_segments", "_sizes")
        )
        if not (
            len(nodes) == len(sizes) == len(np.unique(nodes))
            and np.isin(splits, nodes).all()
            and ((sizes >= 0) & (sizes <= len(listed))).all()
            and np.array_equal(offsets_of(sizes), [*starts, len(listed)])
        ):
            raise InputError(f"tree {t}: its lists of categories do not match its splits")
        if ((listed < 0) | (listed >= _CATEGORY_LIMIT)).any():
            raise InputError(f"tree {t}: categories must lie in 0..{_CATEGORY_LIMIT - 1}")
        owner = np.repeat(nodes, sizes)
        in_use = np.isin(owner, splits)  # a pruned split leaves its list behind
        owners.append(offsets[t] + owner[in_use])
        members.append(listed[in_use])
    return columns.sets(len(kind), np.concatenate(owners), np.concatenate(members))
