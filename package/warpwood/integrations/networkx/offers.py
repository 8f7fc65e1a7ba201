"""How a function of the backend states which calls it can answer, and which are worth its while."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeVar

_Function = TypeVar("_Function", bound=Callable[..., Any])
# What NetworkX is sure to spend on a call, or the reason for leaving the call to it.
Passes = float | str | None


@dataclass(frozen=True)
class Offer:
    passes: Passes | Callable[..., Passes]
    declines: Callable[..., str | None] | None
    accepts: Mapping[str, Callable[[Any], bool]]
    replayed: bool


OFFERS: dict[Callable[..., Any], Offer] = {}


def offer(
    *,
    passes: Passes | Callable[..., Passes] = None,
    declines: Callable[..., str | None] | None = None,
    replayed: bool = False,
    **accepts: Callable[[Any], bool],
) -> Callable[[_Function], _Function]:
    """Record a function's terms. `passes` and `declines` get a call's arguments by keyword.

    `passes` is NetworkX's least cost, in breadth-first searches of the whole graph. It is None for
    a function that, like NetworkX, pays only for the part of the graph that it visits. `declines`
    gives the reason why a call cannot be matched, and `accepts` tests single arguments. A
    `replayed` function needs the compiled searches of `replay`.
    """

    def record(function: _Function) -> _Function:
        OFFERS[function] = Offer(passes, declines, accepts, replayed)
        return function

    return record


def is_attribute(value: object) -> bool:
    """Whether a weight is a name, or None. To `G.edges(data=)`, True and False are neither."""
    return type(value) is str or (
        isinstance(value, Hashable) and not isinstance(value, bool) and not callable(value)
    )


def is_limit(value: object) -> bool:
    return value is None or is_real(value)


def is_real(value: object) -> bool:
    return isinstance(value, (int, float, Real))


def is_integer(value: object) -> bool:
    return isinstance(value, Integral)


def is_none(value: object) -> bool:
    return value is None
