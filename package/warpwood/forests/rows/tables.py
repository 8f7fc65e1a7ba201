"""Batches from a table in memory or in a file: columns are matched, and categories re-coded."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames
from warpwood.forests.rows import categories
from warpwood.forests.rows.categories import Categories
from warpwood.forests.rows.codes import CodeCheck
from warpwood.forests.rows.columns import check_width, rows_per_batch, used_features
from warpwood.forests.rows.frames import Frame
from warpwood.forests.rows.unseen import UnknownNames, Unseen
from warpwood.io.columns import Column
from warpwood.io.tables import Kind, Table
from warpwood.support.wording import listed


def match_columns(table: Table, names: Sequence[str] | None, n_columns: int) -> list[int]:
    """The position of each of the model's columns: by name where both sides have names."""
    if table.n_columns == 0:
        raise InputError(f"{table.name} is empty: it has no columns")
    if names is not None and is_named(table, names):
        positions = table.match(names)
        uses = Counter(positions)
        if alike := [name for name, at in zip(names, positions, strict=True) if uses[at] > 1]:
            raise InputError(f"{table.name} needs a column of its own for each of {listed(alike)}")
        return positions
    positions = table.filled_columns()
    if table.n_columns == n_columns and len(positions) < n_columns and table.names is None:
        return list(range(n_columns))  # what looked like a margin is a feature with no values yet
    lacking = "model has no feature names" if names is None else "columns have no names"
    advice = f". The {lacking}, so they match by position: give those columns only, in order"
    check_width(table.name, len(positions), n_columns, advice)
    return positions


def text_kind(names: Iterable[object]) -> Kind:
    """How to read a column of categories: its blanks matter only if a known name has some."""
    is_padded = any(isinstance(name, str) and name != name.strip() for name in names)
    return Kind.PADDED if is_padded else Kind.TEXT


def is_named(table: Table, names: Sequence[str]) -> bool:
    if isinstance(table, Frame) and not table.has_text_labels:
        return set(names) <= set(table.names or ())
    return table.names is not None


def batches(
    forest: Forest, table: Table, unseen: Unseen, *, progress: bool
) -> Iterator[tuple[HostArray, dict[int, UnknownNames]]]:
    """The used columns of each batch, and its unknown names by feature."""
    positions = match_columns(table, forest.feature_names, forest.n_features)
    not_numbers = []
    # A file's first rows say less about which features are categorical than the model does.
    if forest.inputs.unplaced_categories and (
        isinstance(table, Frame) or not forest.inputs.categories
    ):
        not_numbers = [f for f, at in enumerate(positions) if not table.holds_numbers(at)]
    names = forest.inputs.category_names(not_numbers)
    if not names:
        _refuse_numbers_that_may_be_names(forest, table)
    readers = {
        positions[feature]: _Reader(forest, table, positions[feature], feature, names.get(feature))
        for feature in used_features(forest).tolist()
    }
    kinds = {position: reader.kind for position, reader in readers.items()}
    step = rows_per_batch(len(readers))
    for batch in table.batches(kinds, progress=progress):
        for start in range(0, batch.n_rows, step):
            parts = [batch.columns[position].slice(start, step) for position in readers]
            lost = np.zeros(len(parts[0]), dtype=bool)
            unknown: dict[int, UnknownNames] = {}
            values = [
                reader.read(part, unknown, unseen)
                for reader, part in zip(readers.values(), parts, strict=True)
            ]
            for found in unknown.values():
                lost[found.rows] = True
            unseen.n_rows += int(np.count_nonzero(lost))
            exact = np.result_type(np.float32, *{column.dtype for column in values})
            yield np.stack(values, dtype=exact).T, unknown
    for reader in readers.values():
        reader.check.finish()


def _refuse_numbers_that_may_be_names(forest: Forest, table: Table) -> None:
    for names in forest.inputs.unplaced_categories:
        if names != tuple(range(len(names))) and Categories(names).some_look_like_numbers:
            shown = listed(list(map(str, names)))
            raise InputError(
                f"the model was trained on a column with the categories {shown}, "
                f"but LightGBM does not record which, and {table.name} does not show it. Pass a "
                "data frame with the categorical dtypes used in training, or an array of codes"
            )


class _Reader:
    """Turns one column into the numbers that the trees compare, by the rules of `Inputs`."""

    def __init__(
        self, forest: Forest, table: Table, position: int, feature: int, names: CategoryNames | None
    ) -> None:
        self._in_file = not isinstance(table, Frame)
        self._feature, self._name = feature, table.describe(position)
        self._place = f"{table.name}, {self._name},"
        self._own_codes = forest.inputs.frame_codes
        self._cut_names = forest.inputs.cut_names.get(feature)
        self.check = CodeCheck(forest, feature, names, self._place, table.was_categorical(position))
        self._categories = None
        self.kind = Kind.NUMBER
        if names is not None:
            known = forest._cached((Categories, names), lambda: Categories(names))
            # Numbers are codes already, unless they can be names. In a file, "12" may be either.
            may_be_names = known.some_look_like_numbers if self._in_file else known.are_numbers
            if may_be_names or not table.holds_numbers(position):
                self._categories = known
                self.kind = Kind.NUMBER if known.are_small_numbers else text_kind(names)

    def read(self, column: Column, found: dict[int, UnknownNames], unseen: Unseen) -> HostArray:
        if self._categories is None:
            values = categories.numbers(column, self._place, own_codes=self._own_codes)
            self.check.see(column, values, unseen)
            return values
        coded, known = categories.coded(column, self._place), self._categories
        if self._cut_names is not None:
            known = Categories(self._cut_names.restored(coded.dictionary.to_pylist()))
        codes, unknown, example = known.recode(coded, self._in_file)
        if unknown.any():
            rows = np.flatnonzero(unknown)
            found[self._feature] = UnknownNames(rows, coded.take(rows))
            unseen.examples.setdefault(self._name, example)
        return codes
