"""What a comparison says of one feature, and of one split."""

from dataclasses import dataclass

from warpwood.forests.branches.routes import Route

#: The effect from which summaries call a feature drifted: about a fifth of a standard deviation.
NOTABLE_EFFECT = 0.05


@dataclass(frozen=True)
class FeatureDrift:
    """How far one feature moved, as the model's splits see it.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
    >>> drift = ww.branch_counts(forest, X + 30).compare(ww.branch_counts(forest, X))
    >>> drift.features[0].name, drift.features[0].significant
    ('x[0]', True)
    """

    feature: int
    name: str
    #: A Hellinger distance, from 0 to 1, without what drift in other features explains.
    effect: float
    #: The same with nothing explained away.
    apparent_effect: float
    #: Corrected for testing every split of every feature.
    p_value: float
    significant: bool
    n_splits: int

    @property
    def verdict(self) -> str:
        """The word that summaries use: "drifted", "downstream", "slight" or "steady"."""
        if not self.significant:
            return "steady"
        if self.effect > NOTABLE_EFFECT:
            return "drifted"
        return "downstream" if self.apparent_effect > NOTABLE_EFFECT else "slight"


@dataclass(frozen=True)
class SplitDrift(Route):
    """How far one split moved. Its `rule` leads to the split, and `condition` on to the left.

    Examples
    --------
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=1, max_leaves=2)
    >>> drift = ww.branch_counts(forest, X + 30).compare(ww.branch_counts(forest, X))
    >>> split = drift.splits[0]
    >>> split.condition, split.reference_share, split.share
    ('x[0] <= 49.5', 0.5, 0.2)
    """

    feature: int
    name: str
    condition: str
    #: The rows that reached the split, and the share of them that went left.
    reference_rows: int
    reference_share: float
    rows: int
    share: float
    #: Its part of the Hellinger distance between the tree's two distributions over leaves.
    effect: float
    p_value: float
    significant: bool
