"""One reading of an edge attribute, and the test of whether it still holds.

NetworkX cannot see an assignment to an attribute dictionary. So a reading keeps the very objects
that it found, and holds for as long as the dictionaries give those objects. Unlike equality, that
tells 1 from 1.0, and it needs no arithmetic.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import repeat
from operator import is_
from typing import Any

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.building.networkx import floats
from warpwood.graphs.graph import Graph

# A type's index is its kind. The kind of a sum is the bitwise or of its terms' kinds.
NUMBER_TYPES: tuple[type, ...] = (int, float, np.int64, np.float64)
_KINDS = {bool: 0} | {number_type: kind for kind, number_type in enumerate(NUMBER_TYPES)}
# Beyond these, a total of weights or its reciprocal may overflow, in NetworkX or here.
_LEAST_WEIGHT, _GREATEST_WEIGHT = 1e-270, 1e270
_EXACT_INTEGERS = 2**52  # a search from both ends may add an edge twice


def objects(values: Iterable[Any], count: int) -> HostArray:
    return np.fromiter(values, dtype=object, count=count)


class Weights:
    """The value of each edge. A property declines values whose answer cannot be matched.

    `bundles` says where the parallel edges of each entry start, or is None if there are none.
    """

    def __init__(self, values: HostArray, bundles: HostArray | None) -> None:
        self.values = values
        self._bundles = bundles
        self._merged: dict[str, HostArray] = {}
        self.graphs: dict[str, Graph] = {}

    @cached_property
    def listed(self) -> list[Any]:
        listed: list[Any] = self.values.tolist()
        return listed

    @cached_property
    def _types(self) -> set[type]:
        sample = self.listed if self.values.dtype == object else self.values[:1].tolist()
        return set(map(type, sample)) or {int}

    @cached_property
    def _numbers(self) -> HostArray | None:
        try:
            numbers = floats(self.listed) if self.values.dtype == object else self.values
        except (TypeError, ValueError, OverflowError):
            return None
        ordinary = (numbers >= _LEAST_WEIGHT) & (numbers <= _GREATEST_WEIGHT)
        return None if numbers[~ordinary].any() else numbers.astype(np.float64, copy=False)

    @property
    def numbers(self) -> HostArray:
        if self._numbers is None:
            raise NotImplementedError("some weight is negative, extreme or not a number")
        return self._numbers

    @cached_property
    def number_type(self) -> type | None:
        """The type of every sum of weights, or None if it depends on the edges."""
        if not self._types <= _KINDS.keys():
            raise NotImplementedError("some weight is neither an int nor a 64-bit float")
        if not self._types <= {float, np.float64} and self.numbers.sum() >= _EXACT_INTEGERS:
            raise NotImplementedError("the integer weights are too large for a float to add up")
        kinds = {_KINDS[number_type] for number_type in self._types}
        return NUMBER_TYPES[kinds.pop()] if len(kinds) == 1 else None

    @property
    def integral(self) -> bool:
        return self.number_type in (int, np.int64)

    def typed(self, sums: HostArray, kinds: HostArray) -> list[Any]:
        """Sums of these weights, as the objects that Python's arithmetic would give."""
        if self.number_type is None:
            pairs = zip(kinds.tolist(), sums.tolist(), strict=True)
            return [NUMBER_TYPES[kind](number) for kind, number in pairs]
        sums = sums.astype(self.number_type, copy=False)
        return list(sums.tolist() if self.number_type in (int, float) else sums)

    def merged(self, repeats: str) -> HostArray:
        """A float for each entry: the "sum" or the "min" of its parallel edges."""
        if self._bundles is None:
            return self.numbers
        if repeats not in self._merged:
            merge = np.add if repeats == "sum" else np.minimum
            self._merged[repeats] = merge.reduceat(self.numbers, self._bundles[:-1])
        return self._merged[repeats]

    @cached_property
    def kinds(self) -> HostArray:
        """The kind of each entry's length: of equally short parallel edges, the first one's."""
        lengths = self.merged("min")
        if self.number_type is not None:
            return np.full(len(lengths), _KINDS[self.number_type], dtype=np.uint8)
        kinds: HostArray = np.fromiter(map(_KINDS.get, map(type, self.listed)), dtype=np.uint8)
        if self._bundles is None:
            return kinds
        shortest = np.flatnonzero(self.numbers == lengths.repeat(np.diff(self._bundles)))
        return kinds[shortest[shortest.searchsorted(self._bundles[:-1])]]


class Attributes:
    """The edges' attribute dictionaries, which stay the same objects while the structure does."""

    def __init__(self, dictionaries: list[Any]) -> None:
        self._listed = dictionaries
        self.array = objects(dictionaries, len(dictionaries))
        plain = set(map(type, dictionaries)) <= {dict}
        self._get: Callable[..., Any] = dict.get if plain else _get

    def read(self, weight: Hashable) -> HostArray:
        return objects(self._values(self._listed, weight), len(self._listed))

    def are_empty(self) -> bool:
        return not any(self._listed)

    def still_give(self, weights: Weights, weight: Hashable, edges: HostArray | None) -> bool:
        """Whether `edges`, or all the edges, have these values."""
        if edges is None:
            return all(map(is_, self._values(self._listed, weight), weights.listed))
        now = self._values(self.array.take(edges).tolist(), weight)
        return all(map(is_, now, weights.values.take(edges).tolist()))

    def _values(self, dictionaries: list[Any], weight: Hashable) -> Iterable[Any]:
        return map(self._get, dictionaries, repeat(weight), repeat(1))


def _get(attributes: Any, name: Hashable, default: Any) -> Any:
    return attributes.get(name, default)
