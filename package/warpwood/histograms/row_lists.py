"""Lists of rows that are known to be distinct and in range."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.runtime import cuda

SORT_BELOW_SHARE = 1 / 64  # fewer rows than this are sorted to find repeats; more are ticked off


@dataclass(slots=True)
class Lineage:
    """Tokens that name a set of rows, the set it was split from, and the rest of that set.

    They let a subtraction see that it cannot overflow without looking at the cells.
    """

    own: object
    parent: object = None
    sibling: object = None


ALL_ROWS = Lineage(object())

# Checked rows are int32 on the engine's side, or None for all rows.
NodeRows = tuple[Array | None, Lineage]
RowLists = Sequence[Array | None]


class RowSet(NDArrayOperatorsMixin):
    """Row numbers from `partition`: read-only, and otherwise like an int32 array.

    A builder takes them back unchecked, and from the GPU if they were made there.
    """

    def __init__(self, rows: Array, n_rows: int, lineage: Lineage, on_device: bool) -> None:
        self._rows = rows
        self._n_rows = n_rows
        self._lineage = lineage
        self._on_device = on_device

    @cached_property
    def _shown(self) -> Array:
        """What callers see. CuPy has no read-only arrays, so on the GPU they get a copy."""
        if self._on_device:
            return cuda.cupy().array(self._rows)
        return arrays.frozen(arrays.to_host(self._rows))

    def __len__(self) -> int:
        return len(self._rows)

    def __iter__(self) -> Iterator[int]:
        return map(int, self.__array__())

    def __getitem__(self, key: Any) -> Any:
        return self._shown[key]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
        return np.array(arrays.to_host(self._shown), dtype=dtype, copy=copy)

    @property
    def __array_struct__(self) -> object:
        """What NumPy tries first, and by far its quickest way in. Only host arrays have one."""
        return self._rows.__array_struct__

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "at" and isinstance(inputs[0], RowSet):
            return NotImplemented  # ufunc.at writes even to read-only arrays
        if any(isinstance(out, RowSet) for out in options.get("out", ())):
            return NotImplemented
        shown = (item._shown if isinstance(item, RowSet) else item for item in inputs)
        return getattr(ufunc, method)(*shown, **options)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") and name != "__cuda_array_interface__":
            raise AttributeError(name)
        return getattr(self._shown, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return np.array, (arrays.to_host(self._rows),)

    def __repr__(self) -> str:
        return f"<RowSet of {len(self):,} of {self._n_rows:,} rows>"


def read_rows(rows: object, name: str, n_rows: int, *, device: bool) -> NodeRows:
    """`rows` as checked, read-only int32 on the engine's side, or None for all rows."""
    if rows is None:
        return None, ALL_ROWS
    if isinstance(rows, RowSet):
        if rows._n_rows != n_rows:
            rows = rows._rows
        elif arrays.on_device(rows._rows) == device:
            return rows._rows, rows._lineage
        else:
            return arrays.frozen(arrays.placed(rows._rows, device=device)), rows._lineage
    given = arrays.integer_array(rows, name)
    in_order = arrays.ascends(given)  # then none is repeated, and only the ends can be out of range
    if not (in_order and len(given) and int(given[0]) >= 0 and int(given[-1]) < n_rows):
        arrays.check_range(given, name, n_rows)
    checked = arrays.contiguous(given, np.int32, copy=True)
    if not (in_order or _distinct(checked, n_rows)):
        values, counts = np.unique(arrays.to_host(checked), return_counts=True)
        raise InputError(f"{name} must be distinct, but row {values[counts.argmax()]} is repeated")
    return arrays.frozen(arrays.placed(checked, device=device)), Lineage(object())


def sizes_of(row_sets: RowLists, n_rows: int) -> list[int]:
    return [n_rows if rows is None else len(rows) for rows in row_sets]


def joined(row_sets: RowLists, n_rows: int, *, device: bool) -> Array:
    """The rows of every set, one set after another, and read-only like each of them."""
    xp = cuda.cupy() if device else np
    listed = [xp.arange(n_rows, dtype=np.int32) if rows is None else rows for rows in row_sets]
    return arrays.frozen(xp.concatenate(listed))


def _distinct(rows: Array, n_rows: int) -> bool:
    xp = arrays.namespace(rows)
    if xp is np and len(rows) < n_rows * SORT_BELOW_SHARE:
        return arrays.ascends(np.sort(rows))
    seen = xp.zeros(n_rows, np.bool_)
    seen[rows] = True
    return int(xp.count_nonzero(seen)) == len(rows)
