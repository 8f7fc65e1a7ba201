"""Checks on a column whose numbers reach the trees as category codes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames, Inputs
from warpwood.io.columns import Column
from warpwood.support.wording import listed

_NO_NAMES = "The model has no names for its categories, and goes by their order"
_PANDAS_NULL = -1  # the code that pandas gives a missing value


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
