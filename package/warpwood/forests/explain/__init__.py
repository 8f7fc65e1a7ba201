"""Exact SHAP values: how much each feature added to each row's raw prediction."""

from collections.abc import Iterator
from typing import Any

from warpwood import device
from warpwood.forests.explain import running
from warpwood.forests.explain.engines import EXPLAIN
from warpwood.forests.explain.importance import Importance
from warpwood.forests.explain.result import Explanation
from warpwood.forests.loaders import load_forest

__all__ = ["Explainer", "Explanation", "shap_values"]


def shap_values(
    forest: object,
    X: Any,
    *,
    background: Any = None,
    engine: str | None = None,
    progress: bool = False,
) -> Explanation:
    """Split each row's raw prediction among its features, exactly.

    Parameters
    ----------
    forest : Forest
        Or anything that `load_forest` takes. A Pipeline is explained in its transformed columns.
    X : rows
        An array on the host or the GPU, a sparse matrix, a data frame, the path of a file, or an
        iterator of those.
    background : BranchCounts or rows, optional
        What stands in for a feature that is left out. With None the values are path-dependent, by
        the covers in the model, as the training library's own are. With counts they are
        path-dependent by those counts. With rows they are interventional, against every row given.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        All agree to rounding.
    progress : bool
        Whether to show progress on standard error.

    Returns
    -------
    Explanation
        Its `base_values + values.sum(axis=1)` is `predict(forest, X, raw=True)`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> forest = ww.boost(X, X[:, 0] * X[:, 1], n_trees=5)
    >>> e = ww.shap_values(forest, X[:10], background=X)
    >>> np.allclose(e.base_values + e.values.sum(axis=1), ww.predict(forest, X[:10], raw=True))
    True
    """
    method = running.prepare(load_forest(forest), background, engine, progress=progress)
    return running.explain_all(method, X, engine, progress=progress)


class Explainer:
    """A forest and a background, prepared once for many calls. Threads may share one.

    Parameters
    ----------
    forest, background, engine
        As for `shap_values`. The background is read now, and later changes to it have no effect.
    progress : bool
        Whether to show progress while the background is read.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> explainer = ww.Explainer(ww.boost(X, X[:, 1], n_trees=5), X)
    >>> explainer(X[:1]).values.shape
    (1, 3)
    """

    def __init__(
        self,
        forest: object,
        background: Any = None,
        *,
        engine: str | None = None,
        progress: bool = False,
    ) -> None:
        if device.named_engine(engine) is None and device.why_unavailable("numba") is None:
            EXPLAIN.module("numba")  # many calls are to come, so even small ones should use it
        self._engine = engine
        self._method = running.prepare(load_forest(forest), background, engine, progress=progress)

    def __call__(self, X: Any, *, progress: bool = False) -> Explanation:
        """The SHAP values of some rows.

        Parameters
        ----------
        X, progress
            As for `shap_values`.

        Returns
        -------
        Explanation

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> len(ww.Explainer(ww.boost(X, X[:, 1], n_trees=5))(X))
        200
        """
        return running.explain_all(self._method, X, self._engine, progress=progress)

    def batches(self, X: Any, *, progress: bool = False) -> Iterator[Explanation]:
        """The SHAP values of any number of rows, a few megabytes at a time.

        Parameters
        ----------
        X, progress
            As for `shap_values`.

        Returns
        -------
        iterator of Explanation
            Consecutive runs of the rows.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> explainer = ww.Explainer(ww.boost(X, X[:, 1], n_trees=5))
        >>> sum(len(batch) for batch in explainer.batches(X))
        200
        """
        for piece in self._pieces(X, whole=True, progress=progress):
            if len(piece.values):
                yield running.gathered(self._method, [piece], self._engine)

    def importance(self, X: Any, *, progress: bool = False) -> dict[str, float]:
        """Each feature's mean absolute SHAP value, over any number of rows and over all outputs.

        Parameters
        ----------
        X, progress
            As for `shap_values`.

        Returns
        -------
        dict
            By feature name, the largest first.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> explainer = ww.Explainer(ww.boost(X, X[:, 1], n_trees=5))
        >>> next(iter(explainer.importance(X)))
        'x[1]'
        """
        importance = Importance(self._method.forest)
        for piece in self._pieces(X, whole=False, progress=progress):
            importance.add(piece)
        return importance.by_name()

    def _pieces(self, X: Any, *, whole: bool, progress: bool) -> Iterator[running.Piece]:
        return running.explain_pieces(self._method, X, self._engine, whole=whole, progress=progress)

    def __repr__(self) -> str:
        return f"<Explainer of {self._method.forest!r}>"
