"""Checks on a column whose numbers reach the trees as category codes, with no names to go by."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from warpwood.arrays import HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.forests.inputs import CategoryNames
from warpwood.forests.rows.unseen import Unseen
from warpwood.io.columns import Column
from warpwood.support.wording import listed

_NO_NAMES = "The model has no names for its categories, and goes by their order"
_PANDAS_NULL = -1  # the code that pandas gives a missing value


class CodeCheck:
    """Watches one column of one table. `stream` remembers what earlier tables have shown."""

    def __init__(
        self,
        forest: Forest,
        feature: int,
        names: CategoryNames | None,
        place: str,
        was_categorical: bool,
    ) -> None:
        self._feature, self._names, self._place = feature, names, place
        self._missing = forest.inputs.missing_range or (np.inf, -np.inf)
        self._takes_codes = names is None and forest.inputs.frame_codes
        self._decoded = np.empty(0) if self._takes_codes and was_categorical else None

    def see(self, column: Column, values: HostArray, stream: Unseen) -> None:
        if self._names is not None and self._feature not in stream.stray_codes:
            self._warn_of_strays(values, self._names, stream)
        elif self._decoded is not None:
            self._decoded = np.union1d(self._decoded, values[~np.isnan(values)])
        elif self._takes_codes and pa.types.is_dictionary(column.type):
            own = column.dictionary.to_pylist()
            earlier = stream.own_categories.setdefault(self._feature, own)
            if own[: len(earlier)] != earlier[: len(own)]:
                raise InputError(disagreement(self._place, own, earlier))
            earlier += own[len(earlier) :]

    def finish(self) -> None:
        if self._decoded is not None:
            check_values_are_codes(self._place, self._decoded)

    def _warn_of_strays(self, values: HostArray, names: CategoryNames, stream: Unseen) -> None:
        low, high = self._missing
        stray = (values < _PANDAS_NULL) | (values >= len(names)) | (values > np.floor(values))
        if (stray := stray & ((values < low) | (values > high))).any():
            stream.stray_codes.add(self._feature)
            warnings.warn(
                f"{self._place} holds numbers such as {values[stray][0]:.15g}, but the model was "
                f"trained on the categories {_shown(names)}. Numbers are taken as their codes, "
                f"which run from 0 to {len(names) - 1}. Pass the categories as text",
                RuntimeWarning,
                stacklevel=2,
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
