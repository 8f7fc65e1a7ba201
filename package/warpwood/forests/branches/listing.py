"""A read-only list whose entries are made when they are asked for."""

from collections.abc import Callable, Sequence
from typing import TypeVar, overload

from warpwood.arrays import HostArray

_Entry = TypeVar("_Entry")
_SHOWN = 5


class Listing(Sequence[_Entry]):
    """`describe(key)` for each key. A forest can have millions of entries, and few are read."""

    def __init__(self, keys: HostArray, describe: Callable[[int], _Entry]) -> None:
        self._keys, self._describe = keys, describe

    def __len__(self) -> int:
        return len(self._keys)

    @overload
    def __getitem__(self, index: int) -> _Entry: ...
    @overload
    def __getitem__(self, index: slice) -> list[_Entry]: ...
    def __getitem__(self, index: int | slice) -> _Entry | list[_Entry]:
        if isinstance(index, slice):
            return [self._describe(key) for key in self._keys[index].tolist()]
        return self._describe(int(self._keys[index]))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Listing | list | tuple):
            return NotImplemented
        return len(self) == len(other) and all(a == b for a, b in zip(self, other, strict=True))

    def __repr__(self) -> str:
        rest = [f"... {len(self) - _SHOWN:,} more"] if len(self) > _SHOWN else []
        return "[" + ",\n ".join([*map(repr, self[:_SHOWN]), *rest]) + "]"
