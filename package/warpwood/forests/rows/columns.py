"""A batch of rows: which columns it has, how large it may be, and its unknown categories."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.forests.forest import Forest
from warpwood.support.wording import counted, quoted

BATCH_BYTES = 16 << 20  # of a batch that has to be built
VIEW_BYTES = 256 << 20  # of one that is only a view of the caller's array

_LAST_EXACT_INTEGER = np.float64(2**53)


class UnknownNames(NamedTuple):
    """The rows of a batch in which one feature holds a name that the model has never seen."""

    rows: HostArray
    #: An Arrow array: the name in each of those rows.
    names: Any


class Unseen:
    """Tracks a stream's categories, and above all the names that the model has never seen."""

    def __init__(self) -> None:
        self.n_rows = 0
        self.examples: dict[str, str] = {}  # by column
        self.code_checks: dict[int, Any] = {}  # a `CodeCheck` for each feature without names

    def finish(self, *, warn: bool) -> None:
        for check in self.code_checks.values():
            check.finish()
        if warn and self.n_rows:
            shown = list(self.examples.items())[:3]
            examples = ", ".join(f"{quoted(name)} in {column}" for column, name in shown)
            holds = "1 row holds" if self.n_rows == 1 else f"{self.n_rows:,} rows hold"
            warnings.warn(
                f"{holds} a category that the model has never seen, which counts as missing: "
                f"for example {examples}",
                RuntimeWarning,
                stacklevel=2,
            )


@dataclass(frozen=True)
class Request:
    """Stands in for `X`, to have columns of the same rows in each `Batch`."""

    X: Any
    #: Whether to fill `Batch.inputs`.
    inputs: bool = False
    #: The columns for `Batch.extra`, as float64 and as they are stored. Where a model's columns
    #: match by position, these do not count.
    numbers: Sequence[str] = ()
    stored: Sequence[str] = ()

    @property
    def extra(self) -> tuple[str, ...]:
        return (*self.numbers, *self.stored)


class Batch(NamedTuple):
    """Consecutive rows, perhaps none. `values` are good only until the next batch is asked for."""

    #: float32 or float64, on the host or the GPU, with any strides. Its columns are either all
    #: the forest's features or only `used_features`.
    values: Array
    #: The forest to send them through, which differs for sparse rows.
    forest: Forest
    #: By feature: the category names that the model has never seen. They are NaN in `values`.
    unknown: Mapping[int, UnknownNames] = MappingProxyType({})
    #: On request, an Arrow table of the input columns that the model reads, as the user gave them.
    inputs: Any = None
    #: An Arrow array for each other column that was requested.
    extra: Mapping[str, Any] = MappingProxyType({})


def used_features(forest: Forest) -> HostArray:
    """The features that some split reads, in rising order; feature 0 if there are no splits."""

    def find() -> HostArray:
        used = np.unique(forest.nodes.feature[forest.nodes.is_split])
        return np.asarray(arrays.frozen(used if len(used) else np.zeros(1, dtype=np.int32)))

    return forest._cached(used_features, find)


def columns_of(forest: Forest, features: HostArray, n_columns: int) -> HostArray:
    """Where `features` are in a batch, which holds either all features or only the used ones."""
    if n_columns == forest.n_features:
        return features
    return np.searchsorted(used_features(forest), features).astype(np.int32)


def holds_names(forest: Forest, matrix: Array, name: str) -> bool:
    """Whether an array holds scikit-learn's categories themselves, which need turning into codes.

    Its categories have names only if they are not numbers, or are integers that doubles merge.
    """
    named = forest.inputs.categories if forest.library == "scikit-learn" else {}
    if not (named and isinstance(matrix, np.ndarray) and matrix.shape[1:] == (forest.n_features,)):
        return False
    huge = [f for f, names in named.items() if all(isinstance(each, int) for each in names)]
    if matrix.dtype.kind == "f" and (np.abs(matrix[:, huge]) >= _LAST_EXACT_INTEGER).any():
        raise InputError(
            f"{name} holds floats, which cannot tell the model's integer categories apart. Pass a "
            "data frame, or an array of integers or objects"
        )
    return matrix.dtype == object or (matrix.dtype.kind in "iu" and bool(huge))


def rows_per_batch(n_columns: int) -> int:
    return max(1, BATCH_BYTES // (8 * max(n_columns, 1)))


def check_width(name: str, n_columns: int, wanted: int, advice: str = "") -> None:
    if n_columns != wanted:
        raise InputError(
            f"{name} has {counted(n_columns, 'column')}, but the model takes {wanted:,}{advice}"
        )


def as_floats(forest: Forest, values: Array, name: str, *, ndim: int) -> Array:
    """`values` as float32 or float64, converted as the model's own library would."""
    values = arrays.as_array(values, name, ndim=ndim)
    if values.dtype.kind in "biu" and (values.itemsize <= 2 or forest.library == "lightgbm"):
        return values.astype(np.float32)  # LightGBM does so even where it loses digits
    return arrays.real_array(values, name, ndim=ndim)
