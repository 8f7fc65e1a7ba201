"""The binary format that XGBoost wrote until version 3.0, restated as its JSON document."""

import re
from typing import Any

import numpy as np

from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import xgboost
from warpwood.forests.loaders.cursor import Cursor

_MAGIC = b"binf"  # not in the oldest files
# base_score, num_feature, num_class, major version, num_target
_LEARNER = "<fIi8xI4xI104x"
_BOOSTER = "<i156x"  # num_trees
_TREE = "<ii12xi124x"  # num_roots, num_nodes, size_leaf_vector
_NODE = np.dtype(
    [("parent", "<i4"), ("left", "<i4"), ("right", "<i4"), ("split", "<u4"), ("number", "<f4")]
)
_STATISTICS = np.dtype([("gain", "<f4"), ("cover", "<f4"), ("weight", "<f4"), ("unused", "<i4")])
_DEFAULT_LEFT = 1 << 31
_OBJECTIVE_AFTER_HEADER = re.compile(rb"(?s).{136}.\0{7}[a-z]+:[a-z]")


def recognises(head: bytes) -> bool:
    return head.startswith(_MAGIC) or bool(_OBJECTIVE_AFTER_HEADER.match(head))


def from_binary(content: bytes) -> Forest:
    file = Cursor(content)
    file.skip(len(_MAGIC) if content.startswith(_MAGIC) else 0)
    base_score, n_features, n_classes, major, n_targets = file.unpack(_LEARNER)
    objective, name = file.counted_text(), file.counted_text()
    booster: dict[str, Any] = {"name": name}
    if name in ("gbtree", "dart"):
        (n_trees,) = file.unpack(_BOOSTER)
        booster["model"] = {
            "gbtree_model_param": {"num_trees": n_trees},
            "trees": [_tree(file, major) for _ in range(n_trees)],
            "tree_info": file.array("<i4", n_trees),
        }
    if name == "dart":
        booster["weight_drop"] = file.counted_array("<f4")
    learner = {
        "gradient_booster": booster,
        "objective": {"name": objective},
        "learner_model_param": {
            "base_score": repr(base_score),
            "num_feature": n_features,
            "num_class": n_classes,
            "num_target": n_targets,
        },
    }
    return xgboost.from_document({"learner": learner, "version": [major]})


def _tree(file: Cursor, major: int) -> dict[str, Any]:
    n_roots, n_nodes, leaf_width = file.unpack(_TREE)
    if n_roots != 1 or leaf_width > (major >= 2):
        raise InputError(
            "legacy XGBoost trees with several roots or leaf vectors are not supported"
        )
    nodes, statistics = file.array(_NODE, n_nodes), file.array(_STATISTICS, n_nodes)
    return {
        "tree_param": {"num_nodes": n_nodes},
        "left_children": nodes["left"],
        "right_children": nodes["right"],
        "split_indices": nodes["split"] % _DEFAULT_LEFT,
        "default_left": nodes["split"] >= _DEFAULT_LEFT,
        "split_conditions": nodes["number"],
        "sum_hessian": statistics["cover"],
    }
