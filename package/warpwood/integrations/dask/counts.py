"""Branch counts over a cluster."""

from dataclasses import dataclass
from typing import Any

from warpwood.arrays import HostArray
from warpwood.forests import counts
from warpwood.forests.drift.unseen import UnseenTally
from warpwood.forests.forest import Forest
from warpwood.forests.loaders import load_forest
from warpwood.forests.rows.partitions import sum_over_rows


@dataclass(frozen=True)
class _Counted:
    """Counts without their forest, which need not travel back from each chunk."""

    visits: HostArray
    unseen: UnseenTally

    def __add__(self, other: "_Counted") -> "_Counted":
        return _Counted(self.visits + other.visits, self.unseen + other.unseen)


def branch_counts(forest: object, X: Any, *, engine: str | None = None) -> counts.BranchCounts:
    """`warpwood.branch_counts` of a Dask array or data frame, computed on the current scheduler.

    Parameters
    ----------
    forest : Forest or model
        A Forest, or anything that `load_forest` takes.
    X : Dask array or data frame
        The rows.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        By default each worker chooses its own.

    Returns
    -------
    BranchCounts
        The same integers as on one machine.

    Examples
    --------
    >>> import dask.array as da
    >>> X = np.arange(100.0).reshape(-1, 1)
    >>> forest = ww.boost(X, X[:, 0], n_trees=5)
    >>> ww.integrations.dask.branch_counts(forest, da.from_array(X, chunks=30)).n_rows
    100
    """
    loaded = load_forest(forest)
    total, ran = sum_over_rows(_count_chunk, loaded, X, engine)
    return counts.BranchCounts(loaded, total.visits, ran, unseen=total.unseen)


def _count_chunk(forest: Forest, rows: Any, engine: str | None) -> tuple[_Counted, str]:
    counted = counts.branch_counts(forest, rows, engine=engine)
    return _Counted(counted.visits, counted.unseen), counted.engine
