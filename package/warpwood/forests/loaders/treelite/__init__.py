"""Treelite's models, from its version 4 checkpoints, routed as its own GTIL predictor does.

They are read here, not by Treelite, whose reader trusts the lengths that a file states.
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
from warpwood.forests.loaders.cursor import Cursor
from warpwood.forests.loaders.releases import reading_file_of
from warpwood.forests.loaders.treelite import trees as tree_arrays
from warpwood.forests.outputs import MAX_OUTPUTS, UNKNOWN_LINK, Outputs

_MAJOR_VERSION = 4
_FLOATS = {2: "<f4", 3: "<f8"}
_ALL = -1  # a tree's target or class, where its leaves hold a value for each
_LINKS = {
    "exponential": "exp",
    "exponential_standard_ratio": "exp",
    "hinge": "step",
    "identity": "identity",
    "identity_multiclass": "identity",
    "logarithm_one_plus_exp": "softplus",
    "multiclass_ova": "sigmoid",
    "sigmoid": "sigmoid",
    "signed_square": "signed_square",
    "softmax": "softmax",
}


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
    tree_arrays.skip_extensions(file)
    floats = _FLOATS[threshold_type], _FLOATS[leaf_type]
    trees = [tree_arrays.read_one(file, *floats) for _ in range(n_trees)]
    file.check_finished()

    n_classes = _class_count(classes, n_targets)
    arrays.check_length(base, "base_scores", n_targets * n_classes, "target and class")
    first, reach = _leaf_outputs(tree_target, tree_class, leaf_shape, n_targets, n_classes)
    arrays.check_length(first, "target_id", n_trees, "tree")
    nodes, tree_offsets = tree_arrays.join(trees, reach)
    divisor = np.ones(1)
    if averaged:
        divisor = np.bincount((first[:, None] + reach).ravel(), minlength=len(base)).clip(1)
    link = _LINKS.get(postprocessor, UNKNOWN_LINK + postprocessor)
    scale = alpha if link == "sigmoid" else 1.0
    if postprocessor == "exponential_standard_ratio":
        scale = -math.log(2) / ratio if ratio else math.inf
    return Forest(
        nodes=nodes,
        tree_offsets=tree_offsets,
        tree_output=first,
        inputs=Inputs(n_features=n_features, frame_codes=True, absent_is_missing=True),
        outputs=Outputs(
            base=tuple(base),
            divisor=tuple(divisor),
            link=link,
            link_scale=scale,
            n_targets=n_targets,
        ),
        library="treelite",
    )


def _class_count(classes: HostArray, n_targets: int) -> int:
    arrays.check_length(classes, "num_class", n_targets, "target")
    if len(np.unique(classes)) != 1:
        raise InputError("Treelite models whose targets differ in their classes are not supported")
    return scalars.integer(int(classes[0]), "num_class", low=1, high=MAX_OUTPUTS)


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
