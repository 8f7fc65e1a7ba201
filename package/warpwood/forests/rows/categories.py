"""Arrow columns as numbers: plain ones as they are, and categories by the model's own codes."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs, category_name, plain_interval
from warpwood.forests.rows.columns import Batch, columns_of
from warpwood.io.columns import Column, to_numpy
from warpwood.io.tables import MISSING, Kind
from warpwood.io.tables.parquet import is_numeric
from warpwood.support.wording import listed

UNKNOWN = -1
_EXACT_IN_FLOAT32 = 2**24
_DATE_OR_INTERVAL = re.compile(r"\d{4}-\d\d-\d\d|[(\[]")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d($|[ T]\d\d:)")
_IDLE_DIGITS = re.compile(r"(?<=\d:\d\d:\d\d)\.0+$")  # which a time of day gains in a file
_FLAGS = {"true": 1, "false": 0}
_NO_NAMES = "The model has no names for its categories, and goes by their order"
_PANDAS_NULL = -1  # the code that pandas gives a missing value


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
        self.names = {n: code for code, n in enumerate(names) if n is not None and n == n}
        self._dtype = np.float32 if len(names) <= _EXACT_IN_FLOAT32 else np.float64
        self.are_numbers = bool(self.names) and str not in set(map(type, self.names))
        self.are_small_numbers = self.are_numbers and all(map(_fits_a_double, self.names))
        numbers = [number for number in map(_as_number, self.names) if number is not None]
        self.some_look_like_numbers = bool(numbers)
        #: Whether some names are words, and no name could be taken for a code.
        self.admit_codes = len(numbers) < len(self.names) and not any(
            0 <= number < len(names) for number in numbers
        )
        # The blanks around a cell matter only if a known name has some.
        is_padded = any(isinstance(name, str) and name != name.strip() for name in self.names)
        self.text_kind = Kind.PADDED if is_padded else Kind.TEXT
        # What a name turns into when a file is saved: text, padded or decomposed, or a number.
        self._respelled: dict[object, int] = {}
        for name, code in self.names.items():
            spelling = _respelled(name)
            self._respelled[spelling] = UNKNOWN if spelling in self._respelled else code
        twins = {_rounded_twin(name): code for name, code in self.names.items()}
        twins = {n: code for n, code in twins.items() if n is not None and n not in self._respelled}
        self.has_rounded_twins = bool(twins)
        self._respelled.update(twins.items())

    def by_name_or_number(self) -> dict[object, int]:
        """The codes of the names, and of the numbers that can stand for only one of them."""
        spellings = self._respelled.items()
        numbers = {n: code for n, code in spellings if isinstance(n, float) and code != UNKNOWN}
        return dict([*numbers.items(), *self.names.items()])

    def refuse_unclear_numbers(self, column: Column, place: str, n_codes: int) -> None:
        """Among names that are text, a `coded` number may fit two, or fit none but be a code."""
        for number in () if self.are_numbers else column.dictionary.to_pylist():
            if self.code(number, as_written=False) == UNKNOWN and (
                _respelled(number) in self._respelled or 0 <= number < n_codes
            ):
                raise InputError(
                    f"{place} holds the number {number}, which does not name one of the model's "
                    f"categories ({listed(list(map(str, self.names)))}). Pass them as text"
                )

    def recode(self, column: Column, as_written: bool) -> tuple[HostArray, HostArray, str]:
        """A `coded` column's codes; which rows hold an unknown name, and so NaN; and one such."""
        null = len(column.dictionary)
        entries = np.asarray(column.indices.cast(pa.int64()).fill_null(null))
        present = np.flatnonzero(np.bincount(entries, minlength=null)[:null])
        names = column.dictionary.take(present).to_pylist()
        codes = np.full(null + 1, np.nan, dtype=self._dtype)
        codes[present] = [self.code(name, as_written) for name in names]
        unknown = codes == UNKNOWN
        example = names[int(unknown[present].argmax())] if names else ""
        codes[unknown] = np.nan
        return codes[entries], unknown[entries], str(example)

    def code(self, name: Any, as_written: bool) -> float:
        """NaN for a missing value, and `UNKNOWN` for a name that is not among these.

        Text that is `as_written` in a text file may be spelt in more ways than stored text.
        """
        if name is None or name != name:
            return np.nan
        is_stored_text = isinstance(name, str) and not (as_written or self.are_numbers)
        if is_stored_text and not _DATE_OR_INTERVAL.match(name):
            return self.names.get(name, UNKNOWN)
        if (name := category_name(name)) in self.names:
            return self.names[name]
        code = self._respelled.get(_respelled(name), self.names.get(str(name), UNKNOWN))
        return np.nan if code == UNKNOWN and str(name).strip() in MISSING else code


def _as_number(name: Any) -> float | None:
    with suppress(ValueError, OverflowError):
        if math.isfinite(number := float(_FLAGS.get(str(name).lower(), name))):
            return number
    return None


def _fits_a_double(name: Any) -> bool:
    number = _as_number(name)
    return number is not None and abs(number) < 2**53


def _rounded_twin(name: object) -> float | None:
    """0.1 for the float32 nearest to it, which is how a file spells that; and the other way."""
    if not isinstance(name, float) or not abs(name) < _EXACT_IN_FLOAT32:
        return None
    single = np.float32(name)
    exact, spelt = float(single), float(str(single))
    return {exact: spelt, spelt: exact}.get(name)


