"""The node format: flat arrays over all trees, to which every library's rules are reduced.

At a split, take `x`, the row's value of `feature`, widened exactly to float64. Then:

1. If `x` is NaN, or `zero_missing` is set and `|x| <= ZERO_BAND`: left iff `missing_left`.
2. Else at a `THRESHOLD` split: left iff `x <= threshold`.
3. Else at a `SET` split: left iff `(rounded(x, rounding) in the node's set) == members_left`.

Nothing else about a library matters. `threshold` is the largest double that the library sends
left, which absorbs casts to float32 and `<`. A `>` or `>=` split has its children swapped, and
an `==` split is a set of one.
"""

# ruff: noqa: RUF009  (`_column` returns a dataclass field)
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any

import numpy as np

from warpwood import arrays
from warpwood.arrays import HostArray
from warpwood.errors import InputError

ZERO_BAND = float(np.float32(1e-35))
_FLOAT32_OVERFLOW = 2.0**128


class Kind(IntEnum):
    LEAF = 0
    THRESHOLD = 1
    SET = 2
    ABSENT = 3  # pruned away: it keeps its number, but is no part of the tree


_SPLITS = (Kind.THRESHOLD, Kind.SET)


class Rounding(IntEnum):
    """How a value becomes a category. Categories are compared as doubles, so -0.0 is 0."""

    EXACT = 0  # x
    TRUNCATE = 1  # trunc(x)
    FLOOR = 2  # floor(x)
    FLOOR_FLOAT32 = 3  # floor(float32(x))
    FLOAT32 = 4  # float32(x)


def rounded(x: HostArray, rounding: HostArray | int) -> HostArray:
    """The category of each float64 in `x`."""
    with np.errstate(over="ignore"):
        narrow = x.astype(np.float32).astype(np.float64)
    return np.asarray(np.choose(rounding, [x, np.trunc(x), np.floor(x), np.floor(narrow), narrow]))


def below(values: HostArray) -> HostArray:
    """The next number down in the same dtype: `x < t` is `x <= below(t)`, unless t is -inf."""
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(np.nextafter(values, values.dtype.type(-np.inf)))


def through_float32(limits: HostArray) -> HostArray:
    """The largest double x with `float32(x) <= limit`, for each limit."""
    with np.errstate(over="ignore", under="ignore"):
        nearest = limits.astype(np.float32)
        last = np.where(nearest > limits, below(nearest), nearest)
        following = np.nextafter(last, np.float32(np.inf))
        # Rounding changes halfway between the two, and treats infinity as 2^128.
        low, high = (
            np.clip(end.astype(np.float64), -_FLOAT32_OVERFLOW, _FLOAT32_OVERFLOW)
            for end in (last, following)
        )
        halfway = (low + high) / 2
        largest = np.where(halfway.astype(np.float32) <= last, halfway, below(halfway))
    return np.where(last == np.inf, np.inf, largest)


