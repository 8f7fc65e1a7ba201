"""Treelite's models, from its version 4 checkpoints, routed as its own GTIL predictor does.

They are read here, not by Treelite, whose reader trusts the lengths that a file states. Nodes keep
Treelite's own numbers.
"""

import math
import re
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Inputs
from warpwood.forests.loaders import columns
from warpwood.forests.loaders.columns import Columns
from warpwood.forests.loaders.parsing import Cursor, reading_file_of
from warpwood.forests.nodes import Kind, Nodes, Rounding, offsets_of
from warpwood.forests.outputs import MAX_OUTPUTS, UNKNOWN_LINK, Outputs

_MAJOR_VERSION = 4
_FLOATS = {2: "<f4", 3: "<f8"}
_ALL = -1  # a tree's target or class, where its leaves hold a value for each
_LINKS = {
    **dict.fromkeys(("identity", "identity_multiclass"), "identity"),
    **dict.fromkeys(("exponential", "exponential_standard_ratio"), "exp"),
    **dict.fromkeys(("sigmoid", "multiclass_ova"), "sigmoid"),
    "hinge": "step",
    "logarithm_one_plus_exp": "softplus",
    "signed_square": "signed_square",
    "softmax": "softmax",
}
_LEAF, _NUMERICAL, _CATEGORICAL = range(3)
_EQUAL, _LESS, _LESS_EQUAL, _GREATER, _GREATER_EQUAL = range(1, 6)
_POOLS = ("leaf_vector", "category_list")  # each node has a range of these, not one entry
_MAX_VALUES_PER_STORED = 1000


def recognises(head: bytes) -> bool:
    """A checkpoint opens with three version numbers and two type codes."""
    return bool(re.match(rb"(?s)[\x02-\x7f]\0{3}(.\0{3}){2}[\x01-\x03]{2}", head))


def from_object(model: Any) -> Forest:
    return _read(model.serialize_bytes())


def from_checkpoint(content: bytes) -> Forest:
    with reading_file_of("Treelite", Cursor(content).unpack("<ii")):
        return _read(content)


def _read(content: bytes) -> Forest:
    file = Cursor(content)
    major, minor, threshold_type, leaf_type = file.unpack("<ii4xBB")
    if major < _MAJOR_VERSION:
        raise InputError(
            f"checkpoints of Treelite {major}.{minor} are not supported, only those of Treelite 4"
        )
    if threshold_type not in _FLOATS or leaf_type not in _FLOATS:
        raise InputError("Treelite models of integer thresholds or leaves are not supported")
    n_trees, n_features, averaged, n_targets = file.unpack("<Qix?i")
    classes, leaf_shape, tree_target, tree_class = (file.counted_array("<i4") for _ in range(4))
    postprocessor = file.counted_text()
    alpha, ratio = file.unpack("<ff")
    base = file.counted_array("<f8")
    file.counted_text()  # the user's attributes
    _skip_extensions(file)
    floats = _FLOATS[threshold_type], _FLOATS[leaf_type]
    trees = [_read_tree(file, *floats) for _ in range(n_trees)]
    file.check_finished()

    arrays.check_length(classes, "num_class", n_targets, "target")
    if len(np.unique(classes)) != 1:
        raise InputError("Treelite models whose targets differ in their classes are not supported")
    n_classes = scalars.integer(int(classes[0]), "num_class", low=1, high=MAX_OUTPUTS)
    arrays.check_length(base, "base_scores", n_targets * n_classes, "target and class")
    first, reach = _leaf_outputs(tree_target, tree_class, leaf_shape, n_targets, n_classes)
    arrays.check_length(first, "target_id", n_trees, "tree")
    nodes, tree_offsets = _nodes(trees, reach)
    divisor = np.ones(1)
    if averaged:
        divisor = np.bincount((first[:, None] + reach).ravel(), minlength=len(base)).clip(1)
    link = _LINKS.get(postprocessor, UNKNOWN_LINK + postprocessor)
    scale = alpha if link == "sigmoid" else 1.0
    if postprocessor == "exponential_standard_ratio":
        scale = -math.log(2) / ratio if ratio else math.inf
    outputs = Outputs(
        base=tuple(base), divisor=tuple(divisor), link=link, link_scale=scale, n_targets=n_targets
    )
    return Forest(
        nodes=nodes,
        tree_offsets=tree_offsets,
        tree_output=first,
        inputs=Inputs(n_features=n_features, frame_codes=True, absent_is_missing=True),
        outputs=outputs,
        library="treelite",
    )


def _leaf_outputs(
    tree_target: HostArray,
    tree_class: HostArray,
    leaf_shape: HostArray,
    n_targets: int,
    n_classes: int,
) -> tuple[HostArray, HostArray]:
    """The first output of each tree, and how far from it each of a leaf's values goes."""
    arrays.check_length(tree_class, "class_id", len(tree_target), "tree")
    arrays.check_length(leaf_shape, "leaf_vector_shape", 2, "axis")
    axes = (("target_id", tree_target, n_targets), ("class_id", tree_class, n_classes))
    for (name, chosen, size), in_leaf in zip(axes, leaf_shape, strict=True):
        arrays.check_range(np.where(chosen == _ALL, 0, chosen), name, size)
        if len(chosen) == 0 or (np.where(chosen == _ALL, size, 1) != in_leaf).any():
            raise InputError(f"its trees' {name} does not agree with leaf_vector_shape")
    first = tree_target.clip(0).astype(np.int64) * n_classes + tree_class.clip(0)
    reach = np.arange(leaf_shape[0])[:, None] * n_classes + np.arange(leaf_shape[1])
    return first, reach.ravel()


def _read_tree(file: Cursor, threshold_dtype: str, leaf_dtype: str) -> Columns:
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
    _skip_extensions(file)  # the tree's
    _skip_extensions(file)  # its nodes'
    return tree


def _statistic(file: Cursor, dtype: str, n_nodes: int) -> HostArray:
    """An optional number for each node, with NaN where there is none."""
    values, present = file.counted_array(dtype), file.counted_array("u1")
    if len(values) == len(present) == n_nodes:
        return np.where(present, values, np.nan)
    return np.full(n_nodes, np.nan)


def _skip_extensions(file: Cursor) -> None:
    """Optional fields, which later versions of Treelite may add."""
    for _ in range(*file.unpack("<I")):
        file.counted_text()
        item_size, count = file.unpack("<QQ")
        file.skip(item_size * count)


def _nodes(trees: list[Columns], reach: HostArray) -> tuple[Nodes, HostArray]:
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
    single: HostArray, widths: HostArray, vectors: HostArray, leaf: HostArray, reach: HostArray
) -> HostArray:
    has_vector = widths > 0
    if (widths[leaf].clip(1) != len(reach)).any():
        raise InputError(f"every leaf must hold {len(reach)} values, as leaf_vector_shape says")
    if len(leaf) * (reach[-1] + 1) > _MAX_VALUES_PER_STORED * (len(leaf) + len(vectors)):
        raise InputError("leaf vectors across targets with this many classes are not supported")
    values = np.zeros((len(leaf), reach[-1] + 1))
    values[:, 0] = single
    values[np.flatnonzero(has_vector)[:, None], reach] = vectors.reshape(-1, len(reach))
    return values
