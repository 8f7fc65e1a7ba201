"""`Explanation`: the SHAP values of some rows."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.forests.explain.engines import EXPLAIN, PIECE_VALUES, read_pieces
from warpwood.forests.explain.players import Players, players_of
from warpwood.forests.explain.row_values import RowValues, as_numbers, as_text, part_of, with_inputs

ROUNDING = 1e-12  # of a row's largest figure: a smaller contribution may be zero, so is no reason


class Origin(NamedTuple):
    """What was explained."""

    players: Players
    output: str
    n_rows: int
    #: A copy of what the rows held, if that was small.
    kept: RowValues | None
    #: The caller's rows, if they can be read again.
    X: Any
    #: The number of the first row, within its stream.
    first_row: int = 0


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """How much each feature added to each row's prediction. Get one from `shap_values`.

    `explanation[i]` is the explanation of one row, whose arrays have no axis of rows. A slice, a
    list of positions or a mask gives that of several.

    Attributes
    ----------
    values : array
        float64 (n_rows, n_features), followed by the axes of the outputs if there are several. It
        is on the GPU if the rows were.
    base_values : array
        The expected prediction, once for each row. Adding `values.sum(axis=1)` gives
        `predict(forest, X, raw=True)`, or `predict(forest, X)` with `output="probability"`.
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
    _origin: Origin
    #: Which of the explained rows these are, if not all. One alone has no axes.
    _chosen: HostArray | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_forest" in state:  # pickled by 0.1.0
            players = players_of(state.pop("_forest"), "feature")
            n_rows, X = len(state["values"]), state.pop("_rows")
            state["_origin"] = Origin(players, "raw", n_rows, None, X)
        vars(self).update(state)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One for each feature, input or group: "x[0]" and so on, where the model has no names."""
        return self._origin.players.names

    def __len__(self) -> int:
        return self._origin.n_rows if self._chosen is None else self._chosen.size

    def __getitem__(self, rows: Any) -> "Explanation":
        if self._chosen is not None and self._chosen.ndim == 0:
            raise TypeError("this is one row's explanation already; its `values` are by feature")
        if isinstance(rows, str | tuple) or rows is None:
            raise TypeError(
                "an explanation is indexed by rows alone; index its `values` by feature"
            )
        rows = rows if isinstance(rows, slice | int | np.integer) else np.asarray(rows)
        if isinstance(rows, np.ndarray) and not rows.size:
            rows = rows.astype(np.int64)
        if isinstance(rows, int) and self._chosen is None:  # no array of all rows for each of them
            chosen = np.asarray(range(len(self))[rows])
        else:
            chosen = np.asarray(self._positions()[rows])
        values, base_values = self.values[rows], self.base_values[rows]
        return replace(self, values=values, base_values=base_values, _chosen=chosen)

    def _positions(self) -> HostArray:
        return np.arange(len(self)) if self._chosen is None else self._chosen.reshape(-1)

    def _on_host(self, rows: slice = slice(None)) -> tuple[HostArray, HostArray]:
        """The values as (rows, features, outputs), and the base values as (rows, outputs)."""
        one = self._chosen is not None and self._chosen.ndim == 0
        n_outputs = math.prod(self.base_values.shape[not one :])
        values = self.values.reshape(len(self), self._origin.players.n_names, n_outputs)
        base_values = self.base_values.reshape(len(self), n_outputs)
        return arrays.to_host(values[rows]), arrays.to_host(base_values[rows])

    def top(
        self, row: int = 0, k: int = 10, *, output: int | None = None
    ) -> list[tuple[str, float]]:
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
        row = scalars.integer(row, "row", low=-len(self), high=len(self) - 1) % len(self)
        (values,), (base_values,) = self._on_host(slice(row, row + 1))
        if output is None:
            output = int((base_values + values.sum(axis=0)).argmax())
        chosen = values[:, scalars.integer(output, "output", high=values.shape[1] - 1)]
        order = np.argsort(-np.abs(chosen), kind="stable")[: scalars.integer(k, "k")]
        return [(self.feature_names[at], chosen.item(at)) for at in order.tolist()]

    def reasons(
        self, k: int = 4, *, sign: int = 1, output: int | None = None, X: Any = None
    ) -> Any:
        """Each row's largest contributions in one direction, such as the reasons for a refusal.

        Parameters
        ----------
        k : int
            The most reasons for each row. A row with fewer of that sign has fewer.
        sign : {1, -1}
            Whether to list what raised the prediction, or what lowered it.
        output : int, optional
            Which output to explain. By default it is the second of two, which is the positive
            class. Of more, it is each row's highest, and the table gains a last column, `output`.
        X : rows, optional
            As for `to_shap`.

        Returns
        -------
        pyarrow.Table
            `row`, counted from 0 and on through `Explainer.batches`; `rank`, from 1; `feature`;
            `value`, what the row held, as text or null; and `contribution`.

        Examples
        --------
        >>> X = np.random.default_rng(0).integers(10, size=(200, 3))
        >>> explanation = ww.shap_values(ww.boost(X, X[:, 1], n_trees=5), X)
        >>> explanation[[0]].reasons(k=1).select(["row", "feature", "value"]).to_pylist()
        [{'row': 0, 'feature': 'x[1]', 'value': '6'}]
        """
        import pyarrow as pa

        k, n_outputs = scalars.integer(k, "k"), self._on_host(slice(0))[1].shape[1]
        if isinstance(sign, bool) or sign not in (1, -1):
            raise InputError(f"sign must be 1 or -1, not {sign!r}")
        if output is not None or n_outputs <= 2:
            last = n_outputs - 1
            output = scalars.integer(last if output is None else output, "output", high=last)
        held = self._row_values(X)
        if held is None:
            raise InputError(
                "the stream's rows were too many to keep, and reasons show them. Give them again "
                "as X, or call reasons() on each of Explainer.batches()"
            )
        names, positions, tables = pa.array(self.feature_names), self._positions(), []
        step = max(1, PIECE_VALUES // (len(names) * n_outputs))
        for start in range(0, max(len(self), 1), step):
            values, base_values = self._on_host(slice(start, start + step))
            rows, ranks, features, outputs = _largest(values, base_values, k, sign, output)
            sources = positions[start + rows]
            columns = {
                "row": self._origin.first_row + sources,
                "rank": ranks + 1,
                "feature": names.take(features),
                "value": held.cells(sources, features),
                "contribution": values[rows, features, outputs],
            }
            tables.append(pa.table(columns | ({"output": outputs} if output is None else {})))
        return pa.concat_tables(tables)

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

        values, base_values = self._on_host()
        _, n_features, n_outputs = values.shape
        columns = [values[:, feature].ravel() for feature in range(n_features)]
        table = pa.table(columns, names=self.feature_names)
        table = table.append_column(self._unused("base_value"), pa.array(base_values.ravel()))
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
            The rows that were explained, whose values label and colour the plots. They are
            remembered, so only a stream of over 32 MB has to be given again.

        Returns
        -------
        shap.Explanation
            Its `data` holds the rows' own values, with categories by name, and text for a group.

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

        held, data = self._row_values(X), None
        if held is not None:
            positions = self._positions()
            columns = [held.column(at, positions) for at in range(len(self.feature_names))]
            held.fill_unread(columns, self._origin.X if X is None else X, positions)
            data = np.stack(list(map(_for_plots, columns)), axis=1)
            data = data[0] if self._chosen is not None and self._chosen.ndim == 0 else data
        return shap.Explanation(
            arrays.to_host(self.values),
            base_values=arrays.to_host(self.base_values)[()],
            data=data,
            feature_names=list(self.feature_names),
        )

    def _row_values(self, X: Any = None) -> RowValues | None:
        """Rows that are read again must still have the predictions that were explained."""
        players, output, n_rows, kept, remembered, _ = self._origin
        if X is None and (kept or remembered is None):
            return kept
        parts, predictions, raw = [], [], output == "raw"
        X = with_inputs(players, remembered if X is None else X)
        for rows in read_pieces(players.forest, X):
            if n_here := len(rows.values):
                forest = rows.forest if raw else rows.forest._for_predictions
                sums = EXPLAIN.run(None, n_here * forest.n_nodes, partial(rows.leaf_sums, raw=raw))
                predictions.append(forest.outputs.finish(sums, raw=raw).reshape(n_here, -1))
                parts.append(part_of(rows))
        if (n_given := sum(map(len, parts))) != n_rows:
            raise InputError(f"X has {n_given:,} rows, but {n_rows:,} were explained")
        values, base_values = self._on_host()
        totals = base_values + values.sum(axis=1)
        if len(self):
            predicted = np.concatenate(predictions)[self._positions()]
            if not np.allclose(predicted, totals, rtol=0, atol=1e-6 * abs(totals).max() + 1e-9):
                raise InputError(
                    "these are not the rows that were explained, or they have changed since"
                )
        return RowValues(players, parts)

    def __repr__(self) -> str:
        n_names = self._origin.players.n_names
        return f"<Explanation: {len(self):,} rows, {n_names:,} features, on {self.engine}>"


def _largest(
    values: HostArray, base_values: HostArray, k: int, sign: int, output: int | None
) -> tuple[HostArray, ...]:
    """The row, rank from 0, feature and output of each reason, row by row."""
    if output is None:
        outputs = (base_values + values.sum(axis=1)).argmax(axis=1)
    else:
        outputs = np.full(len(values), output)
    rows = np.arange(len(values))
    sizes = sign * values[rows, :, outputs]
    order = np.argsort(-sizes, axis=1, kind="stable")[:, :k]
    least = ROUNDING * np.maximum(abs(sizes).max(axis=1), abs(base_values[rows, outputs]))
    rows, ranks = np.nonzero(np.take_along_axis(sizes, order, axis=1) > least[:, None])
    return rows, ranks, order[rows, ranks], outputs[rows]


def _for_plots(column: Any) -> HostArray:
    if (numbers := as_numbers(column)) is not None:
        return numbers
    return np.asarray(as_text(column).fill_null("missing").to_numpy(zero_copy_only=False))
