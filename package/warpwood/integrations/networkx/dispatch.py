"""Who answers a call. A verdict is True, or the reason for declining, which NetworkX logs.

Nobody can know how far a search will go, or whether the graph is about to change. So, by priority,
NetworkX works on a graph until it has spent what a conversion would cost, and only then do we
convert. To learn what it spends, we accept the call and time NetworkX's own code. Accepting has a
cost too, so a function whose calls prove short declines most of them outright.
"""

import inspect
import threading
from collections.abc import Callable, Iterator
from functools import lru_cache
from time import perf_counter
from types import GeneratorType
from typing import Any, ClassVar, Literal, TypeAlias

import networkx as nx

from warpwood import device
from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx import budget
from warpwood.integrations.networkx.cache import CacheEntry, entry_of, forget_dispatch
from warpwood.integrations.networkx.conversion import as_networkx
from warpwood.integrations.networkx.rules import RULES, setting

Verdict: TypeAlias = Literal[True] | str

# After a short call, so many go untimed; each further short one multiplies that, up to a limit.
UNTIMED_CALLS, MOST_UNTIMED_CALLS = 4, 256

_PLAIN_CLASSES = (nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph)
_WAYS_TO_READ = (
    *("adj", "succ", "pred", "edges", "neighbors", "successors", "predecessors"),
    *("__getitem__", "__iter__", "__contains__", "__len__"),
)


class _Dispatch(threading.local):
    """NetworkX asks `can_run`, then by priority alone `should_run`, and then makes the call."""

    to_time: CacheEntry | None = None  # the next call is NetworkX's, and counts towards this graph
    timing = False  # the calls that NetworkX makes meanwhile are part of that one


_dispatch = _Dispatch()


class Function:
    """One function of the backend, as NetworkX's dispatcher meets it."""

    # What NetworkX has spent, on any graph, towards loading the compiled searches.
    _seconds_unreplayed: ClassVar[float] = 0.0

    def __init__(self, name: str, ours: Callable[..., Any]) -> None:
        self.__wrapped__ = ours
        self._rule = RULES[ours]
        dispatchable = nx.utils.backends._registered_algorithms.get(name)
        in_networkx = dispatchable is not None and "networkx" in dispatchable.backends
        self._theirs: Any = dispatchable.orig_func if in_networkx else None
        parameters = inspect.signature(ours).parameters
        self._names = tuple(parameters)
        self._defaults = {name: parameter.default for name, parameter in parameters.items()}
        self._tests = [
            (self._names.index(name), name, test) for name, test in self._rule.accepts.items()
        ]
        self._untimed_calls = self._untimed_left = 0

    def can_run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Verdict:
        _dispatch.to_time = None
        G = args[0] if args else kwargs["G"]
        if type(G) not in _PLAIN_CLASSES and not _is_readable(type(G)):  # type: ignore[arg-type]
            return "the graph's class has its own way to list nodes or neighbours"
        forget_dispatch(G)
        for place, name, accepts in self._tests:
            if place < len(args) or name in kwargs:
                value = args[place] if place < len(args) else kwargs[name]
                if not accepts(value):
                    return f"{name}={value!r:.80} is not supported"
        if self._rule.declines is None:
            return True
        return self._rule.declines(**self._by_name(args, kwargs)) or True

    def should_run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Verdict:
        if self._theirs is None:
            return True
        if not self._rule.exact and setting("exact"):
            return "only NetworkX gives its own order; set WARPWOOD_NETWORKX_EXACT=0 to accept ours"
        G, passes = args[0] if args else kwargs["G"], self._rule.cost
        if callable(passes):
            passes = passes(**self._by_name(args, kwargs))
        if isinstance(passes, str):
            return passes
        memory = entry_of(G)
        seconds = 0.0
        if passes is not None:
            seconds = passes * budget.pass_seconds(G, memory)
            if not seconds >= budget.ENGINE_CALL_SECONDS:
                return "the work is so small that NetworkX is quicker"
        elif memory is None:
            return "a conversion could not be kept, and may cost more than NetworkX's search"
        elif self._untimed_left > 0 and memory.conversion is None:
            return self._leave_untimed()
        credit = 0.0 if memory is None else memory.credit
        paid = budget.pays_for_conversion(G, memory, seconds + credit, search=passes is None)
        if paid and self._can_start(seconds):
            return True
        if memory is None or _dispatch.timing:
            return "the work would not pay for a conversion"
        if self._untimed_left > 0:
            return self._leave_untimed()
        _dispatch.to_time = memory
        return True

    def __call__(self, G: Any, *args: Any, **kwargs: Any) -> Any:
        memory, _dispatch.to_time = _dispatch.to_time, None
        if memory is not None:
            return self._time_networkx(memory, G, *args, **kwargs)
        if self._rule.compiled:
            if not _can_compile():
                return self._theirs(as_networkx(G), *args, **kwargs)
            Function._seconds_unreplayed = device.LOAD_SECONDS
        return self.__wrapped__(G, *args, **kwargs)

    def _by_name(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        return self._defaults | dict(zip(self._names, args, strict=False)) | kwargs

    def _can_start(self, seconds: float) -> bool:
        if not self._rule.compiled:
            return True
        return seconds + Function._seconds_unreplayed >= device.LOAD_SECONDS and _can_compile()

    def _leave_untimed(self) -> str:
        self._untimed_left -= 1
        return "recent calls were so short that NetworkX is quicker"

    def _time_networkx(self, memory: CacheEntry, *args: Any, **kwargs: Any) -> Any:
        began, _dispatch.timing, result = perf_counter(), True, None
        try:
            result = self._theirs(*args, **kwargs)
        finally:
            _dispatch.timing = False
            if not isinstance(result, GeneratorType):
                self._record(memory, perf_counter() - began)
        return self._timed(memory, result) if isinstance(result, GeneratorType) else result

    def _timed(self, memory: CacheEntry, items: Iterator[Any]) -> Iterator[Any]:
        """The caller's time between items counts too: a clock on each item would cost more."""
        began, before = perf_counter(), memory.credit
        try:
            yield from items
        finally:  # calls made meanwhile have already been credited
            self._record(memory, perf_counter() - began - max(memory.credit - before, 0))

    def _record(self, memory: CacheEntry, seconds: float) -> None:
        if seconds < budget.SHORT_CALL_SECONDS:
            longer = UNTIMED_CALLS * max(self._untimed_calls, 1)
            self._untimed_calls = self._untimed_left = min(longer, MOST_UNTIMED_CALLS)
            return
        self._untimed_calls = 0
        memory.credit += seconds
        if self._rule.compiled:
            Function._seconds_unreplayed += seconds


def _can_compile() -> bool:
    return device.named_engine(None) != "numpy" and device.best_host_engine() == "numba"


@lru_cache(maxsize=64)
def _is_readable(kind: type) -> bool:
    """Whether the graph is ours, or no subclass overrides a way to read NetworkX's dictionaries."""
    return issubclass(kind, Graph) or (
        issubclass(kind, nx.Graph)
        and all(
            vars(ancestor).keys().isdisjoint(_WAYS_TO_READ)
            for ancestor in kind.__mro__
            if ancestor not in _PLAIN_CLASSES
        )
    )
