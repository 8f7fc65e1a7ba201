"""How many of a period's labels could be random, judging by the model's purest node.

If a bad join gives a share f of the rows the labels of others, every node holds each class at no
less than f times its overall rate. So the lowest such ratio among the nodes bounds f from above.
In a period that is merely hard for the model, the AUC falls but some nodes stay pure.
"""

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.limits import PURITY_ERRORS, STANDARD_ERRORS
from warpwood.forests.rows import Batch
from warpwood.forests.traversal.dispatch import Stream

#: The counts that are kept, over all classes. Stored outcomes depend on this.
MAX_COUNTS = 16_384


def counted_nodes(forest: Forest) -> HostArray:
    """Those of the first trees, from the top down. Covers have no say: a model may lose them."""

    def choose() -> HostArray:
        order = np.lexsort((forest.depth, forest._node_tree, forest.depth < 0))  # absent ones last
        return order[: MAX_COUNTS // max(forest.n_outputs, 2)]

    return forest._cached(counted_nodes, choose)


def classes_at_nodes(stream: Stream, batch: Batch, forest: Forest, labels: HostArray) -> HostArray:
    """A row for each class, with how many of its rows reach each of `counted_nodes`."""
    nodes = counted_nodes(forest)
    counts = np.zeros((max(forest.n_outputs, 2), len(nodes)), dtype=np.int64)
    for label in np.unique(labels[~np.isnan(labels)]).astype(int):
        own = batch._replace(values=batch.values[np.flatnonzero(labels == label)])
        at_leaves = arrays.to_host(stream.run(lambda module, *job: module.count(*job), own))
        counts[label] = ancestry_of(forest).sum_upwards(at_leaves)[nodes]
    return counts


def random_shares(series: list[HostArray], n_training: int) -> HostArray:
    """The bound on f for each period's `classes_at_nodes`, with as few labels as the last has.

    The first `n_training` are training rows. The trees were chosen to make their nodes pure, by
    as much as the noise in all those rows allows, so that much is added to their rates.
    """
    overfit: HostArray | float = 0.0
    if n_training:
        pooled = np.sum(series[:n_training], axis=0)
        rows = np.maximum(pooled.sum(axis=0), 1)
        overfit = _upper_rate(pooled, rows, STANDARD_ERRORS) - pooled / rows
    shares, evidence = np.full(len(series), np.nan), _minority(series[-1])
    for i, counts in enumerate(series):
        if minority := _minority(counts):
            overall, scale = counts.max(axis=1), min(evidence / minority, 1)
            rates = _upper_rate(counts * scale, counts.sum(axis=0) * scale, PURITY_ERRORS)
            lowest = (rates + overfit * (i < n_training)).min(axis=1)[overall > 0]
            shares[i] = min((lowest * overall.sum() / overall[overall > 0]).min(), 1)
    return shares


def _minority(counts: HostArray) -> int:
    """The rows outside the commonest class. A root is among the nodes, and holds all rows."""
    overall = counts.max(axis=1)
    return int(overall.sum() - overall.max())


def _upper_rate(hits: HostArray, rows: HostArray, errors: float) -> HostArray:
    """Wilson's upper bound, which is 1 for a node with no rows."""
    spread = np.sqrt(np.maximum(hits * (rows - hits), 0) / np.maximum(rows, 1e-9) + errors**2 / 4)
    return np.asarray((hits + errors**2 / 2 + errors * spread) / (rows + errors**2))