def with_float32_categories(batch: Batch) -> Batch:
    """Match `_rounded_twin`s from text where a model has no names, and splits on the values."""
    forest = batch.forest

    def find() -> dict[int, HostArray]:
        members = forest.nodes.members
        owners = np.repeat(forest.nodes.feature, forest.nodes.set_size)
        fractions = np.unique(members[members != np.floor(members)]).tolist()
        twinned = [n for n in fractions if _rounded_twin(n) not in (None, n)]
        is_rounded = np.isin(members, [n for n in twinned if float(np.float32(n)) == n])
        return {f: np.unique(members[is_rounded & (owners == f)]) for f in set(owners[is_rounded])}

    if not (rounded := forest._cached(with_float32_categories, find)):
        return batch
    values = batch.values.copy()
    places = columns_of(forest, np.array(list(rounded)), values.shape[1])
    for at, members in zip(places, rounded.values(), strict=True):
        with np.errstate(all="ignore"):
            single = values[:, at].astype(np.float32)
        values[:, at] = np.where(np.isin(single, members), single, values[:, at])
    return batch._replace(values=values)


def _respelled(name: Any) -> object:
    if _fits_a_double(name):
        return _as_number(name)
    if _MOMENT.match(text := str(name).strip()):
        with suppress(ValueError):  # each writer has its own way with midnight and time zones
            return datetime.fromisoformat(text)
    return plain_interval(normalize("NFC", _IDLE_DIGITS.sub("", text)))


def checked_codes(values: HostArray, names: CategoryNames, inputs: Inputs, place: str) -> HostArray:
    """Numbers that stand for categories whose names are words."""
    present = _present(values, inputs)
    if (stray := (present < 0) | (present >= len(names)) | (present > np.floor(present))).any():
        raise InputError(
            f"{place} holds numbers such as {present[stray][0]:.15g}, but the model was trained "
            f"on the categories {_shown(names)}, whose codes run from 0 to {len(names) - 1}. "
            "Pass the categories as text"
        )
    return np.where(values == _PANDAS_NULL, np.nan, values)


def _present(values: HostArray, inputs: Inputs) -> HostArray:
    low, high = inputs.missing_range or (np.inf, -np.inf)
    return np.asarray(values[(values != _PANDAS_NULL) & ((values < low) | (values > high))])


def codes_in_splits(forest: Forest) -> dict[int, HostArray]:
    """The codes that splits name, for each categorical feature that has no names.

    LightGBM is left out: it keeps the names of a frame's categories, so its codes were the values.
    """

    def find() -> dict[int, HostArray]:
        if forest.library == "lightgbm" or not forest.inputs.frame_codes:
            return {}
        owners = np.repeat(forest.nodes.feature, forest.nodes.set_size)
        nameless = set(np.unique(owners).tolist()) - set(forest.inputs.categories)
        return {feature: np.unique(forest.nodes.members[owners == feature]) for feature in nameless}

    return forest._cached(codes_in_splits, find)


def highest_code(named: HostArray) -> float:
    return max(float(named[-1]), 1)  # a split of two categories need only name the first


class CodeCheck:
    """Watches one feature that has no category names, through all the tables of a stream."""

    def __init__(self, forest: Forest, feature: int, place: str) -> None:
        self._inputs, self._place = forest.inputs, place
        self._named = codes_in_splits(forest).get(feature)
        self._categories: list[Any] = []  # of the categorical columns that gave their codes
        self._decoded = np.empty(0)  # the values of columns that were once categorical
        self._lowest, self._highest = np.inf, -np.inf  # of plain numbers

    def see(self, column: Column, values: HostArray, was_categorical: bool) -> None:
        if pa.types.is_dictionary(column.type):
            own, earlier = column.dictionary.to_pylist(), self._categories
            if own[: len(earlier)] != earlier[: len(own)]:
                raise InputError(disagreement(self._place, own, earlier))
            earlier += own[len(earlier) :]
        elif was_categorical:
            self._decoded = np.union1d(self._decoded, values[~np.isnan(values)])
        elif self._named is not None and len(present := _present(values, self._inputs)):
            self._lowest = min(self._lowest, present.min())
            self._highest = max(self._highest, present.max())

    def finish(self) -> None:
        check_values_are_codes(self._place, self._decoded)
        if self._named is None or self._highest <= (last := highest_code(self._named)):
            return
        # Splits need not name the last codes, so a number beyond them is no proof by itself.
        is_shifted = self._lowest > 0 and (self._named[0] == 0 or self._highest > last + 1)
        if is_shifted or self._highest > 4 * (last + 2):
            raise InputError(
                f"{self._place} holds numbers from {self._lowest:.15g} to {self._highest:.15g}, "
                f"but the model's splits have the category codes {_shown(self._named)}. "
                f"{_NO_NAMES}. Give the column the categorical dtype that it had in training, or "
                "pass an array if these are codes"
            )


def check_values_are_codes(place: str, values: HostArray) -> None:
    """A file gives a categorical column's values, which are its codes only if 0, 1, 2, ..."""
    if (values != np.arange(len(values))).any():
        raise InputError(
            f"{place} was categorical, but the file gives its values ({_shown(values)}) "
            f"and not their codes. {_NO_NAMES}. Pass a data frame with the dtypes used in "
            "training, or save the column's codes instead (in pandas, .cat.codes)"
        )


def disagreement(place: str, own: Sequence[Any], earlier: Sequence[Any]) -> str:
    return (
        f"{place} has the categories {_shown(own)}, but earlier rows had {_shown(earlier)}. "
        f"{_NO_NAMES}. Give it the categorical dtype that it had in training"
    )


def _shown(categories: Any) -> str:
    return listed([f"{name:.15g}" if isinstance(name, float) else str(name) for name in categories])
