"""Records, which map each feature's name to one value, as rows.

A list of records means what a data frame of them would. Numbers, known categories and missing
values are read here directly; anything else goes to the reader of tables, with its warnings.
"""

import math
import struct
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryName, category_name
from warpwood.forests.rows import categories, tables
from warpwood.forests.rows.columns import used_features
from warpwood.forests.rows.fitted_steps import columns_read
from warpwood.forests.rows.frames import Frame
from warpwood.runtime.loading import load

REMEMBERED_LAYOUTS = 256  # sets of keys, in their order


def is_record(value: object) -> bool:
    """Whether `value` maps names to single values, where a table would map them to columns."""
    if not (type(value) is dict or isinstance(value, Mapping)):
        return False
    for cell in value.values():  # noqa: SIM110  (quicker than a generator)
        if not hasattr(cell, "__len__") or isinstance(cell, str):
            return True
    return False


class RecordReader:
    def __init__(self, forest: Forest) -> None:
        inputs, self._forest = forest.inputs, forest
        self._used = used_features(forest).tolist()
        self._format = struct.Struct(f"{len(self._used)}d")
        self._codes: list[tuple[int, dict[CategoryName, int]]] = [
            (column, {name: code for code, name in enumerate(names) if name is not None})
            for column, names in enumerate(map(inputs.categories.get, self._used))
            if names is not None
        ]
        # The reader of tables works these models' categories out from whole columns.
        unplaced = inputs.unplaced_categories and not inputs.categories
        self._is_direct = not (forest.preprocessing or inputs.cut_names or unplaced)
        self._keys = lru_cache(REMEMBERED_LAYOUTS)(self._match)
        self._getter = lru_cache(REMEMBERED_LAYOUTS)(self._make_getter)
        _import_the_reader_of_tables()

    def rows(self, records: Sequence[Any]) -> HostArray | None:
        """The features that the trees use, as float64; or None if `table` must be used."""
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
        return rows

    def _coded(self, row: list[Any]) -> list[Any]:
        for column, codes in self._codes:
            name = row[column]
            if name is None or name != name:
                row[column] = math.nan
            else:
                row[column] = codes[name if name in codes else category_name(name)]
        return row

    def table(self, records: Sequence[Any]) -> dict[str, Any]:
        """The model's columns. A record that lacks one is refused: it may be a misspelling."""
        rows, names = [], None
        for index, record in enumerate(records):
            if not isinstance(record, Mapping):
                raise InputError(f"record {index} must be a dict, not {type(record).__name__}")
            try:
                keys = self._keys(tuple(record))
            except InputError as error:
                raise InputError(f"record {index}: {error}") from error
            rows.append([record[key] for key in keys])
            names = names or list(map(str, keys))
        columns = zip(names or (), zip(*rows, strict=True), strict=True)
        return {name: _column(cells, name) for name, cells in columns}

    def _match(self, keys: tuple[Hashable, ...]) -> list[Hashable]:
        """The key of each of the model's columns, by the rules for a data frame's."""
        forest, steps = self._forest, self._forest.preprocessing
        names, n_columns = forest.feature_names, forest.n_features
        if steps is not None:
            names, n_columns = steps.column_names, steps.n_columns or len(keys)
            if names is not None and (read := columns_read(steps)):
                names, n_columns = tuple(names[column] for column in read), len(read)
        positions = tables.match_columns(Frame("it", keys, ()), names, n_columns)
        if names is None:
            warnings.warn(
                "the model has no feature names, so a record's values are taken in the order of "
                "its keys. Pass a list of values to say that this is meant",
                RuntimeWarning,
                stacklevel=2,
            )
        return [keys[position] for position in positions]

    def _make_getter(self, keys: tuple[Hashable, ...]) -> Callable[[Any], Sequence[Any]]:
        matched = self._keys(keys)
        getter = itemgetter(*(matched[feature] for feature in self._used))
        return getter if len(self._used) > 1 else lambda record: (getter(record),)


def _import_the_reader_of_tables() -> None:
    """Both it and Arrow leave imports until they are first used, which would stall a request."""
    load("warpwood.forests.rows.pipeline")
    categories.numbers(_column([0], ""), "", own_codes=False)


def _column(cells: Sequence[Any], name: str) -> Any:
    # Arrow has no type for the intervals of `pandas.cut`.
    cells = [category_name(cell) if hasattr(cell, "closed") else cell for cell in cells]
    try:
        return pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError, ValueError, OverflowError) as error:
        raise InputError(f"the records' {name!r} must hold values of one type: {error}") from error
