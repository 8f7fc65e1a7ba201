"""A compact gradient-boosting trainer: histograms in, a `Forest` out."""

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.boosting import losses
from warpwood.boosting.growth import Node, grow_tree
from warpwood.boosting.losses import derivatives, loss_decrease
from warpwood.boosting.splits import best_split
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import Inputs
from warpwood.forests.nodes import Kind, Nodes, offsets_of
from warpwood.forests.outputs import Outputs
from warpwood.histograms.binning import Bins, column_names, fit_bins, read_matrix
from warpwood.histograms.builder import HistogramBuilder

__all__ = ["best_split", "boost", "derivatives", "loss_decrease"]

# Work is counted in cells of the bin matrix read.
PASSES_PER_TREE = 3
WORK_PER_LEAF = 200_000
# Whether the GPU pays depends on the size of one tree's work, however many trees there are.
GPU_FROM_CELLS = 8_000_000
_LARGE_TABLES = device.Operation(losses.__name__, small=150_000, gpu_from=0)
_SMALL_TABLES = device.Operation(losses.__name__, small=150_000, gpu_from=1 << 62)


def boost(
    X: object,
    y: object,
    *,
    loss: str = "squared",
    n_trees: int = 100,
    learning_rate: float = 0.1,
    max_leaves: int = 31,
    min_leaf_rows: int = 20,
    max_bins: int = 255,
    seed: int = 0,
    engine: str | None = None,
) -> Forest:
    """Fit `n_trees` trees to `y` by Newton boosting, growing each leaf-wise from histograms.

    `loss` is "squared", or "logistic" for `y` from 0 to 1. NaN in `X` is a missing value. `seed`
    draws the sample that the bins are fitted on. Every engine grows the very same forest.
    """
    n_trees = scalars.integer(n_trees, "n_trees", low=1)
    max_leaves = scalars.integer(max_leaves, "max_leaves", low=2)
    min_leaf_rows = scalars.integer(min_leaf_rows, "min_leaf_rows", low=1, high=arrays.INT32_MAX)
    learning_rate = scalars.real(learning_rate, "learning_rate", low=0, high=1)
    matrix = read_matrix(X)
    targets = arrays.to_host(losses.read_targets(y, loss))
    arrays.check_length(targets, "y", len(matrix), "row of X")
    bins = fit_bins(matrix, max_bins=max_bins, seed=seed)
    base = losses.best_constant(targets, loss)
    operation = _LARGE_TABLES if matrix.size >= GPU_FROM_CELLS else _SMALL_TABLES

    def train(chosen: device.Engine) -> list[list[Node]]:
        per_row = operation.module(chosen)
        wanted = arrays.placed(targets, device=chosen == "cuda")
        margins = arrays.namespace(wanted).full(len(wanted), base)
        builder = HistogramBuilder(
            bins.transform(matrix, engine=chosen),
            *per_row.derivatives(loss, wanted, margins),
            n_bins=bins.n_bins,
            engine=chosen,
        )
        trees = []
        while True:
            tree, leaves = grow_tree(builder, bins.missing_bin, max_leaves, min_leaf_rows)
            trees.append(tree)
            if len(trees) == n_trees:
                return trees
            updates = [(rows._rows, learning_rate * node.step) for node, rows in leaves]
            per_row.add_to_margins(margins, updates)
            builder.set_gradients(*per_row.derivatives(loss, wanted, margins))

    n_leaves = min(max_leaves, len(matrix) // min_leaf_rows)
    work = n_trees * (matrix.size * PASSES_PER_TREE + n_leaves * WORK_PER_LEAF)
    trees = operation.run(engine, work, train, on_device=arrays.on_device(matrix))
    return Forest(
        nodes=_flattened([node for tree in trees for node in tree], bins, learning_rate),
        tree_offsets=offsets_of([len(tree) for tree in trees]),
        inputs=Inputs(n_features=bins.n_features, feature_names=column_names(X)),
        outputs=Outputs(base=(base,), link="sigmoid" if loss == "logistic" else "identity"),
    )


def _flattened(nodes: list[Node], bins: Bins, learning_rate: float) -> Nodes:
    splits = [node.split for node in nodes]
    # A split after a feature's last bin separates the missing values from the others.
    edges = [np.append(thresholds, np.inf) for thresholds in bins.thresholds]
    left = np.array([node.left for node in nodes])
    return Nodes(
        kind=np.where(left < 0, Kind.LEAF, Kind.THRESHOLD),
        left=left,
        right=left + 1,
        feature=np.array([split.feature if split else -1 for split in splits]),
        threshold=np.array([edges[split.feature][split.bin] if split else 0 for split in splits]),
        missing_left=np.array([split is not None and split.missing_left for split in splits]),
        value=learning_rate * np.array([node.step for node in nodes]),
        cover=np.array([node.n_rows for node in nodes]),
    )
