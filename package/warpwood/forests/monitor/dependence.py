"""How much each column has to do with the others, from the branch counts that a period has anyway.

Take a split that is the first on its path to test its feature. Other columns chose the rows that
reach it. If the feature has nothing to do with those, the same share goes left there as would of
all the rows. Pearson's phi squared says how far that is from the truth.
"""

import numpy as np

from warpwood.arrays import HostArray
from warpwood.forests.branches.ancestry import ancestry_of
from warpwood.forests.forest import Forest
from warpwood.forests.monitor.profile import Profile
from warpwood.forests.monitor.watched import watch_of
from warpwood.forests.rows.columns import used_features
from warpwood.forests.traversal._numpy import goes_left

MAX_SPLITS = 128  # per feature: the shallowest, which most rows reach
LEAST_EXPECTED = 3  # rows, in each cell of a split's table of two by two


def dependence_of(forest: Forest, profile: Profile) -> HostArray:
    """Per watched column, the mean phi squared at its splits, or NaN. Chance gives 1/n_rows."""
    splits, left, column = forest._cached(_first_tests, lambda: _first_tests(forest))
    n_rows, n_columns = float(profile.n_rows), len(profile.features)
    longest = max((len(own.values) for own in profile.features), default=0)
    values = np.full((longest + 1, n_columns), np.nan)
    counts = np.zeros((n_columns, longest + 1), dtype=np.int64)
    for i, own in enumerate(profile.features):
        values[: len(own.values), i], counts[i, : len(own.counts)] = own.values, own.counts
    counts[:, -1] = profile.n_rows - counts.sum(axis=1)
    would_go = (goes_left(forest, values, splits) * counts[column]).sum(axis=1) / n_rows
    reach, both = profile.visits[splits] / n_rows, profile.visits[left] / n_rows

    rarest = np.minimum(would_go, 1 - would_go) * np.minimum(reach, 1 - reach)
    watch = watch_of(forest)
    owner, n_watched = watch.owners[column], len(watch.columns)
    tells = (rarest * n_rows >= LEAST_EXPECTED) & (owner >= 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        phi2 = (both - reach * would_go) ** 2 / (reach * (1 - reach) * would_go * (1 - would_go))
        sums = np.bincount(owner[tells], np.minimum(phi2[tells], 1), n_watched)
        return (sums / np.bincount(owner[tells], minlength=n_watched)).astype(np.float32)


def _first_tests(forest: Forest) -> tuple[HostArray, HostArray, HostArray]:
    """Splits below other features only, their left children, and their places among the columns."""
    ancestry = ancestry_of(forest)
    depth = forest.depth[ancestry.splits]
    column = np.searchsorted(used_features(forest), forest.nodes.feature[ancestry.splits])
    chosen = np.flatnonzero((depth > 0) & (ancestry.earlier[ancestry.left] < 0))
    chosen = chosen[np.lexsort((depth[chosen], column[chosen]))]
    rank = np.arange(len(chosen)) - np.searchsorted(column[chosen], column[chosen])
    chosen = chosen[rank < MAX_SPLITS]
    return ancestry.splits[chosen], ancestry.left[chosen], column[chosen]
