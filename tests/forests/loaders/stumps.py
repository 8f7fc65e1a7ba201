"""Model files of one split, written by hand so that a test can set any field."""

import json


def lightgbm_text(header="", **fields):
    """x <= 0.4 goes to leaf 0, worth 1; the rest to leaf 1, worth 2. A None field is left out."""
    tree = {
        "num_leaves": 2,
        "num_cat": 0,
        "split_feature": 0,
        "threshold": 0.4,
        "decision_type": 8,  # NaN goes right
        "left_child": -1,
        "right_child": -2,
        "leaf_value": "1 2",
    }
    lines = [f"{key}={value}" for key, value in (tree | fields).items() if value is not None]
    start = (
        "tree\nversion=v4\nnum_class=1\nnum_tree_per_iteration=1\nlabel_index=0\n"
        "max_feature_idx=0\nobjective=regression\nfeature_names=Column_0\nfeature_infos=[0:1]"
    )
    return "\n".join([start, header, "Tree=0", *lines, "", "end of trees", ""]).encode()


def xgboost_json(objective="reg:squarederror", parameters=(), **fields):
    """x < 0.4 goes to node 1, worth 1; the rest, and NaN, to node 2, worth 2."""
    tree = {
        "tree_param": {"num_nodes": "3"},
        "left_children": [1, -1, -1],
        "right_children": [2, -1, -1],
        "split_indices": [0, 0, 0],
        "split_conditions": [0.4, 1.0, 2.0],
        "default_left": [0, 0, 0],
    }
    model = {"gbtree_model_param": {"num_trees": "1"}, "tree_info": [0], "trees": [tree | fields]}
    usual = {"base_score": "[0E0]", "num_class": "0", "num_feature": "1"}
    learner = {
        "gradient_booster": {"name": "gbtree", "model": model},
        "learner_model_param": usual | dict(parameters),
        "objective": {"name": objective},
    }
    return json.dumps({"learner": learner, "version": [3, 2, 0]}).encode()
