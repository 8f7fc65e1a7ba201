"""How a function of the backend states which calls it can answer, and which are worth answering."""

import math
import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeVar

import networkx as nx

_Function = TypeVar("_Function", bound=Callable[..., Any])
# What NetworkX is sure to spend on a call, or the reason for leaving the call to it.
Cost = float | str | None
ALWAYS = math.inf  # the cost of a call that is never slower here


class NeedsNetworkX(NotImplementedError):
    """Only NetworkX's own code can give this answer, so it runs even if the backend was named."""


class _Call(threading.local):
    by_priority = False  # rather than because the caller named the backend, or passed our Graph


current_call = _Call()


@dataclass(frozen=True)
class Rule:
    cost: Cost | Callable[..., Cost]
    declines: Callable[..., str | None] | None
    accepts: Mapping[str, Callable[[Any], bool]]
    compiled: bool
    exact: bool
    short: Callable[..., Any] | None


RULES: dict[Callable[..., Any], Rule] = {}


def dispatch_rule(
    *,
    cost: Cost | Callable[..., Cost] = None,
    declines: Callable[..., str | None] | None = None,
    compiled: bool = False,
    exact: bool = True,
    short: Callable[..., Any] | None = None,
    **accepts: Callable[[Any], bool],
) -> Callable[[_Function], _Function]:
    """Record when a function runs. `cost` and `declines` get a call's arguments by keyword.

    `cost` is NetworkX's least work, in breadth-first searches of the whole graph. It is None for
    a function that, like NetworkX, pays only for the part of the graph that it visits. `declines`
    gives the reason why a call cannot be matched, and `accepts` tests single arguments. Without
    Numba, NetworkX's code runs in place of a `compiled` function. One that is not `exact` gives
    another of the answers that NetworkX's documentation allows, so by priority it runs only where
    the user has turned the `exact` setting off. `short` is plain Python that answers the searches
    which are too short for compiled code, and wins back what dispatching them costs.
    """

    def record(function: _Function) -> _Function:
        RULES[function] = Rule(cost, declines, accepts, compiled, exact, short)
        return function

    return record


def setting(name: str) -> bool:
    """One of `nx.config.backends.warpwood`, which NetworkX has only if warpwood is installed."""
    return bool(nx.config.backends.get("warpwood", {}).get(name))


def must_be_exact() -> bool:
    """Whether the current call must give what NetworkX would, and not just a right answer."""
    return current_call.by_priority and setting("exact")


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
