"""The columns that a monitor watches: those that the trees split on, or a Pipeline's inputs.

Every column is read as numbers. A category that the model lists is its place in that list, and any
other text is its hash, unless it spells a number.
"""

import math
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.branches.conditions import categorical_features, feature_name, number
from warpwood.forests.branches.wording import brief
from warpwood.forests.drift.unseen import NAME_CHARACTERS
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, category_name
from warpwood.forests.lineage import sources_of
from warpwood.forests.rows import Batch
from warpwood.forests.rows.columns import UnknownNames, columns_of, used_features
from warpwood.forests.rows.fitted_steps import columns_read, encoded_columns
from warpwood.support.wording import quoted

LARGEST = float(np.finfo(np.float32).max)  # stands for infinity, so that differences are finite


def show_number(value: float) -> str:
    return brief(value if abs(value) < LARGEST else value * math.inf)


def hashed(name: object) -> float:
    """A whole number that float32 holds exactly."""
    return float(zlib.crc32(str(name)[:NAME_CHARACTERS].encode(errors="replace")) >> 8)


@dataclass(frozen=True)
class WatchedColumn:
    name: str
    #: Its number among the model's features, or among a Pipeline's inputs.
    key: int
    nominal: bool
    #: The model's own list of its categories, if there is one.
    categories: CategoryNames = ()
    #: What a history adds: names by their hashes, and the commonest one that is unseen now.
    names: Mapping[float, str] = field(default_factory=dict)
    unseen_example: tuple[str, ...] = ()

    def label(self, value: float) -> str:
        if not self.nominal:
            return show_number(value)
        listed = float(value).is_integer() and 0 <= value < len(self.categories)
        name = self.categories[int(value)] if listed else self.names.get(value)
        if name is None:
            return "#" * bool(self.categories or self.names) + number(value)
        return str(name)

    def show(self, value: float) -> str:
        """A value as a sentence has it."""
        return quoted(self.label(value)) if self.categories or self.names else self.label(value)


class Selection(NamedTuple):
    """Some of a column's rows: "missing", "unseen", "fractional", "among" or "outside" values."""

    test: str
    values: tuple[float, ...] = ()

    def holds(self, values: HostArray, unseen: HostArray | bool = False) -> HostArray:
        if self.test == "among":
            return np.isin(values, self.values)
        if self.test == "outside":
            return np.asarray((values < self.values[0]) | (values > self.values[1]))
        if self.test == "fractional":
            return np.asarray(values > np.floor(values))
        return np.asarray(np.isnan(values) & (unseen == (self.test == "unseen")))


