"""One reading of an edge attribute, and the test of whether it still holds.

NetworkX cannot see an assignment to an attribute dictionary. So a reading keeps the very objects
that it found, and holds for as long as the dictionaries give those objects. Unlike equality, that
tells 1 from 1.0, and it needs no arithmetic.
"""

from collections.abc import Callable, Hashable, Iterable
from functools import cached_property
from itertools import repeat
from operator import is_
from typing import Any, TypeVar

import numpy as np

from warpwood.arrays import HostArray
from warpwood.graphs.building.networkx import floats
from warpwood.integrations.networkx.watching import Watch, objects

_Value = TypeVar("_Value")

# A type's index is its kind. The kind of a sum is the bitwise or of its terms' kinds.
NUMBER_TYPES: tuple[type, ...] = (int, float, np.int64, np.float64)
_KINDS = {bool: 0} | {number_type: kind for kind, number_type in enumerate(NUMBER_TYPES)}
# Beyond these, a total of weights or its reciprocal may overflow, in NetworkX or here.
_LEAST_WEIGHT, _GREATEST_WEIGHT = 1e-270, 1e270
_EXACT_INTEGERS = 2**52  # a search from both ends may add an edge twice


class Weights:
    """The value of each edge. A property declines values whose answer cannot be matched.

    `bundles` says where the parallel edges of each entry start, or is None if there are none.
    A warpwood Graph has added its up, and gives the `least` of each on request.
    """

    def __init__(
        self,
        values: HostArray,
        bundles: HostArray | None,
        least: Callable[[], HostArray] | None = None,
    ) -> None:
        self._least = least
        self.values = values
        self.bundles = bundles
        self._cached: dict[Hashable, Any] = {}

    def cached(self, key: Hashable, build: Callable[[], _Value]) -> _Value:
        if key not in self._cached:
            self._cached[key] = build()
        value: _Value = self._cached[key]
        return value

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
        if (least := self._least) is not None and repeats == "min":
            return self.cached(repeats, lambda: Weights(least().copy(), None).numbers)
        if self.bundles is None:
            return self.numbers
        merge, starts = np.add if repeats == "sum" else np.minimum, self.bundles[:-1]
        return self.cached(repeats, lambda: merge.reduceat(self.numbers, starts))

    @cached_property
    def kinds(self) -> HostArray:
        """The kind of each entry's length: of equally short parallel edges, the first one's."""
        lengths = self.merged("min")
        if self.number_type is not None:
            return np.full(len(lengths), _KINDS[self.number_type], dtype=np.uint8)
        kinds: HostArray = np.fromiter(map(_KINDS.get, map(type, self.listed)), dtype=np.uint8)
        if self.bundles is None:
            return kinds
        shortest = np.flatnonzero(self.numbers == lengths.repeat(np.diff(self.bundles)))
        return kinds[shortest[shortest.searchsorted(self.bundles[:-1])]]


def read_weights(
    attributes: list[Any], starts: HostArray, weight: Hashable, ones: Weights
) -> tuple[Weights, Watch]:
    """The weights in the edges' attribute dictionaries, and the test of whether they still hold."""
    get: Callable[..., Any] = dict.get if set(map(type, attributes)) <= {dict} else _get

    def values(dictionaries: list[Any]) -> Iterable[Any]:
        return map(get, dictionaries, repeat(weight), repeat(1))

    def are_empty() -> bool:  # as on most unweighted graphs, and the quickest thing to ask
        return get is not _get and not any(attributes)

    def are_the_same(edges: HostArray | None) -> bool:
        if edges is not None:
            now = values(watch.array.take(edges).tolist())
            return all(map(is_, now, weights.values.take(edges).tolist()))
        if weights is ones and are_empty():
            return True
        return all(map(is_, values(attributes), weights.listed))

    weights = ones
    if not are_empty():
        weights = Weights(objects(values(attributes), len(attributes)), ones.bundles)
    watch = Watch(attributes, starts, are_the_same, "attributes")
    return weights, watch


def _get(attributes: Any, name: Hashable, default: Any) -> Any:
    return attributes.get(name, default)
