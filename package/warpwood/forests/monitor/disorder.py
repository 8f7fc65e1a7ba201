"""How far a period's labels are from following those of similar rows, whatever the model predicts.

In a period that is merely hard for the model the AUC falls, but rows that are alike still have
labels that are alike. A bad join spoils that too. Rows are neighbours if they answer a random set
of the model's splits in the same way. For each class, the rows are ranked by its share among their
neighbours, and two figures follow.

- Each row of the class scores minus the log of the share of rows below it (Savage's score), so the
  least expected labels weigh most. The mean is 1 for random labels, and low where neighbours agree.
- If a share f of the rows have the labels of others, even the lowest ranks hold the class at f
  times its overall rate. So the least such ratio bounds f from above.

The model's predictions play no part, so the rows that it was trained on set nearly a fair standard.
Stored outcomes depend on the constants here.
"""

from typing import NamedTuple

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.traversal._numpy import goes_left

SAMPLE_ROWS = 4096  # distinct ones, shared equally among the classes
N_SPLITS = 512  # the shallowest
SET_SIZES = np.geomspace(6, 96, 96)  # on average, of the sets of splits


class LabelSample(NamedTuple):
    """Each class's distinct rows with the lowest hashes, which no order or batching changes.

    It lasts only while a period is read.
    """

    classes: HostArray
    hashes: HostArray
    counts: HostArray
    values: HostArray

    @classmethod
    def of(cls, forest: Forest, values: HostArray, labels: HostArray) -> "LabelSample":
        """`values` are the features that the splits use. A label of NaN stands for none."""
        known = ~np.isnan(labels)
        with np.errstate(over="ignore", invalid="ignore"):
            values = values[known].astype(np.float32) + np.float32(0)  # -0 becomes 0
        values[np.isnan(values)] = np.nan
        hashes = np.zeros(len(values), np.uint64)
        for column in values.view(np.uint32).T:
            hashes = (hashes ^ hashes >> 29 ^ column) * np.uint64(0x9E3779B97F4A7C15)
        rows = cls(labels[known].astype(np.int64), hashes, np.ones(len(values)), values)
        return cls.joined(forest, [rows])

    @classmethod
    def joined(cls, forest: Forest, parts: "list[LabelSample]") -> "LabelSample":
        classes, hashes, counts, values = map(np.concatenate, zip(*parts, strict=True))
        order = np.lexsort((hashes, classes))
        is_new = np.ones(len(order), dtype=bool)
        is_new[1:] = (np.diff(hashes[order]) != 0) | (np.diff(classes[order]) != 0)
        firsts, counts = order[is_new], np.bincount(is_new.cumsum() - 1, counts[order])
        ranks = np.arange(len(firsts)) - np.searchsorted(classes[firsts], classes[firsts])
        kept = ranks < SAMPLE_ROWS / max(forest.n_outputs, 2)
        return cls(classes[firsts[kept]], hashes[firsts[kept]], counts[kept], values[firsts[kept]])


class Disorder(NamedTuple):
    """Of one delivery of labels. Those of several say nothing of the whole, so they do not add."""

    #: The rows outside the commonest class, and the distinct rows of the sample.
    n_rarer: float = 0.0
    n_sampled: float = 0.0
    #: The mean of the rows' scores, and its sampling variance times `n_rarer`.
    score: float = 0.0
    variance: float = 0.0
    #: The most of the labels that could be random.
    random_share: float = 0.0

    @classmethod
    def of(cls, forest: Forest, sample: LabelSample) -> "Disorder":
        own = (sample.classes[:, None] == np.unique(sample.classes)) * sample.counts[:, None]
        if own.shape[1] < 2 or not forest.nodes.is_split.any():
            return cls()
        sizes, scores, bounds = own.sum(axis=0), [], []
        for rates, counts in zip(_neighbours_rates(forest, sample, own).T, own.T, strict=True):
            ranks = np.unique(rates, return_inverse=True)[1]
            hits, rows = np.bincount(ranks, counts), np.bincount(ranks, sample.counts)
            scores.append(savage_score(hits, rows))
            bounds.append(_upper_rate(hits.cumsum(), rows.cumsum()).min() * rows.sum() / hits.sum())
        # The commonest class has little room to rank badly, and a tiny one's score is mostly noise.
        weights = (sizes.sum() - sizes) * np.minimum(sizes, np.sort(sizes)[-2])
        weights, n_rarer = weights / weights.sum(), sizes.sum() - sizes.max()
        means, variances = np.transpose(scores)
        variance = n_rarer * weights**2 @ (variances / sizes)
        return cls(*map(float, (n_rarer, len(own), weights @ means, variance, min(bounds))))


def savage_score(own: HostArray, rows: HostArray) -> tuple[float, float]:
    """Its mean and variance over the `own` rows, from counts in the order of rising ranks."""
    scores = -np.log((np.cumsum(rows) - rows / 2) / rows.sum())
    mean = float(np.average(scores, weights=own))
    return mean, float(np.average((scores - mean) ** 2, weights=own))


def _neighbours_rates(forest: Forest, sample: LabelSample, own: HostArray) -> HostArray:
    """For each row, each class's share of its neighbours. Every neighbourhood weighs about 1."""
    from scipy.sparse import csr_array

    splits = np.flatnonzero(forest.nodes.is_split)
    splits = splits[np.argsort(forest.depth[splits], kind="stable")[:N_SPLITS]]
    draws = np.random.RandomState(0)  # whose stream NumPy never changes
    is_member = draws.random_sample((len(splits), len(SET_SIZES))) < SET_SIZES / len(splits)
    # Sums of these whole numbers are exact in any order.
    codes = is_member * draws.randint(1, 2**36, is_member.shape, dtype=np.int64).astype(float)
    keys = goes_left(forest, sample.values, splits).T @ codes + 2**45 * np.arange(len(SET_SIZES))
    cells = np.unique(keys.ravel(), return_inverse=True)[1]
    starts = np.arange(0, len(cells) + 1, len(SET_SIZES))
    in_cell = csr_array((np.ones(len(cells)), cells, starts))
    weighted = csr_array((1 / (in_cell.T @ sample.counts + 3)[cells], cells, starts))
    others = (weighted @ (in_cell.T @ csr_array(own))).toarray()
    others -= (own > 0) * weighted.sum(axis=1)[:, None]
    # A row with no neighbours gets the overall shares.
    others = others + len(SET_SIZES) / 400 * own.sum(axis=0) / own.sum()
    return np.asarray(others / others.sum(axis=1, keepdims=True))


def _upper_rate(hits: HostArray, rows: HostArray) -> HostArray:
    """Wilson's bound at two standard errors, so that a few rows are not taken for pure ones."""
    return np.asarray((hits + 2 + 2 * np.sqrt(hits * (rows - hits) / rows + 1)) / (rows + 4))
