"""The node arrays of a Treelite checkpoint's trees, which keep Treelite's own numbers."""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.loaders import columns
from warpwood.forests.loaders.columns import Columns
from warpwood.forests.loaders.cursor import Cursor
from warpwood.forests.nodes import Kind, Nodes, Rounding, offsets_of

_LEAF, _NUMERICAL, _CATEGORICAL = range(3)
_EQUAL, _LESS, _LESS_EQUAL, _GREATER, _GREATER_EQUAL = range(1, 6)
_POOLS = ("leaf_vector", "category_list")  # each node has a range of these, not one entry
_MAX_VALUES_PER_STORED = 1000


def read_one(file: Cursor, threshold_dtype: str, leaf_dtype: str) -> Columns:
    (n_nodes,) = file.unpack("<ix")
    layout = {
        "node_type": "i1",
        "cleft": "<i4",
        "cright": "<i4",
        "split_index": "<i4",
        "default_left": "u1",
        "leaf_value": leaf_dtype,
        "threshold": threshold_dtype,
        "cmp": "i1",
        "category_list_right_child": "u1",
        "leaf_vector": leaf_dtype,
        "leaf_vector_begin": "<i8",
        "leaf_vector_end": "<i8",
        "category_list": "<u4",
        "category_list_begin": "<i8",
        "category_list_end": "<i8",
    }
    tree = {name: file.counted_array(dtype) for name, dtype in layout.items()}
    for name, array in tree.items():
        if name not in _POOLS and len(array) != n_nodes:
            raise InputError(f"a tree of {n_nodes:,} nodes has {len(array):,} entries in {name}")
    data_count, sum_hess, _ = (_statistic(file, dtype, n_nodes) for dtype in ("<u8", "<f8", "<f8"))
    # Treelite imports sum_hess from just those libraries that weigh their SHAP values by it.
    tree["cover"] = data_count if np.isnan(sum_hess).all() else sum_hess
    skip_extensions(file)  # the tree's
    skip_extensions(file)  # its nodes'
    return tree


def _statistic(file: Cursor, dtype: str, n_nodes: int) -> HostArray:
    """An optional number for each node, with NaN where there is none."""
    values, present = file.counted_array(dtype), file.counted_array("u1")
    if len(values) == len(present) == n_nodes:
        return np.where(present, values, np.nan)
    return np.full(n_nodes, np.nan)


def skip_extensions(file: Cursor) -> None:
    """Optional fields, which later versions of Treelite may add."""
    for _ in range(*file.unpack("<I")):
        file.counted_text()
        item_size, count = file.unpack("<QQ")
        file.skip(item_size * count)


def join(trees: list[Columns], reach: HostArray) -> tuple[Nodes, HostArray]:
    """All trees' nodes and the trees' offsets. A leaf's value j goes to column `reach[j]`."""
    sizes = [len(tree["cmp"]) for tree in trees]
    offsets, tree_of = offsets_of(sizes), columns.owners(sizes)
    stored = {name: np.concatenate([tree[name] for tree in trees]) for name in trees[0]}
    node_type = stored["node_type"]
    operator = np.where(node_type == _NUMERICAL, stored["cmp"], _LESS_EQUAL)
    unknown = (node_type < _LEAF) | (node_type > _CATEGORICAL)
    unknown |= (operator < _EQUAL) | (operator > _GREATER_EQUAL)
    columns.refuse_trees(unknown, tree_of, "a node's type or comparison is unknown")

    def pooled(name: str, wanted: HostArray) -> tuple[HostArray, HostArray]:
        """How many entries of a pool each node has, and those entries."""
        lengths = np.array([len(tree[name]) for tree in trees])
        begin, end = (np.where(wanted, stored[f"{name}_{side}"], 0) for side in ("begin", "end"))
        wrong = (begin < 0) | (begin > end) | (end > lengths[tree_of])
        columns.refuse_trees(wrong, tree_of, f"a node's range lies outside {name}")
        if (end - begin).sum() > lengths.sum():
            raise InputError(f"its nodes overlap in {name}")
        places = columns.runs(offsets_of(lengths)[tree_of] + begin, end - begin)
        return end - begin, stored[name][places]

    equal = operator == _EQUAL
    kind = columns.kinds(node_type == _LEAF, (node_type == _CATEGORICAL) | equal)
    kind[_pruned(stored, offsets, tree_of)] = Kind.ABSENT
    swapped = operator >= _GREATER
    with np.errstate(invalid="ignore"):
        n_members, members = pooled("category_list", node_type == _CATEGORICAL)
        owner = np.concatenate([columns.owners(n_members), np.flatnonzero(equal)])
        members = np.concatenate([members, stored["threshold"][equal]], dtype=np.float64)
        leaf = kind == Kind.LEAF
        value = _leaf_values(stored["leaf_value"], *pooled("leaf_vector", leaf), leaf, reach)
    # Treelite's predictor casts the rows to the type of the thresholds.
    float32 = stored["threshold"].itemsize == 4
    exact = Rounding.FLOAT32 if float32 else Rounding.EXACT
    floor = Rounding.FLOOR_FLOAT32 if float32 else Rounding.FLOOR
    shape = {
        "kind": kind,
        "left": np.where(swapped, stored["cright"], stored["cleft"]),
        "right": np.where(swapped, stored["cleft"], stored["cright"]),
        "feature": stored["split_index"],
        "missing_left": (stored["default_left"] != 0) != swapped,
        "rounding": np.where(equal, exact, floor),
        "members_left": equal | (stored["category_list_right_child"] == 0),
        "cover": stored["cover"],
        "value": value,
    }
    strict = (operator == _LESS) | (operator == _GREATER_EQUAL)
    tests = columns.with_comparisons(shape, stored["threshold"], strict, float32=float32)
    return Nodes(**tests, **columns.sets(len(kind), owner, members)), offsets


def _pruned(stored: Columns, offsets: HostArray, tree_of: HostArray) -> HostArray:
    """Treelite keeps the nodes that XGBoost pruned, as leaves that nothing points to."""
    leaf = stored["node_type"] == _LEAF
    children = [(offsets[tree_of] + stored[side])[~leaf] for side in ("cleft", "cright")]
    in_use = np.isin(np.arange(len(leaf)), np.concatenate([offsets, *children]))
    return np.asarray(leaf & ~in_use)


def _leaf_values(
    scalars: HostArray, widths: HostArray, vectors: HostArray, leaf: HostArray, reach: HostArray
) -> HostArray:
    has_vector = widths > 0
    if (widths[leaf].clip(1) != len(reach)).any():
        raise InputError(f"every leaf must hold {len(reach)} values, as leaf_vector_shape says")
    if len(leaf) * (reach[-1] + 1) > _MAX_VALUES_PER_STORED * (len(leaf) + len(vectors)):
        raise InputError("leaf vectors across targets with this many classes are not supported")
    values = np.zeros((len(leaf), reach[-1] + 1))
    values[:, 0] = scalars
    values[np.flatnonzero(has_vector)[:, None], reach] = vectors.reshape(-1, len(reach))
    return values
