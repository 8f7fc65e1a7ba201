"""A batch of rows, and the user's own columns that a caller may ask to have beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

from warpwood.arrays import Array
from warpwood.forests.forest import Forest
from warpwood.forests.rows.unseen import UnknownNames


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


class Batch(NamedTuple):
    """Consecutive rows, perhaps none. `values` are good only until the next batch is asked for."""

    #: float32 or float64, on the host or the GPU, with any strides. Its columns are either all
    #: the forest's features or only `columns.used_features`.
    values: Array
    #: The forest to send them through, which differs for sparse rows.
    forest: Forest
    #: By feature: the category names that the model has never seen. They are NaN in `values`.
    unknown: Mapping[int, UnknownNames] = MappingProxyType({})
    #: On request, an Arrow table of the input columns that the model reads, as the user gave them.
    inputs: Any = None
    #: An Arrow array for each other column that was requested.
    extra: Mapping[str, Any] = MappingProxyType({})
