"""Rank splits and features by how far their traffic moved between two sets of counts.

A split is judged by the share of its own rows that go left, so it does not move merely because
more rows arrive. The squared Hellinger distance between a tree's two distributions over leaves
is exactly the sum over its splits of each one's squared distance times its *traffic*, the
geometric mean of its two shares of all rows. That term is a split's effect.

A feature's effect is a weighted mean of its splits' distances, so that a column used once counts
like one used often. Splits that refine an earlier one on the same feature add to that one. The
weight is traffic squared: a fully grown tree has cut the data into slivers so thin that the
slightest shift empties them, and they must not outvote its upper levels.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from warpwood import scalars
from warpwood.arrays import HostArray
from warpwood.forests.branches.ancestry import accumulate, ancestry_of
from warpwood.forests.branches.conditions import Condition, feature_name
from warpwood.forests.branches.listing import Listing
from warpwood.forests.branches.routes import route_to
from warpwood.forests.drift.entries import NOTABLE_EFFECT, FeatureDrift, SplitDrift
from warpwood.forests.drift.shift import Shift, shift_between
from warpwood.forests.drift.unseen import UnseenCategories
from warpwood.forests.forest import Forest

ALPHA = 0.01
#: A split adds to its feature only below this uncorrected p-value. Otherwise the noise of a deep
#: tree's many small nodes would add up to an effect.
NOISE_LEVEL = 0.001
#: Smaller splits are not tested together: their thresholds are fitted to the training rows so
#: closely that fresh rows all lean one way on a skewed feature.
LEAST_ROWS_POOLED = 10

# Below a split that moved on another feature, different rows arrive, and a correlated feature
# seems to move too. Up to AMPLIFICATION times the move above is put down to that, but a split
# keeps up to KEPT of that move, in case both features drifted.
AMPLIFICATION = 8.0
KEPT = 0.5
# Such a split is also weaker evidence: its weight halves when the move above is DISTURBING, and
# falls no lower than LEAST_TRUST.
DISTURBING = 0.01
LEAST_TRUST = 0.005


class SplitTables(NamedTuple):
    """A two-by-two table for each split, in float64: `left` of `rows` went left in one sample, and
    `other_left` of `other_rows` in the other. Both totals are above zero.
    """

    left: HostArray
    rows: HostArray
    other_left: HostArray
    other_rows: HostArray

    def squared_hellinger(self) -> HostArray:
        """0 where the shares are equal, and 1 where the samples go entirely opposite ways."""
        share, other_share = self.left / self.rows, self.other_left / self.other_rows
        on_left = np.sqrt(share) - np.sqrt(other_share)
        on_right = np.sqrt(1 - share) - np.sqrt(1 - other_share)
        return np.asarray((on_left**2 + on_right**2) / 2)

    def fisher_p_value(self) -> HostArray:
        """An upper bound on twice the smaller tail of Fisher's exact test; tight if that is small.

        A normal approximation would raise false alarms at small and lopsided splits. Here each
        term of the hypergeometric tail shrinks by a smaller ratio than the one before, so the tail
        is at most a geometric series.
        """
        from scipy.special import gammaln

        left, rows, other_left, other_rows = self
        right, other_right = rows - left, other_rows - other_left
        margins = (rows, other_rows, left + other_left, right + other_right)
        cells = (left, right, other_left, other_right, rows + other_rows)
        log_first_term = sum(gammaln(n + 1) for n in margins) - sum(gammaln(n + 1) for n in cells)
        ratio = np.minimum(
            right * other_left / ((left + 1) * (other_right + 1)),
            left * other_right / ((right + 1) * (other_left + 1)),
        )
        with np.errstate(under="ignore", divide="ignore"):
            return np.asarray(np.minimum(2 * np.exp(log_first_term) / (1 - ratio), 1))

    def common_move(self, group: HostArray) -> tuple[HostArray, HostArray]:
        """For each group of independent tables: the squared distance by which all lean, and p.

        The statistic is Cochran, Mantel and Haenszel's, of a lean to one side. Its tail is bounded
        by Bernstein's inequality, which needs no large counts.
        """
        left, rows, other_left, other_rows = self
        total = rows + other_rows
        share, size = (left + other_left) / total, rows * other_rows / total
        excess = np.abs(np.bincount(group, left - rows * share))
        variance = np.bincount(group, size * share * (1 - share) * total / (total - 1))
        variance = np.maximum(variance, np.finfo(np.float64).eps)
        moved = np.maximum(excess**2 / variance - 1, 0) / (8 * np.bincount(group, size))
        with np.errstate(under="ignore"):
            p_value = 2 * np.exp(-(excess**2) / (2 * (variance + excess / 3)))
        return np.minimum(moved, 1), np.minimum(p_value, 1)


class Drift:
    """What `BranchCounts.compare` found.

    `features` has every feature that the model splits on, and `splits` every split that both sets
    of rows reach. Both list the significant entries first, and then go by effect.

    `unseen` has the `UnseenCategories` of each feature that holds names that the model has never
    seen. They count as missing values, so they may not move the traffic at all.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
    >>> drift = ww.branch_counts(forest, X + 30).compare(ww.branch_counts(forest, X))
    >>> list(drift.shift.by_feature), drift.unseen
    (['x[0]'], [])
    """

    unseen: Sequence[UnseenCategories] = ()  # a pickle from the first release has none

    def __init__(
        self,
        forest: Forest,
        visits: HostArray,
        reference: HostArray,
        alpha: float,
        unseen: Sequence[UnseenCategories] = (),
    ) -> None:
        self.alpha, self.unseen = alpha, unseen
        self._forest, self._visits, self._reference = forest, visits, reference
        ancestry = ancestry_of(forest)
        reached = (visits[ancestry.splits] > 0) & (reference[ancestry.splits] > 0)
        self._splits, self._left = ancestry.splits[reached], ancestry.left[reached]
        self._right = ancestry.right[reached]
        features = forest.nodes.feature[ancestry.splits]
        self._used, self._n_splits = np.unique(features, return_counts=True)
        self._group = np.searchsorted(self._used, features[reached])

        cells = (each[at] for each in (visits, reference) for at in (self._left, self._splits))
        tables = SplitTables(*(each.astype(np.float64) for each in cells))
        rows, reference_rows = tables.rows, tables.other_rows
        traffic = np.sqrt(rows / visits[0] * (reference_rows / reference[0]))
        moved, alone = tables.squared_hellinger(), tables.fisher_p_value()
        noise = (1 / rows + 1 / reference_rows) / 8  # the move to expect from sampling alone
        leaning, together = self._common_moves(tables)
        # A split too small to speak for itself takes its fellows' move, as far as its own allows.
        borrowed = np.where(together < NOISE_LEVEL, np.minimum(leaning, moved + noise), 0)
        beyond_noise = np.where(alone < NOISE_LEVEL, np.maximum(moved - noise, 0), borrowed)
        upstream = self._moves_upstream(beyond_noise)
        trust = np.maximum(1 / (1 + upstream / DISTURBING**2), LEAST_TRUST)

        # Weighted Bonferroni, which holds although all trees see the same rows. Features share
        # the error rate equally, and halve it between the two tests. Splits share theirs by rows,
        # so that neither a rarely used column nor a root pays for thousands of small nodes.
        n_shares, size = 2 * len(self._used), rows + reference_rows
        self._p_value = np.minimum(alone * n_shares * self._by_feature(size)[self._group] / size, 1)
        self._effect = np.sqrt(traffic * _unexplained(moved, upstream))
        ranked = np.lexsort((-self._effect, self._p_value >= alpha))
        self.splits: Sequence[SplitDrift] = Listing(ranked, self._describe)
        self.features: Sequence[FeatureDrift] = self._ranked_features(
            effect=self._pooled(_unexplained(beyond_noise, upstream), traffic**2 * trust),
            apparent=self._pooled(beyond_noise, traffic**2),
            by_split=np.minimum(self._p_value, together * n_shares * forest.n_trees),
        )

    @cached_property
    def shift(self) -> Shift:
        """How far the mean raw prediction moved, and each feature's part in that."""
        return shift_between(self._forest, self._visits, self._reference)

    def exceeds(self, threshold: float = NOTABLE_EFFECT) -> bool:
        """Whether some feature moved significantly, with an effect above `threshold` (0 to 1).

        Parameters
        ----------
        threshold : float, optional
            The effect to exceed.

        Returns
        -------
        bool
            Unseen categories and the shift play no part in it.

        Examples
        --------
        >>> X = np.arange(100.0).reshape(-1, 1)
        >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
        >>> drift = ww.branch_counts(forest, X + 30).compare(ww.branch_counts(forest, X))
        >>> drift.exceeds(0.05), drift.exceeds(0.9)
        (True, False)
        """
        threshold = scalars.real(threshold, "threshold", low=0, high=1)
        return any(entry.significant and entry.effect > threshold for entry in self.features)

    def _by_feature(self, values: HostArray) -> HostArray:
        return np.bincount(self._group, values, minlength=len(self._used)).astype(np.float64)

    def _moves_upstream(self, moved: HostArray) -> HostArray:
        """For each split, the sum of the squared moves above it that are on other features."""
        on_branch = np.zeros(self._forest.n_nodes)
        on_branch[self._left] = on_branch[self._right] = moved
        on_any = accumulate(self._forest.parent, on_branch, np.add)
        on_same = accumulate(ancestry_of(self._forest).earlier, on_branch, np.add)
        return np.asarray(np.maximum(on_any[self._left] - on_same[self._left], 0))

    def _common_moves(self, tables: SplitTables) -> tuple[HostArray, HostArray]:
        """For each split, how far all of its tree's splits on its feature lean one way, and p."""
        pooled = np.minimum(tables.rows, tables.other_rows) >= LEAST_ROWS_POOLED
        trees = self._forest._node_tree[self._splits[pooled]].astype(np.int64)
        group = np.unique(trees * len(self._used) + self._group[pooled], return_inverse=True)[1]
        by_group = SplitTables(*(each[pooled] for each in tables)).common_move(group)
        leaning, p_value = np.zeros(len(pooled)), np.ones(len(pooled))
        leaning[pooled], p_value[pooled] = (values[group] for values in by_group)
        return leaning, p_value

    def _pooled(self, moved: HostArray, weight: HostArray) -> HostArray:
        first_on_its_path = ancestry_of(self._forest).earlier[self._left] < 0
        total = self._by_feature(weight * moved)
        tested = self._by_feature(weight * first_on_its_path)
        mean = np.divide(total, tested, out=np.zeros_like(total), where=tested > 0)
        return np.asarray(np.sqrt(np.minimum(mean, 1)))

    def _ranked_features(
        self, effect: HostArray, apparent: HostArray, by_split: HostArray
    ) -> list[FeatureDrift]:
        p_value = np.ones(len(self._used))
        np.minimum.at(p_value, self._group, by_split)
        return [
            FeatureDrift(
                feature=int(self._used[i]),
                name=feature_name(self._forest, int(self._used[i])),
                effect=float(effect[i]),
                apparent_effect=float(apparent[i]),
                p_value=float(p_value[i]),
                significant=bool(p_value[i] < self.alpha),
                n_splits=int(self._n_splits[i]),
            )
            for i in np.lexsort((p_value, -effect, p_value >= self.alpha))
        ]

    def _describe(self, i: int) -> SplitDrift:
        split, left = int(self._splits[i]), int(self._left[i])
        feature = int(self._forest.nodes.feature[split])
        return SplitDrift(
            *route_to(self._forest, split),
            feature=feature,
            name=feature_name(self._forest, feature),
            condition=str(Condition(self._forest, [left])),
            reference_rows=int(self._reference[split]),
            reference_share=float(self._reference[left] / self._reference[split]),
            rows=int(self._visits[split]),
            share=float(self._visits[left] / self._visits[split]),
            effect=float(self._effect[i]),
            p_value=float(self._p_value[i]),
            significant=bool(self._p_value[i] < self.alpha),
        )

    def __repr__(self) -> str:
        moved = [entry for entry in self.features if entry.significant]
        most = f", {moved[0].name!r} most, by {moved[0].effect:.3f}" if moved else ""
        return f"<Drift: {len(moved):,} of {len(self.features):,} features moved{most}>"


def leading_splits(drift: Drift) -> Sequence[SplitDrift]:
    """For each feature, the significant split that moved most. Its other splits add no news."""
    significant = np.flatnonzero(drift._p_value < drift.alpha)
    ranked = significant[np.argsort(-drift._effect[significant], kind="stable")]
    first = np.unique(drift._group[ranked], return_index=True)[1]
    return Listing(ranked[np.sort(first)], drift._describe)


def significant_effects(drift: Drift) -> HostArray:
    """Per node: the effect of a split that moved significantly, and 0 elsewhere."""
    effects = np.zeros(drift._forest.n_nodes)
    effects[drift._splits] = np.where(drift._p_value < drift.alpha, drift._effect, 0)
    return effects


def _unexplained(moved: HostArray, upstream: HostArray) -> HostArray:
    """The part of each squared move that the moves of the splits above it do not explain."""
    kept = np.minimum(moved, KEPT**2 * upstream)
    return np.asarray(np.maximum(kept, moved - AMPLIFICATION**2 * upstream))
