"""How far the mean raw prediction moved between two sets of counts, and which features moved it.

At a split, let p and q be the shares that go left in the reference and now, and let a bar be the
mean over both populations of the expected value beneath a node. The expected value at the split
then moves by (q - p)(bar left - bar right), which goes to the split's feature, plus its children's
moves, weighted by (p + q)/2 and its complement. Nothing is approximated, so the parts add up.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.ancestry import accumulate, ancestry_of
from warpwood.forests.branches.conditions import feature_name
from warpwood.forests.forest import Forest

#: A float for a model with one output, else an array shaped like one row of `predict(raw=True)`.
Raw: TypeAlias = float | HostArray


@dataclass(frozen=True, eq=False)
class Shift:
    """The move of the mean raw prediction, split among the features.

    Get one from `Drift.shift`. Each figure is a float, or an array if there are several outputs.

    Parameters
    ----------
    total : float or ndarray
        The mean raw prediction now, less the reference's.
    by_feature : dict
        Each feature's part of `total`, by name, the largest in size first.
    mean, reference_mean : float or ndarray
        The mean raw predictions themselves.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=5)
    >>> shift = ww.branch_counts(forest, X + 10).compare(ww.branch_counts(forest, X)).shift
    >>> shift.total > 0, list(shift.by_feature)
    (True, ['x[0]'])
    """

    total: Raw
    by_feature: dict[str, Raw]
    mean: Raw
    reference_mean: Raw


def shift_between(forest: Forest, visits: HostArray, reference: HostArray) -> Shift:
    ancestry = ancestry_of(forest)
    splits, left, right = ancestry.splits, ancestry.left, ancestry.right
    # Where one population never arrives it takes the other's share, so that nothing moves there.
    counts = np.stack([reference, visits])
    counts_at = counts[:, splits]
    shares = counts[:, left] / np.maximum(counts_at, 1)
    shares = np.where(counts_at > 0, shares, shares[::-1])

    expected = np.stack([np.where((counts.max(axis=0) > 0)[:, None], forest.nodes.value, 0)] * 2)
    for level in reversed(forest._levels[:-1]):
        at = np.searchsorted(splits, level[forest.nodes.left[level] >= 0])
        share = shares[:, at, None]
        beneath = share * expected[:, left[at]] + (1 - share) * expected[:, right[at]]
        expected[:, splits[at]] = beneath

    weight = np.ones(forest.n_nodes)
    weight[left] = shares.mean(axis=0)
    weight[right] = 1 - weight[left]
    moved = accumulate(forest.parent, weight, np.multiply)[splits] * (shares[1] - shares[0])
    bar = expected.mean(axis=0)
    used, feature = np.unique(forest.nodes.feature[splits], return_inverse=True)
    terms = moved[:, None] * (bar[left] - bar[right])
    parts = _by_output(forest, splits, terms, feature, len(used))

    by_feature: dict[str, Raw] = {}
    for i in np.argsort(-np.abs(parts).sum(axis=1), kind="stable"):
        name = feature_name(forest, int(used[i]))  # two columns may share one
        by_feature[name] = by_feature.get(name, 0.0) + as_raw(forest, parts[i])
    mean, before = (as_raw(forest, mean_raw(forest, each)) for each in (visits, reference))
    return Shift(as_raw(forest, parts.sum(axis=0)), by_feature, mean, before)


def mean_raw(forest: Forest, visits: HostArray) -> HostArray:
    """The mean raw prediction of the rows that were counted: one float64 per output."""
    leaves = np.flatnonzero(forest.nodes.is_leaf & (visits > 0))
    terms = forest.nodes.value[leaves] * (visits[leaves] / visits[0])[:, None]
    return np.asarray(_by_output(forest, leaves, terms)[0] + forest.outputs.base)


def spread_of_trees(forest: Forest, visits: HostArray) -> HostArray:
    """Per output, the sum of each tree's standard deviation, which bounds the raw prediction's."""
    roots = forest.tree_offsets[:-1]
    value = np.where(visits[:, None] > 0, forest.nodes.value, 0)
    weighted = value * (visits / visits[0])[:, None]
    variance = np.add.reduceat(weighted * value, roots) - np.add.reduceat(weighted, roots) ** 2
    return np.asarray(_by_output(forest, roots, np.sqrt(np.maximum(variance, 0)))[0])


def as_raw(forest: Forest, by_output: HostArray) -> Raw:
    shaped = np.squeeze(by_output.reshape(forest.outputs.n_targets, -1))
    return shaped if shaped.ndim else float(shaped)


def _by_output(
    forest: Forest,
    nodes: HostArray,
    terms: HostArray,
    group: HostArray | int = 0,
    n_groups: int = 1,
) -> HostArray:
    """(n_groups, n_outputs): what `terms`, shaped as the values of `nodes`, add to the outputs."""
    first = group * forest.n_outputs + forest.tree_output[forest._node_tree[nodes]].astype(np.int64)
    cells = first[:, None] + np.arange(terms.shape[1])
    sums = np.bincount(cells.ravel(), terms.ravel(), minlength=n_groups * forest.n_outputs)
    return np.asarray(sums.reshape(n_groups, forest.n_outputs) / forest.outputs.divisor)
