"""`Explanation`: the SHAP values of some rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.forests.branches.conditions import feature_name
from warpwood.forests.explain.engines import read_pieces
from warpwood.forests.forest import Forest
from warpwood.forests.rows.columns import used_features


def feature_names(forest: Forest) -> tuple[str, ...]:
    return tuple(feature_name(forest, feature) for feature in range(forest.n_features))


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """How much each feature added to each row's raw prediction. Get one from `shap_values`.

    Attributes
    ----------
    values : array
        float64 (n_rows, n_features), followed by the axes of the outputs if there are several. It
        is on the GPU if the rows were.
    base_values : array
        The expected raw prediction, once for each row. Adding `values.sum(axis=1)` gives
        `predict(forest, X, raw=True)`.
    engine : str
        The engine that ran. If `auto` changed over during a stream, all are named: "numba+numpy".

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> ww.shap_values(ww.boost(X, X[:, 1], n_trees=5), X).values.shape
    (200, 3)
    """

    values: Array
    base_values: Array
    engine: str
    _forest: Forest
    #: The caller's rows, if they are in memory and so can be read again.
    _rows: Any = None

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """One for each feature: "x[0]" and so on, where the model has no names."""
        return feature_names(self._forest)

    def __len__(self) -> int:
        return len(self.values)

    def top(self, row: int, k: int = 10, *, output: int | None = None) -> list[tuple[str, float]]:
        """The features that moved one row's prediction most, in either direction.

        Parameters
        ----------
        row : int
            The row's position. A negative one counts from the end.
        k : int
            How many features to list.
        output : int, optional
            Which output to explain. By default it is the row's highest: its predicted class.

        Returns
        -------
        list of (str, float)
            Names and values, the largest in size first.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> explanation = ww.shap_values(ww.boost(X, X[:, 1], n_trees=5), X)
        >>> [name for name, value in explanation.top(1, k=1)]
        ['x[1]']
        """
        if not len(self):
            raise InputError("this explanation holds no rows")
        row = scalars.integer(row, "row", low=-len(self), high=len(self) - 1)
        values = arrays.to_host(self.values[row]).reshape(self._forest.n_features, -1)
        if output is None:
            raw = arrays.to_host(self.base_values[row]).ravel() + values.sum(axis=0)
            output = int(raw.argmax())
        chosen = values[:, scalars.integer(output, "output", high=values.shape[1] - 1)]
        order = np.argsort(-np.abs(chosen), kind="stable")[: scalars.integer(k, "k")]
        return [(feature_name(self._forest, at), chosen.item(at)) for at in order.tolist()]

    def to_arrow(self) -> Any:
        """The values as a table, with a column for each feature and then `base_value`.

        Returns
        -------
        pyarrow.Table
            One row for each row. With several outputs there is one for each row and output, and a
            first column, `output`. If a feature has one of those two names, ours gains a `_`.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> ww.shap_values(ww.boost(X, X[:, 1], n_trees=5), X).to_arrow().column_names
        ['x[0]', 'x[1]', 'base_value']
        """
        import pyarrow as pa

        n_features, n_outputs = self._forest.n_features, self._forest.n_outputs
        values = arrays.to_host(self.values).reshape(len(self), n_features, n_outputs)
        columns = [values[:, feature].ravel() for feature in range(n_features)]
        table = pa.table(columns, names=self.feature_names)
        base = pa.array(arrays.to_host(self.base_values).ravel())
        table = table.append_column(self._unused("base_value"), base)
        if n_outputs == 1:
            return table
        outputs = pa.array(np.tile(np.arange(n_outputs), len(self)))
        return table.add_column(0, self._unused("output"), outputs)

    def _unused(self, name: str) -> str:
        return self._unused(f"{name}_") if name in self.feature_names else name

    def to_shap(self, X: Any = None) -> Any:
        """The values as a `shap.Explanation`, which shap's plots take.

        Parameters
        ----------
        X : rows, optional
            The rows that were explained, whose values label and colour the plots. An array or a
            data frame is remembered, so only a file or a stream has to be given again.

        Returns
        -------
        shap.Explanation
            Its `data` holds the numbers that the trees read, with codes for categories.

        Examples
        --------
        >>> X = np.random.default_rng(0).normal(size=(200, 3))
        >>> explanation = ww.shap_values(ww.boost(X, X[:, 1], n_trees=5), X)
        >>> shap.plots.beeswarm(explanation.to_shap())  # doctest: +SKIP
        """
        try:
            import shap
        except ImportError as error:
            raise ImportError("this needs shap; install it with `pip install shap`") from error

        rows = self._rows if X is None else X
        return shap.Explanation(
            arrays.to_host(self.values),
            base_values=arrays.to_host(self.base_values),
            data=None if rows is None else self._data(rows),
            feature_names=list(self.feature_names),
        )

    def _data(self, X: Any) -> HostArray:
        """The rows as the trees read them. A table's columns that no tree reads are NaN."""
        forest = self._forest
        data, stop = np.full((len(self), forest.n_features), np.nan), 0
        for values, _ in read_pieces(forest, X):
            start, stop = stop, stop + len(values)
            if stop <= len(self):
                whole = values.shape[1] == forest.n_features
                features = slice(None) if whole else used_features(forest)
                data[start:stop, features] = arrays.to_host(values)
        if stop != len(self):
            raise InputError(f"X has {stop:,} rows, but {len(self):,} were explained")
        return data

    def __repr__(self) -> str:
        return (
            f"<Explanation: {len(self):,} rows, {self._forest.n_features:,} features, "
            f"on {self.engine}>"
        )
