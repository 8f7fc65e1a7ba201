"""`Predictor`: a forest made ready to answer one request after another."""

import math
import struct
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from numbers import Real
from operator import itemgetter
from typing import Any

import numpy as np

from warpwood import arrays, device, scalars
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import category_name
from warpwood.forests.rows import categories, matching
from warpwood.forests.rows.columns import holds_names, used_features
from warpwood.forests.rows.fitted_steps import layout_of
from warpwood.forests.rows.matching import FrameTable
from warpwood.forests.traversal import checked_forest, predict
from warpwood.forests.traversal.dispatch import TRAVERSAL, steps_per_row
from warpwood.io.frames import Frame, as_record
from warpwood.runtime.loading import load
from warpwood.support.wording import listed

FEW_ROWS = 32  # more repay the set-up of the kernel that takes rows in tiles
REMEMBERED_LAYOUTS = 256  # sets of keys, in their order

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_Keys = tuple[Hashable, ...]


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
        self._records = _RecordReader(forest)
        self._sum_rows = _prepared_sums(forest, forest.n_features, self._engine)
        self._sum_records = self._sum_rows
        if (n_used := len(used_features(forest))) < forest.n_features:
            self._sum_records = _prepared_sums(forest, n_used, self._engine)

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
                sums = self._sum_rows(rows.astype(np.float64, order="C"))
                return self._outputs.finish(sums, raw=self._raw)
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
        return self._outputs.finish(self._sum_records(rows), raw=self._raw)

    def _predict(self, X: Any) -> Array:
        engine = self._named or ("cuda" if arrays.on_device(X) else self._engine)
        return predict(self._forest, X, raw=self._raw, engine=engine)

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Predictor, raw=self._raw, engine=self._named or "auto"), (self._forest,)

    def __repr__(self) -> str:
        return f"<Predictor on {self._engine} for {self._forest!r}>"


def _prepared_sums(
    forest: Forest, n_columns: int, engine: device.Engine
) -> Callable[[HostArray], HostArray]:
    """A function from new float64 rows to their sums of leaves. `predict` is made ready too."""
    module: Any = TRAVERSAL.module(engine)

    def sums_of_many(rows: HostArray, forest: Forest = forest) -> HostArray:
        sums = np.empty((len(rows), forest.n_outputs))
        module.sum_leaves(forest, rows, sums)
        return sums

    steps_per_row(forest)
    for variant in (forest, forest._for_sparse_rows):
        for dtype in (np.float32, np.float64):
            sums_of_many(np.zeros((1, n_columns), dtype), variant)
    if engine != "numba":
        return sums_of_many
    sums_of_few = module.few_rows_summer(forest, n_columns)
    return lambda rows: sums_of_few(rows) if len(rows) <= FEW_ROWS else sums_of_many(rows)


class _RecordReader:
    """The short way from records, which map each feature's name to one value, to rows.

    A list of records means what a data frame of them would. Numbers, known categories and missing
    values are read here directly; anything else is left to the reader of tables.
    """

    def __init__(self, forest: Forest) -> None:
        inputs, self._layout = forest.inputs, layout_of(forest, forest.preprocessing)
        self._used = used_features(forest).tolist()
        self._format = struct.Struct(f"{len(self._used)}d")
        self._codes = [
            (column, categories.Categories(names).by_name_or_number())
            for column, names in enumerate(map(inputs.categories.get, self._used))
            if names is not None
        ]
        self._highest_codes = [
            (self._used.index(feature), categories.highest_code(named))
            for feature, named in categories.codes_in_splits(forest).items()
        ]
        # The reader of tables works these models' categories out from whole columns.
        unplaced = inputs.unplaced_categories and not inputs.categories
        self._is_direct = not (forest.preprocessing or inputs.cut_names or unplaced)
        self._statistics, self._wanted = forest._statistics, self._used
        if self._statistics is not None:  # CatBoost's, which take all the inputs as they are
            self._wanted = list(range(forest._n_inputs))
            self._statistics.transform(np.zeros((1, forest._n_inputs)))  # this builds its index
        self._getter = lru_cache(REMEMBERED_LAYOUTS)(self._make_getter)
        self._check_order = lru_cache(REMEMBERED_LAYOUTS)(self._refuse_another_order)
        self._first_order: _Keys = ()
        # Do now the imports that the table reader and Arrow would otherwise do during a request.
        load("warpwood.forests.rows.pipeline")
        load("warpwood.forests.rows.tables")
        categories.numbers(Frame("", [""], [[0]]).arrow(0), "", own_codes=False)

    def rows(self, records: Sequence[Any]) -> HostArray | None:
        """The features that the trees use, as float64; or None if the general reader is needed."""
        try:
            if self._layout.names is None:
                self._check_order(first := tuple(records[0]))
                if len(records) > 1 and any(tuple(record) != first for record in records):
                    return None
        except TypeError:
            return None
        if self._statistics is not None:
            with suppress(InputError, TypeError, ValueError, AttributeError):
                cells = [self._getter(tuple(record.keys()))(record) for record in records]
                features = self._statistics.transform(np.array(cells, dtype=object))
                return features[:, self._used].astype(np.float64, order="C")
        if not self._is_direct:
            return None
        rows = np.empty((len(records), len(self._used)))
        memory: Any = rows  # NumPy declares its arrays to be buffers only from Python 3.12
        try:
            for index, record in enumerate(records):
                row = self._getter(tuple(record.keys()))(record)
                if self._codes:
                    row = self._coded(list(row))
                try:  # unlike NumPy, this refuses text
                    self._format.pack_into(memory, index * self._format.size, *row)
                except struct.error:
                    row = [math.nan if cell is None else cell for cell in row]
                    self._format.pack_into(memory, index * self._format.size, *row)
        except (struct.error, KeyError, TypeError, ValueError, AttributeError):
            return None
        for column, highest in self._highest_codes:
            if (rows[:, column] > highest).any():
                return None
        return rows

    def _coded(self, row: list[Any]) -> list[Any]:
        for column, known in self._codes:
            name = row[column]
            if name is None or name != name:
                row[column] = math.nan
            else:
                row[column] = known[name if name in known else category_name(name)]
        return row

    def _make_getter(self, keys: _Keys) -> Callable[[Any], Sequence[Any]]:
        positions = matching.match_inputs(self._layout, _header(keys))
        getter = itemgetter(*(keys[positions[column]] for column in self._wanted))
        return getter if len(self._wanted) > 1 else lambda record: (getter(record),)

    def _refuse_another_order(self, keys: _Keys) -> None:
        """For a model without names. No answer may depend on which request came first."""
        if matching.names_to_match(self._layout, _header(keys)):
            return
        matching.match_inputs(self._layout, _header(keys))
        if keys != self._first_order and set(keys) == set(self._first_order):
            raise InputError(
                f"this record has the keys {listed(list(map(str, keys)))}, but an earlier one had "
                "them in another order, and the model has no feature names. Pass a list of values, "
                "or call the keys 'x[0]', 'x[1]' and so on"
            )
        self._first_order = self._first_order or keys
        warnings.warn(
            "the model has no feature names, so a record's values are taken in the order of "
            "its keys. Pass a list of values to say that this is meant",
            RuntimeWarning,
            stacklevel=2,
        )


def _header(keys: _Keys) -> FrameTable:
    return FrameTable(Frame("record 0: it", keys, ()))
