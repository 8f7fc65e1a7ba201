"""`Predictor`: a forest made ready to answer one request after another."""

from collections.abc import Sequence
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import Array, HostArray
from warpwood.forests.forest import Forest
from warpwood.forests.predictor.records import RecordReader
from warpwood.forests.rows.columns import holds_names, used_features
from warpwood.forests.traversal import checked_forest, predict
from warpwood.forests.traversal.serving import FEW_ROWS, prepared_sums
from warpwood.io.frames import as_record

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))


class Predictor:
    """`predict` for serving: all is loaded and compiled here, so that no call stalls.

    Any number of threads may call one predictor, and it can be pickled.

    Parameters
    ----------
    forest : Forest
        From `load_forest` or `boost`.
    raw : bool, default False
        Give margins, not values or probabilities.
    engine : {"auto", "numba", "numpy", "cuda"}, optional
        It is chosen once. "auto" takes the fastest engine for small requests, which is on the CPU,
        and leaves rows that are on the GPU there.

    Examples
    --------
    >>> X = np.array([[0.0, 1.0], [1.0, 1.0]]).repeat(50, axis=0)
    >>> p = ww.Predictor(ww.boost(X, 10 * X[:, 0]))
    >>> p(np.array([[1.0, 1.0]])).round()
    array([10.])
    """

    def __init__(self, forest: Forest, *, raw: bool = False, engine: str | None = None) -> None:
        self._forest, self._raw = checked_forest(forest), scalars.flag(raw, "raw")
        forest = forest if raw else forest._for_predictions
        self._outputs = forest.outputs
        self._named = device.named_engine(engine)
        self._engine = self._named or device.best_host_engine()
        # A Pipeline's steps must run, and floats must be checked where integers name categories.
        no_rows = np.empty((0, forest.n_features), np.int64)
        is_direct = not (forest.preprocessing or holds_names(forest, no_rows, "X"))
        self._row_shape = (forest.n_features,) if is_direct else None
        self._records = RecordReader(forest)
        self._sum_rows = prepared_sums(forest, forest.n_features, self._engine)
        self._sum_records = self._sum_rows
        if (n_used := len(used_features(forest))) < forest.n_features:
            self._sum_records = prepared_sums(forest, n_used, self._engine)

    @property
    def forest(self) -> Forest:
        """The forest that answers."""
        return self._forest

    @property
    def engine(self) -> str:
        """The engine that takes rows from the host."""
        return self._engine

    def __call__(self, rows: Any) -> Array:
        """Predict for some rows, exactly as `predict` does.

        Parameters
        ----------
        rows : record, list of records, one row, or anything that `predict` takes
            A record maps each feature's name to its value, with None for a missing one. One row
            is a flat list or array of numbers.

        Returns
        -------
        array of float64
            Shape (n_rows,) for one output, else (n_rows, n_outputs). A record is one row.

        Examples
        --------
        >>> X = np.array([[0.0, 1.0], [1.0, 1.0]]).repeat(50, axis=0)
        >>> p = ww.Predictor(ww.boost(X, 10 * X[:, 0]))
        >>> p([1.0, 1.0]).round()
        array([10.])
        """
        if type(rows) is np.ndarray:
            if rows.ndim == 1 and rows.dtype.names is None:
                rows = rows[np.newaxis]
            fits = rows.shape[1:] == self._row_shape and rows.dtype in _FLOATS
            if fits and 0 < len(rows) <= FEW_ROWS:
                return self._finish(self._sum_rows(rows.astype(np.float64, order="C")))
        elif (record := as_record(rows)) is not None:
            return self._from_records((record,))
        elif isinstance(rows, list | tuple) and rows:
            if rows[0] is None or isinstance(rows[0], Real):
                cells = [np.nan if x is None else x for x in rows]
                if self._row_shape is None and str in map(type, cells):
                    return self._predict([cells])  # NumPy would turn them all into text
                return self(arrays.as_array(cells, "X", ndim=1))
            if (record := as_record(rows[0])) is not None:
                are_dicts = record is rows[0]
                return self._from_records(rows if are_dicts else [as_record(r) or r for r in rows])
        return self._predict(rows)

    def _from_records(self, records: Sequence[Any]) -> Array:
        rows = self._records.rows(records)
        if rows is None:
            return self._predict(records)
        return self._finish(self._sum_records(rows))

    def _finish(self, sums: HostArray) -> Array:
        return self._outputs.finish(sums, raw=self._raw)

    def _predict(self, X: Any) -> Array:
        engine = self._named or ("cuda" if arrays.on_device(X) else self._engine)
        return predict(self._forest, X, raw=self._raw, engine=engine)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Predictor, raw=self._raw, engine=self._named or "auto"), (self._forest,)

    def __repr__(self) -> str:
        return f"<Predictor on {self._engine} for {self._forest!r}>"
