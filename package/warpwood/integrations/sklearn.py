"""scikit-learn's histogram gradient boosting, on warpwood's histograms.

scikit-learn's tree grower makes one `HistogramBuilder` per tree, from a module global.
`accelerate` swaps that global. It is private, so it is tried on a tiny model before it is trusted.
"""

import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import sklearn
from sklearn.ensemble import HistGradientBoostingRegressor

from warpwood.arrays import HostArray, frozen
from warpwood.device import Engine, named_engine
from warpwood.errors import WarpwoodError
from warpwood.histograms.builder import HistogramBuilder
from warpwood.histograms.row_lists import Lineage, RowSet
from warpwood.runtime import cpu

__all__ = ["Acceleration", "accelerate"]

_RECORD = np.dtype([("sum_gradients", "f8"), ("sum_hessians", "f8"), ("count", "u4")])

_lock = threading.RLock()
# scikit-learn's own builder, then that of each open block. Threads may leave in any order.
_builders: list[Any] = []


class Acceleration:
    """What has run inside an `accelerate` block.

    Attributes
    ----------
    engine : str or None
        The engine of the latest tree, and None before the first.

    Examples
    --------
    >>> from warpwood.integrations.sklearn import accelerate
    >>> with accelerate() as run:
    ...     print(run.engine)
    None
    """

    def __init__(self, engine: str | None) -> None:
        self.engine: Engine | None = None
        self._requested = engine
        self._fits: dict[int, HistogramBuilder] = {}


class _TreeHistograms:
    """Stands in for scikit-learn's builder while its grower grows one tree."""

    def __init__(
        self,
        run: Acceleration,
        binned: HostArray,
        n_bins: int,
        gradients: HostArray,
        hessians: HostArray,
        hessians_are_constant: bool,
        n_threads: int,
    ) -> None:
        self.hessians, self.hessians_are_constant = hessians, hessians_are_constant
        self._n_threads = min(n_threads, cpu.n_threads())
        per_row_hessians = None if hessians_are_constant else hessians
        with cpu.threads(self._n_threads):
            builder = run._fits.get(id(binned))  # a fit hands each tree the same `binned`
            if builder is None:
                builder = run._fits[id(binned)] = HistogramBuilder(
                    binned, gradients, per_row_hessians, n_bins=n_bins, engine=run._requested
                )
                weakref.finalize(binned, run._fits.pop, id(binned), None)
            else:
                builder.set_gradients(gradients, per_row_hessians)
        self._builder: HistogramBuilder = builder
        run.engine = builder.engine

    def compute_histograms_brute(
        self, sample_indices: Any, allowed_features: Any = None
    ) -> HostArray:
        n_rows, rows = self._builder.n_rows, None
        if len(sample_indices) < n_rows:  # the grower's own partition needs no second check
            positions = frozen(np.asarray(sample_indices).view(np.int32))
            rows = RowSet(positions, n_rows, Lineage(object()), on_device=False)
        with cpu.threads(self._n_threads):
            histogram = self._builder.build(rows, features=allowed_features)
        records = np.empty(histogram.count.shape, dtype=_RECORD)
        records["sum_gradients"] = histogram.sum_gradients
        records["sum_hessians"] = 0 if self.hessians_are_constant else histogram.sum_hessians
        records["count"] = histogram.count
        return records

    def compute_histograms_subtraction(
        self, parent_histograms: HostArray, sibling_histograms: HostArray, allowed: Any = None
    ) -> HostArray:
        """Subtract in place, as scikit-learn does: the grower has no more use for the parent."""
        for field in ("sum_gradients", "sum_hessians", "count"):
            parent_histograms[field] -= sibling_histograms[field]
        return parent_histograms


@contextmanager
def accelerate(engine: str | None = None) -> Iterator[Acceleration]:
    """Make HistGradientBoosting estimators that are fitted inside the block use our histograms.

    Each fit uploads its bins once. The block covers every thread of this process, and the fitted
    models are ordinary scikit-learn ones.

    Parameters
    ----------
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        The engine of every fit in the block.

    Returns
    -------
    context manager
        It gives an `Acceleration`, which says what has run.

    Raises
    ------
    WarpwoodError
        If scikit-learn's private interface is not the one expected.

    Examples
    --------
    >>> from sklearn.ensemble import HistGradientBoostingRegressor
    >>> from warpwood.integrations.sklearn import accelerate
    >>> X = np.arange(100.0)[:, None]
    >>> with accelerate(engine="numpy") as run:
    ...     model = HistGradientBoostingRegressor(max_iter=2).fit(X, X[:, 0])
    >>> run.engine
    'numpy'
    """
    named_engine(engine)
    _check_interface()
    with _building_for(Acceleration(engine)) as run:
        yield run


@contextmanager
def _building_for(run: Acceleration) -> Iterator[Acceleration]:
    from sklearn.ensemble._hist_gradient_boosting import grower

    builder = partial(_TreeHistograms, run)
    with _lock:
        if not _builders:
            _builders.append(grower.HistogramBuilder)
        _builders.append(builder)
        grower.HistogramBuilder = builder
    try:
        yield run
    finally:
        with _lock:
            _builders.remove(builder)
            grower.HistogramBuilder = _builders[-1]
            if len(_builders) == 1:
                _builders.clear()


def _check_interface() -> None:
    with _lock:
        if _builders:
            return  # an open block has checked already
        try:
            expected = _trial_predictions()
            with _building_for(Acceleration("numpy")) as trial:
                found = _trial_predictions()
        except (ImportError, AttributeError, TypeError, ValueError, LookupError) as error:
            raise _changed(f"{type(error).__name__}: {error}") from error
    if trial.engine is None:
        raise _changed("its grower no longer uses the histogram builder that warpwood replaces")
    if not np.allclose(found, expected, rtol=1e-9, atol=0):
        raise _changed("a trial model predicts differently on warpwood's histograms")


def _trial_predictions() -> HostArray:
    """Tiny fits that use every part of the interface: both kinds of hessian, and feature lists."""
    rng = np.random.default_rng(0)
    X, weights = rng.random((64, 2)), rng.random(64) + 1
    model = HistGradientBoostingRegressor(
        max_iter=2, max_leaf_nodes=4, min_samples_leaf=4, interaction_cst=[[0], [1]], random_state=0
    )
    y = X.sum(axis=1)
    return np.stack([model.fit(X, y, sample_weight=each).predict(X) for each in (None, weights)])


def _changed(evidence: str) -> WarpwoodError:
    return WarpwoodError(
        f"the private histogram interface of scikit-learn {sklearn.__version__} is not the one "
        f"that warpwood knows from 1.9 ({evidence}). Upgrade warpwood, install scikit-learn 1.9, "
        "or fit without accelerate()."
    )
