"""Arrow columns as numbers: plain ones as they are, and categories by the model's own codes."""

import math
from contextlib import suppress
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.inputs import CategoryNames, category_name, plain_interval
from warpwood.forests.rows.frames import is_numeric
from warpwood.io.columns import Column, to_numpy
from warpwood.io.tables import MISSING

_UNKNOWN = -1
_EXACT_IN_FLOAT32 = 2**24


def is_plain(column: Column) -> bool:
    return is_numeric(column.type)


def numbers(column: Column, place: str, *, own_codes: bool) -> HostArray:
    """A column for which the model has no category names. Nulls become NaN."""
    if pa.types.is_dictionary(column.type):
        column = column.indices if own_codes else column.dictionary_decode()
    if not is_plain(column):
        raise InputError(
            f"{place} has type {column.type}, but the model takes numbers there: it has no "
            "category names for that feature. Encode the column as it was for training"
        )
    stored = column.type
    narrow = pa.types.is_null(stored) or stored == pa.float32() or stored.bit_width <= 16
    if pa.types.is_decimal(stored):
        column = column.cast(pa.string())  # Arrow's direct cast does not round correctly
    wanted = pa.float32() if narrow else pa.float64()
    return to_numpy(column if stored == wanted else column.cast(wanted, safe=False))


def coded(column: Column, place: str) -> Column:
    """`column` as a dictionary of names and each row's position in it."""
    try:
        if not pa.types.is_dictionary(column.type):
            column = column.dictionary_encode()
        if pa.types.is_string_view(column.type.value_type):  # Arrow cannot `take` from these
            return column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
    except pa.ArrowException as error:
        raise InputError(f"{place} has type {column.type}, so it holds no categories") from error
    return column


class Categories:
    """One feature's category names, and the code of each."""

    def __init__(self, names: CategoryNames) -> None:
        self._codes = {name: code for code, name in enumerate(names) if name is not None}
        self._dtype = np.float32 if len(names) <= _EXACT_IN_FLOAT32 else np.float64
        self.are_numbers = bool(self._codes) and str not in set(map(type, self._codes))
        self.are_small_numbers = self.are_numbers and all(map(_fits_a_double, self._codes))
        self.some_look_like_numbers = any(_as_number(name) is not None for name in self._codes)
        # What a name turns into when a file is saved: text, padded or decomposed, or a number.
        self._respelled: dict[object, int] = {}
        for name, code in self._codes.items():
            spelling = _respelled(name)
            self._respelled[spelling] = _UNKNOWN if spelling in self._respelled else code

    def recode(self, column: Column, in_file: bool) -> tuple[HostArray, HostArray, str]:
        """A `coded` column's codes; which rows hold an unknown name, and so NaN; and one such."""
        null = len(column.dictionary)
        entries = np.asarray(column.indices.cast(pa.int64()).fill_null(null))
        present = np.flatnonzero(np.bincount(entries, minlength=null)[:null])
        names = column.dictionary.take(present).to_pylist()
        codes = np.full(null + 1, np.nan, dtype=self._dtype)
        codes[present] = [self._code(name, in_file) for name in names]
        unknown = codes == _UNKNOWN
        example = names[int(unknown[present].argmax())] if names else ""
        codes[unknown] = np.nan
        return codes[entries], unknown[entries], str(example)

    def _code(self, name: Any, in_file: bool) -> float:
        if name is None or name != name:
            return np.nan
        name = category_name(name)
        if name in self._codes or not in_file:
            return self._codes.get(name, _UNKNOWN)
        code = self._respelled.get(_respelled(name), _UNKNOWN)
        return np.nan if code == _UNKNOWN and str(name).strip() in MISSING else code


def _as_number(name: Any) -> float | None:
    with suppress(ValueError, OverflowError):
        if math.isfinite(number := float(name)):
            return number
    return None


def _fits_a_double(name: Any) -> bool:
    number = _as_number(name)
    return number is not None and abs(number) < 2**53


def _respelled(name: Any) -> object:
    if _fits_a_double(name):
        return _as_number(name)
    return plain_interval(normalize("NFC", str(name).strip()))
