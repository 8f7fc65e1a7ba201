"""The short way from records, which map each feature's name to one value, to rows.

A list of records means what a data frame of them would. Numbers, known categories and missing
values are read here directly; anything else is left to the reader of tables.
"""

import math
import struct
import warnings
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import lru_cache
from operator import itemgetter
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import category_name
from warpwood.forests.rows import categories, codes, matching
from warpwood.forests.rows.columns import used_features
from warpwood.forests.rows.fitted_steps import layout_of
from warpwood.forests.rows.frame_table import FrameTable
from warpwood.io.frames import Frame
from warpwood.runtime.loading import load
from warpwood.support.wording import listed

REMEMBERED_LAYOUTS = 256  # sets of keys, in their order

_Keys = tuple[Hashable, ...]


class RecordReader:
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
            (self._used.index(feature), codes.highest_code(named))
            for feature, named in codes.codes_in_splits(forest).items()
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
        _import_the_reader_of_tables()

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


def _import_the_reader_of_tables() -> None:
    """Do now the imports that the table reader and Arrow would otherwise do during a request."""
    load("warpwood.forests.rows.pipeline")
    load("warpwood.forests.rows.tables")
    categories.numbers(Frame("", [""], [[0]]).arrow(0), "", own_codes=False)
