"""A compact gradient-boosting trainer, and its steps for learners of your own."""

from warpwood.boosting.losses import derivatives, loss_decrease
from warpwood.boosting.splits import best_split, best_splits
from warpwood.boosting.training import boost
from warpwood.boosting.trees import TreeNode, forest_from_trees

__all__ = [
    "TreeNode",
    "best_split",
    "best_splits",
    "boost",
    "derivatives",
    "forest_from_trees",
    "loss_decrease",
]