def _column(dtype: type, blank: float, *used_at: Kind) -> Any:
    """If `used_at` is given, the column is blank at every other kind of node."""
    return field(default=None, metadata={"dtype": dtype, "blank": blank, "used_at": used_at})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Nodes:
    """Read-only arrays with one entry per node. `Forest` checks that they form trees.

    Every array is copied. One left out is filled with its blank (-1, 0, NaN or False), as are the
    entries that mean nothing for a node's kind.
    """

    kind: HostArray = _column(np.uint8, Kind.LEAF)
    #: Children, numbered from their own tree's root, which is node 0. -1 unless a split.
    left: HostArray = _column(np.int32, -1, *_SPLITS)
    right: HostArray = _column(np.int32, -1, *_SPLITS)
    feature: HostArray = _column(np.int32, -1, *_SPLITS)
    #: float64, never NaN, maybe infinite.
    threshold: HostArray = _column(np.float64, 0, Kind.THRESHOLD)
    missing_left: HostArray = _column(np.bool_, False, *_SPLITS)
    zero_missing: HostArray = _column(np.bool_, False, Kind.THRESHOLD)
    #: The library's own test for going left is `x < stated_threshold` where `strict`, else
    #: `x <= stated_threshold`. Rules show it, and `Forest._for_sparse_rows` routes by it. Left out,
    #: it is `threshold`.
    stated_threshold: HostArray = _column(np.float64, 0, Kind.THRESHOLD)
    strict: HostArray = _column(np.bool_, False, Kind.THRESHOLD)
    rounding: HostArray = _column(np.uint8, Rounding.EXACT, Kind.SET)
    members_left: HostArray = _column(np.bool_, False, Kind.SET)
    #: Node i's set is `members[set_offsets[i]:set_offsets[i + 1]]`; it may be empty.
    set_size: HostArray = _column(np.int32, 0)
    #: What the library calls this leaf: distinct within a tree, and below its node count. -1
    #: unless a leaf. Left out, it is the node's own number.
    leaf_id: HostArray = _column(np.int32, -1, Kind.LEAF)
    #: float64: how much of the training data reached the node, in the measure that the library's
    #: own SHAP values use. NaN where the model does not say. It is not checked, and routes no row.
    cover: HostArray = _column(np.float64, np.nan, Kind.LEAF, *_SPLITS)
    #: float64 (n_nodes, width), read at leaves only. A flat array is taken as one column.
    value: HostArray
    #: float64, strictly rising within a set. Usually small whole numbers, but they may be huge,
    #: infinite, negative or fractional.
    members: HostArray = field(default_factory=lambda: np.empty(0))
    #: int64 (n_nodes + 1,).
    set_offsets: HostArray = field(init=False)

    def __post_init__(self) -> None:
        n_nodes = len(arrays.as_array(self.kind, "kind", ndim=1))
        if self.stated_threshold is None:
            object.__setattr__(self, "stated_threshold", self.threshold)
        for column in fields(self):
            if column.metadata:
                dtype, blank = column.metadata["dtype"], column.metadata["blank"]
                given = getattr(self, column.name)
                if given is None:
                    array = np.full(n_nodes, blank, dtype)
                else:
                    array = owned(given, column.name, dtype)
                    arrays.check_length(array, column.name, n_nodes, "node")
                    if used_at := column.metadata["used_at"]:
                        array[~self._of_kind(used_at)] = blank
                self._keep(column.name, array)
        value = owned(self.value, "value", np.float64, ndim=2 if np.ndim(self.value) > 1 else 1)
        arrays.check_length(value, "value", n_nodes, "node")
        value[self.kind != Kind.LEAF] = 0
        self._keep("value", value if value.ndim == 2 else value[:, None])
        self._keep("members", owned(self.members, "members", np.float64))
        self._keep("set_offsets", offsets_of(self.set_size))

    def _keep(self, name: str, array: HostArray) -> None:
        object.__setattr__(self, name, arrays.frozen(array))

    def _of_kind(self, kinds: tuple[Kind, ...]) -> HostArray:
        return np.asarray(np.logical_or.reduce([self.kind == kind for kind in kinds]))

    def __len__(self) -> int:
        return len(self.kind)

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_arrays, (self.to_arrays(),)  # unpickled arrays would be writeable

    @property
    def children(self) -> HostArray:
        """(n_nodes, 2): `left` beside `right`."""
        return np.asarray(arrays.frozen(np.stack([self.left, self.right], axis=1)))

    @property
    def is_leaf(self) -> HostArray:
        return self._of_kind((Kind.LEAF,))

    @property
    def is_split(self) -> HostArray:
        return self._of_kind(_SPLITS)

    def members_of(self, node: int) -> HostArray:
        return self.members[self.set_offsets[node] : self.set_offsets[node + 1]]

    def to_arrays(self) -> dict[str, HostArray]:
        """The constructor's arguments."""
        return {name: getattr(self, name) for name in ARRAY_NAMES}

    def between(self, start: int, stop: int) -> "Nodes":
        """Nodes start..stop-1 alone."""
        part = {name: array[start:stop] for name, array in self.to_arrays().items()}
        part["members"] = self.members[self.set_offsets[start] : self.set_offsets[stop]]
        return Nodes(**part)


ARRAY_NAMES = tuple(column.name for column in fields(Nodes) if column.init)


def _from_arrays(columns: dict[str, HostArray]) -> Nodes:
    return Nodes(**columns)


def offsets_of(sizes: Any) -> HostArray:
    """Where each of these consecutive runs starts, and where the last one ends."""
    offsets = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, dtype=np.int64, out=offsets[1:])
    return offsets


def owned(value: object, name: str, dtype: type, *, ndim: int = 1) -> HostArray:
    """A private copy of `value` as `dtype`, refusing integers that would wrap."""
    array = arrays.to_host(arrays.as_array(value, name, ndim=ndim))
    whole = np.dtype(dtype).kind != "f"
    if array.size and array.dtype.kind not in ("biu" if whole else "biuf"):
        raise InputError(f"{name} must hold {np.dtype(dtype)} values, not {array.dtype}")
    with np.errstate(invalid="ignore"):  # a signalling NaN
        copy: HostArray = array.astype(dtype, order="C")
    if whole and array.dtype != dtype and (wrapped := copy != array).any():
        arrays.refuse_first(array, wrapped, name, f"it must fit {np.dtype(dtype)}")
    return copy
