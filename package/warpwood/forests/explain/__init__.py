"""Exact SHAP values: how much each feature added to each row's prediction."""

from collections.abc import Iterator
from typing import Any

from warpwood import device
from warpwood.forests.explain.engines import EXPLAIN
from warpwood.forests.explain.interactions import Interactions
from warpwood.forests.explain.players import By, players_of
from warpwood.forests.explain.result import Explanation
from warpwood.forests.explain.running import Job, check_answer_fits, prepare
from warpwood.forests.loaders import load_forest

__all__ = ["Explainer", "Explanation", "Interactions", "shap_interactions", "shap_values"]


def shap_values(
    forest: object,
    X: Any,
    *,
    background: Any = None,
    by: By = None,
    output: str = "raw",
    engine: str | None = None,
    progress: bool = False,
) -> Explanation:
    """Split each row's prediction among its features, exactly.

    Parameters
    ----------
    forest : Forest
        Or anything that `load_forest` takes.
    X : rows
        An array on the host or the GPU, a sparse matrix, a data frame, the path of a file, or an
        iterator of those.
    background : BranchCounts or rows, optional
        What stands in for a feature that is left out. With None the values are path-dependent, by
        the covers in the model, as the training library's own are. With counts they are
        path-dependent by those counts. With rows they are interventional, against every row given.
    by : {"feature", "input"} or mapping, optional
        Who shares the prediction: the features that the trees split on, or the columns that you
        supply, before any Pipeline. `{"location": ["lat", "lon"]}` makes groups of inputs, and
        leaves the others single. The default is "feature", except for CatBoost with categories
        and for calibrated members that each have a Pipeline, whose features you never see.
    output : {"raw", "probability"}
        Whether the values add up to the raw output, or to `predict` after any calibration. The
        second needs rows as the background.
    engine : {"auto", "cuda", "numba", "numpy"}, optional
        All agree to rounding.
    progress : bool
        Whether to show progress on standard error.

    Returns
    -------
    Explanation
        Its `base_values + values.sum(axis=1)` is `predict(forest, X, raw=True)` by default.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> forest = ww.boost(X, X[:, 0] * X[:, 1], n_trees=5)
    >>> e = ww.shap_values(forest, X[:10], background=X)
    >>> np.allclose(e.base_values + e.values.sum(axis=1), ww.predict(forest, X[:10], raw=True))
    True
    """
    players = players_of(load_forest(forest), by)
    # Asked here too, so that a refusal comes before the background is read.
    check_answer_fits(players, X, players.forest.n_outputs, pairs=False)
    method = prepare(players, background, engine, output=output, progress=progress)
    return Job(method, engine, progress).explanation(X)


def shap_interactions(
    forest: object,
    X: Any,
    *,
    background: Any = None,
    by: By = None,
    engine: str | None = None,
    progress: bool = False,
) -> Interactions:
    """Split each row's raw prediction among its features and their pairs, exactly.

    Parameters
    ----------
    forest, X, background, by, engine, progress
        As for `shap_values`.

    Returns
    -------
    Interactions
        A symmetric matrix for each row, whose lines add up to the row's SHAP values.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> forest = ww.boost(X, X[:, 0] * X[:, 1], n_trees=5)
    >>> i = ww.shap_interactions(forest, X)
    >>> np.allclose(i.values.sum(axis=2), ww.shap_values(forest, X).values)
    True
    """
    players = players_of(load_forest(forest), by)
    check_answer_fits(players, X, players.forest.n_outputs, pairs=True)
    method = prepare(players, background, engine, progress=progress)
    return Job(method, engine, progress).interactions(X)


class Explainer:
    """A forest and a background, prepared once for many calls. Threads may share one.

    Parameters
    ----------
    forest, background, by, output, engine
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
        by: By = None,
        output: str = "raw",
        engine: str | None = None,
        progress: bool = False,
    ) -> None:
        if device.named_engine(engine) is None and device.why_unavailable("numba") is None:
            EXPLAIN.module("numba")  # many calls are to come, so even small ones should use it
        self._engine = engine
        players = players_of(load_forest(forest), by)
        self._method = prepare(players, background, engine, output=output, progress=progress)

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
        return Job(self._method, self._engine, progress).explanation(X)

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
        return Job(self._method, self._engine, progress).batches(X)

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
        return Job(self._method, self._engine, progress).importance(X).by_name()

    def interactions(self, X: Any, *, progress: bool = False) -> Interactions:
        """The SHAP interaction values of some rows.

        Parameters
        ----------
        X, progress
            As for `shap_values`.

        Returns
        -------
        Interactions

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> ww.Explainer(ww.boost(X, X[:, 1], n_trees=5)).interactions(X).values.shape
        (200, 3, 3)
        """
        return Job(self._method, self._engine, progress).interactions(X)

    def interaction_importance(
        self, X: Any, *, progress: bool = False
    ) -> dict[tuple[str, str], float]:
        """Each pair's mean absolute interaction value, over any number of rows and all outputs.

        Parameters
        ----------
        X, progress
            As for `shap_values`.

        Returns
        -------
        dict
            By pair of names, the largest first. Pairs that meet on no path are left out.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> explainer = ww.Explainer(ww.boost(X, X[:, 0] * X[:, 2], n_trees=5))
        >>> next(iter(explainer.interaction_importance(X)))
        ('x[0]', 'x[2]')
        """
        return Job(self._method, self._engine, progress, pairs=True).importance(X).by_name()

    def __repr__(self) -> str:
        return f"<Explainer of {self._method.players.forest!r}>"
