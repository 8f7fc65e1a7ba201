"""Newton boosting: each tree is grown on the derivatives of the loss so far."""

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import Array, HostArray
from warpwood.boosting import growth, losses
from warpwood.boosting.growth import Limits, missing_goes_left, steps_of
from warpwood.boosting.trees import BinnedTree, add_up_covers, assemble
from warpwood.forests.forest import Forest
from warpwood.forests.outputs import Outputs
from warpwood.histograms import fixed_point
from warpwood.histograms.binning import fit_bins, read_matrix
from warpwood.histograms.fixed_point import Scale
from warpwood.histograms.layout import BinLayout, BinMatrix
from warpwood.histograms.scatter_add import sum_by_slot
from warpwood.runtime.costs import Call, Cost

# In rows of average weight. It keeps a Newton step finite where the loss is nearly flat.
MIN_LEAF_HESSIAN = 1e-3

# Work is counted in cells of the bin matrix read.
PASSES_PER_TREE = 3
WORK_PER_LEAF = 200_000
OPERATION = device.Operation[growth.Engines](
    growth.__name__, small=150_000, checks=["boost", "binning", "histograms", "build_many"]
)
# Whether the GPU pays depends on the size of one tree's work, however many trees there are.
GPU_FROM_CELLS = 2_000_000


def boost(
    X: object,
    y: object,
    *,
    sample_weight: object = None,
    loss: str = "squared",
    n_trees: int = 100,
    learning_rate: float = 0.1,
    max_leaves: int = 31,
    min_leaf_rows: int = 20,
    l2: float = 0.0,
    max_bins: int = 255,
    seed: int = 0,
    engine: str | None = None,
) -> Forest:
    """Fit trees to `y` by Newton boosting, growing each leaf-wise from histograms.

    Parameters
    ----------
    X : array or data frame, shape (n_rows, n_features)
        Numbers, where NaN is a missing value. Rows that are on the GPU stay there.
    y : array of float, shape (n_rows,)
        The targets.
    sample_weight : array of float, shape (n_rows,), optional
        Multiplies each row's loss. The bins and `min_leaf_rows` count rows, whatever their weight.
    loss : {"squared", "logistic"}
        Logistic loss is for `y` from 0 to 1.
    n_trees : int
        The number of trees.
    learning_rate : float
        The share of each tree's Newton step that is taken, from 0 to 1.
    max_leaves, min_leaf_rows : int
        The most leaves in a tree, and the fewest rows in a leaf.
    l2 : float
        The L2 penalty on leaf values, which is added to each sum of hessians.
    max_bins, seed : int
        As for `fit_bins`.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        Every engine grows the very same forest.

    Returns
    -------
    Forest
        Each node's cover is the number of training rows that reached it, or their weight.

    Examples
    --------
    >>> X = np.arange(100.0)[:, None]
    >>> forest = ww.boost(X, X[:, 0] >= 50, n_trees=1, learning_rate=1)
    >>> ww.predict(forest, [[10.0], [90.0]])
    array([0., 1.])
    """
    n_trees = scalars.integer(n_trees, "n_trees", low=1)
    max_leaves = scalars.integer(max_leaves, "max_leaves", low=2)
    min_leaf_rows = scalars.integer(min_leaf_rows, "min_leaf_rows", low=1, high=arrays.INT32_MAX)
    learning_rate = scalars.real(learning_rate, "learning_rate", low=0, high=1)
    l2 = scalars.real(l2, "l2", low=0)
    matrix, names = read_matrix(X)
    n_rows = scalars.integer(len(matrix), "the number of rows of X", high=arrays.INT32_MAX)
    targets = arrays.to_host(losses.read_targets(y, loss))
    arrays.check_length(targets, "y", n_rows, "row of X")
    weights = None if sample_weight is None else losses.read_weights(sample_weight, n_rows)
    bins = fit_bins(matrix, max_bins=max_bins, seed=seed)
    layout = BinLayout.read(bins.n_bins, bins.n_features)
    base = losses.best_constant(targets, weights, loss)
    min_hessian = MIN_LEAF_HESSIAN * (1 if weights is None else float(weights.mean()))
    n_lanes = 2 if loss == "squared" and weights is None else 4
    max_splits = max(min(max_leaves, n_rows // min_leaf_rows) - 1, 1)

    @np.errstate(under="ignore")
    def train(chosen: device.Engine) -> list[BinnedTree]:
        on_gpu, per_row = chosen == "cuda", losses.OPERATION.module(chosen)
        binned = BinMatrix(bins.transform(matrix, engine=chosen), layout, device=on_gpu)
        grower = OPERATION.module(chosen).Grower(binned, layout, n_lanes, max_splits)
        own_targets = arrays.placed(targets, device=on_gpu)
        own_weights = None if weights is None else arrays.placed(weights, device=on_gpu)
        margins, trees = arrays.namespace(own_targets).full(n_rows, base), []
        for _ in range(n_trees):
            columns = _weighted(*per_row.derivatives(loss, own_targets, margins), own_weights)
            quantised = fixed_point.quantise(columns, None, chosen)
            limits = Limits.in_steps(
                quantised.scale, bins.missing_bin, min_leaf_rows, min_hessian, l2
            )
            splits, leaves = grower.grow(quantised, limits)
            tree = _tree_of(splits, quantised.scale, l2, learning_rate, n_rows)
            per_row.add_to_margins(margins, leaves, tree.value)
            if own_weights is not None:
                leaf_weights = sum_by_slot(leaves, own_weights, len(tree.cover), chosen)
                tree.cover[:] = arrays.to_host(leaf_weights)
                add_up_covers(tree.node, tree.cover)
            trees.append(tree)
        return trees

    work = n_trees * (matrix.size * PASSES_PER_TREE + max_splits * WORK_PER_LEAF)
    cost = Cost(0.5, 0.01, launches=n_trees * (10 + max_splits), waits=3 * n_trees, modules=25)
    call = Call(matrix.nbytes, stays_on_host=matrix.size < GPU_FROM_CELLS, cost=cost)
    trees = OPERATION.run(engine, work, train, on_device=arrays.on_device(matrix), call=call)
    link = "sigmoid" if loss == "logistic" else "identity"
    return assemble(trees, bins, names, Outputs(base=(base,), link=link))


def _weighted(gradients: Array, hessians: Array | None, weights: Array | None) -> list[Array]:
    """The gradients, and the hessians unless all are 1."""
    if weights is None:
        return [gradients] if hessians is None else [gradients, hessians]
    gradients *= weights
    return [gradients, weights if hessians is None else hessians * weights]


def _tree_of(splits: HostArray, scale: Scale, l2: float, rate: float, n_rows: int) -> BinnedTree:
    """Each node's value is its Newton step times `rate`, and its cover is its number of rows."""
    values, covers = np.zeros((2, 2 * len(splits) + 1))  # a root takes no step
    sums = np.stack([splits["left"], splits["total"] - splits["left"]], axis=1).reshape(-1, 3)
    gradient_step, hessian_step = steps_of(scale)
    values[1:] = rate * (-(sums[:, 0] * gradient_step) / (sums[:, 1] * hessian_step + l2))
    covers[0], covers[1:] = n_rows, sums[:, 2]
    sizes = splits["n_missing"], splits["left"][:, 2], splits["total"][:, 2]
    tests = splits["feature"], splits["bin"], missing_goes_left(splits["missing_left"], *sizes)
    return BinnedTree(splits["node"], *tests, values, covers)
