"""Batches from a table in memory or in a file, whose categories become the model's codes."""

from collections.abc import Iterator

import numpy as np

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames
from warpwood.forests.rows import categories
from warpwood.forests.rows.categories import Categories, CodeCheck, checked_codes
from warpwood.forests.rows.columns import Batch, UnknownNames, Unseen, rows_per_batch, used_features
from warpwood.forests.rows.matching import FrameTable, Selection
from warpwood.io.columns import Column
from warpwood.io.tables import Kind, Table
from warpwood.support.wording import listed


def batches(
    forest: Forest, selection: Selection, unseen: Unseen, *, progress: bool
) -> Iterator[Batch]:
    """Batches of the features that the trees use."""
    table, positions = selection.table, selection.inputs
    not_numbers = []
    # A file's first rows say less about which features are categorical than the model does.
    goes_by_types = isinstance(table, FrameTable) or not forest.inputs.categories
    if forest.inputs.unplaced_categories and goes_by_types:
        not_numbers = [f for f, at in positions.items() if not table.holds_numbers(at)]
    names = forest.inputs.category_names(not_numbers)
    if not names:
        _refuse_numbers_that_may_be_names(forest, table)
    readers = {
        positions[f]: _ColumnReader(forest, table, positions[f], f, names.get(f), unseen)
        for f in used_features(forest).tolist()
    }
    kinds = {position: reader.kind for position, reader in readers.items()}
    for columns in selection.slices(kinds, rows_per_batch(len(readers)), progress):
        unknown: dict[int, UnknownNames] = {}
        values = [reader.read(columns[at], unknown) for at, reader in readers.items()]
        if unknown:
            unseen.n_rows += len(np.unique(np.hstack([found.rows for found in unknown.values()])))
        exact = np.result_type(np.float32, *{column.dtype for column in values})
        yield Batch(np.stack(values, dtype=exact).T, forest, unknown, *selection.requested(columns))


def _refuse_numbers_that_may_be_names(forest: Forest, table: Table) -> None:
    for names in forest.inputs.unplaced_categories:
        if names != tuple(range(len(names))) and Categories(names).some_look_like_numbers:
            shown = listed(list(map(str, names)))
            raise InputError(
                f"the model was trained on a column with the categories {shown}, "
                f"but LightGBM does not record which, and {table.name} does not show it. Pass a "
                "data frame with the categorical dtypes used in training, or an array of codes"
            )


class _ColumnReader:
    """Turns one column into the numbers that the trees compare, by the rules of `Inputs`."""

    def __init__(
        self,
        forest: Forest,
        table: Table,
        position: int,
        feature: int,
        names: CategoryNames | None,
        unseen: Unseen,
    ) -> None:
        self._is_text = table.is_text
        self._inputs, self._feature, self._names = forest.inputs, feature, names
        self._name, self._unseen = table.describe(position), unseen
        self._place = f"{table.name}, {self._name},"
        self._was_categorical = position in table.once_categorical
        self._categories, self.kind = None, Kind.NUMBER
        if names is not None:
            known = forest._cached((Categories, names), lambda: Categories(names))
            # Numbers are codes already, unless they can be names.
            if known.some_look_like_numbers or not table.holds_numbers(position):
                self._categories = known
                self.kind = Kind.NUMBER if known.are_small_numbers else known.text_kind
        elif forest.inputs.frame_codes and feature not in unseen.code_checks:
            unseen.code_checks[feature] = CodeCheck(forest, feature, self._place)

    def read(self, column: Column, found: dict[int, UnknownNames]) -> HostArray:
        if (known := self._categories) is None or self._holds_codes(column, known):
            values = categories.numbers(column, self._place, own_codes=self._inputs.frame_codes)
            if self._names is not None:
                return checked_codes(values, self._names, self._inputs, self._place)
            if self._inputs.frame_codes:
                self._unseen.code_checks[self._feature].see(column, values, self._was_categorical)
            return values
        coded = categories.coded(column, self._place)
        if (cut_names := self._inputs.cut_names.get(self._feature)) is not None:
            known = Categories(cut_names.restored(coded.dictionary.to_pylist()))
        if not self._is_text and categories.is_plain(column):
            known.refuse_unclear_numbers(coded, self._place, n_codes=len(known.names))
        codes, unknown, example = known.recode(coded, self._is_text)
        if unknown.any():
            rows = np.flatnonzero(unknown)
            found[self._feature] = UnknownNames(rows, coded.take(rows))
            self._unseen.examples.setdefault(self._name, example)
        return codes

    def _holds_codes(self, column: Column, known: Categories) -> bool:
        """Whether stored numbers are codes, although a few of the names look like numbers."""
        if self._is_text or not (known.admit_codes and categories.is_plain(column)):
            return False
        return not any(known.code(n, as_written=False) >= 0 for n in column.unique().to_pylist())