class Watch:
    """How one model's batches give its watched columns."""

    def __init__(self, forest: Forest) -> None:
        nominal, steps = set(categorical_features(forest).tolist()), forest.preprocessing
        self._forest, used = forest, used_features(forest).tolist()
        self.missing = math.nan if forest.inputs.missing is None else forest.inputs.missing
        self.columns = self.features = [
            WatchedColumn(
                feature_name(forest, f), f, f in nominal, forest.inputs.categories.get(f, ())
            )
            for f in used
        ]
        #: Whether the columns are a Pipeline's inputs. They are unless it does not count them.
        self.of_inputs = bool(steps and steps.n_columns)
        #: For each used feature, the places among `columns` of those that it derives from.
        self.sources: dict[int, tuple[int, ...]] = {f: (i,) for i, f in enumerate(used)}
        if steps and steps.n_columns:
            sources: dict[int, Sequence[int]] = dict.fromkeys(used, ())
            with suppress(InputError):  # a step that cannot be traced may use all that it reads
                sources = {feature: sources_of(forest)[feature] for feature in used}
            keys = sorted({key for own in sources.values() for key in own})
            keys = keys or list(columns_read(steps) or range(steps.n_columns))
            known, names = encoded_columns(steps), input_names(forest)
            self.columns = [
                WatchedColumn(
                    names[key],
                    key,
                    key in known or key in steps.text_columns,
                    tuple(map(category_name, known.get(key, ()))),
                )
                for key in keys
            ]
            place = {key: i for i, key in enumerate(keys)}
            self.sources = {f: tuple(place[key] for key in own) for f, own in sources.items()}
        #: For each used feature, the one column that it derives from, or -1.
        self.owners = np.array([own[0] if len(own) == 1 else -1 for own in self.sources.values()])

    def applies_to(self, scores: object) -> bool:
        """Whether a period has these columns. One without scores, of format 1, has the features."""
        return scores is not None or not self.of_inputs

    def places_in(self, batch: Batch) -> HostArray:
        """Of the features."""
        return columns_of(self._forest, used_features(self._forest), batch.values.shape[1])

    def read(
        self, batch: Batch
    ) -> tuple[HostArray, dict[int, UnknownNames], dict[int, UnknownNames]]:
        """The columns as a matrix; and by key, their unseen names and their hashed ones."""
        if not self.of_inputs:
            return arrays.to_host(batch.values)[:, self.places_in(batch)], dict(batch.unknown), {}
        values = np.empty((len(batch.values), len(self.columns)), order="F")
        unseen, names = {}, {}
        for i, column in enumerate(self.columns):
            values[:, i], unknown, text = self._read(column, batch.inputs[column.name])
            if unknown is not None:
                unseen[column.key] = unknown
            if text is not None:
                names[column.key] = text
        for feature, unknown in batch.unknown.items():  # of a column that the steps passed on
            if len(own := self.sources.get(feature, ())) == 1:
                values[unknown.rows, own[0]] = np.nan
                unseen.setdefault(self.columns[own[0]].key, unknown)
        return values, unseen, names

    def _read(
        self, column: WatchedColumn, cells: Any
    ) -> tuple[HostArray, UnknownNames | None, UnknownNames | None]:
        import pyarrow as pa

        from warpwood.forests.rows import categories

        cells, names = cells.combine_chunks(), column.categories
        if pa.types.is_dictionary(cells.type):
            cells = categories.coded(cells, column.name).dictionary_decode()
        if pa.types.is_null(cells.type) or (categories.is_plain(cells) and not column.nominal):
            return categories.numbers(cells, column.name, own_codes=False), None, None
        if (
            pa.types.is_temporal(cells.type) and not names
        ):  # it is new each day, unless it is missing
            return np.where(cells.is_valid(), 0, np.nan), None, None
        coded = categories.coded(cells, column.name)
        if names:
            known = self._forest._cached((Watch, column.key), lambda: categories.Categories(names))
            codes, unknown, _ = known.recode(coded, True)
            rows = np.flatnonzero(unknown)
            return codes, UnknownNames(rows, coded.take(rows)) if len(rows) else None, None
        spellings = coded.dictionary.to_pylist()
        values, is_name = np.array([*map(hashed, spellings), np.nan]), np.ones(len(spellings), bool)
        # A text file gives numbers as text where their first cells are blank.
        for i, spelling in enumerate(() if column.nominal else spellings):
            with suppress(ValueError):
                values[i], is_name[i] = float(str(spelling)), False
        codes = np.asarray(coded.indices.cast(pa.int64()).fill_null(-1))
        rows = np.flatnonzero(np.append(is_name, False)[codes])
        return values[codes], None, UnknownNames(rows, coded.take(rows))

    def selected(self, batch: Batch, wanted: Sequence[tuple[int, Selection]]) -> list[HostArray]:
        """For each place among `columns` and selection, which rows of `batch` it holds."""
        values, unknown, _ = self.read(batch)
        with np.errstate(over="ignore"):
            values = values.astype(np.float32)
        values = np.where(
            values == np.float32(self.missing), np.nan, values.clip(-LARGEST, LARGEST)
        )
        masks = []
        for place, selection in wanted:
            unseen = np.zeros(len(values), dtype=bool)
            if found := unknown.get(self.columns[place].key):
                unseen[found.rows] = True
            masks.append(selection.holds(values[:, place].astype(np.float64), unseen))
        return masks


def input_names(forest: Forest) -> list[str]:
    """Of all the columns that could be watched."""
    if forest.preprocessing and (n_columns := forest.preprocessing.n_columns):
        return list(forest.input_names or (f"x[{i}]" for i in range(n_columns)))
    return [feature_name(forest, feature) for feature in range(forest.n_features)]


def watch_of(forest: Forest) -> Watch:
    return forest._cached(Watch, lambda: Watch(forest))
