"""Who answers a call. A verdict is True, or the reason for declining, which NetworkX logs.

Most functions can say what a call would cost NetworkX. Nobody can know how far a search will go,
so now and then we accept one only to count the rows that NetworkX's code reads, and expect as many
of the calls that follow. `budget` says what that work has paid for.
"""

import inspect
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal, TypeAlias

from warpwood.graphs.graph import Graph
from warpwood.integrations.networkx import budget, compat, report
from warpwood.integrations.networkx.cache import entry_of, forget_dispatch
from warpwood.integrations.networkx.conversion import as_networkx
from warpwood.integrations.networkx.info import FUNCTIONS
from warpwood.integrations.networkx.release_check import matches_networkx
from warpwood.integrations.networkx.rules import ALWAYS, RULES, NeedsNetworkX, current_call, setting

Verdict: TypeAlias = Literal[True] | str
Arguments: TypeAlias = dict[str, Any]

# One search in so many is counted: at first, at the least while they are short, and once we
# answer them, when each one that is left to NetworkX is dear.
FIRST_PERIOD, LONGEST_PERIOD, ANSWERED_PERIOD = 8, 128, 1024

_BY_LENGTH = {
    name
    for family, names in FUNCTIONS.items()
    for name in names
    if family.endswith("paths") or family in ("betweenness", "centrality", "distances")
}
_INEXACT = "only NetworkX gives its own order; set WARPWOOD_NETWORKX_EXACT=0 to accept another"
_UNCACHED = "a conversion of this view could not be kept; search its copy()"
_UNMATCHED = "this release of NetworkX answers a sample differently; upgrade warpwood"


class _Pending(threading.local):
    """NetworkX asks `can_run`, then by priority alone `should_run`, and then makes the call."""

    #: None if the backend was named. With a counter, the call is NetworkX's and is to be counted.
    call: str | budget.StepCounter | None = None


_pending = _Pending()
_BY_PRIORITY, _SHORT = "by priority", "short"


class _Searches:
    """The latest count of one function's work on graphs of one size, and when the next is due."""

    def __init__(self) -> None:
        self.counter = budget.StepCounter()
        self.period = FIRST_PERIOD
        self.calls_left = 1.0  # so that a lone call is not slowed by counting
        self.are_short = False

    def count_again(self) -> budget.StepCounter:
        was_short, self.are_short = self.are_short, False
        self.calls_left = self.period = (
            min(2 * self.period, LONGEST_PERIOD) if was_short else FIRST_PERIOD
        )
        self.counter = budget.StepCounter()
        return self.counter


class Function:
    """One function of the backend, as NetworkX's dispatcher meets it.

    Calls are bound to the installed release's own signature, which may have more parameters than
    ours. Those are ignored at their defaults, and any other value is declined.
    """

    def __init__(self, name: str, ours: Callable[..., Any]) -> None:
        self.__wrapped__, self._name, self._rule = ours, name, RULES[ours]
        self._ours, self._theirs = report.timed(name, ours), compat.original(name)
        self._signature = inspect.signature(compat.declaration(name) or ours)
        declared, known = self._signature.parameters, inspect.signature(ours).parameters
        named = [p for p in declared.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        self._positional = [p.name for p in named if p.kind != p.KEYWORD_ONLY]
        self._required = {p.name for p in named if p.default is p.empty}
        self._declared = {p.name for p in named}
        self._defaults = {p.name: p.default for p in (*known.values(), *named)}
        self._unknown = {p.name: p.default for p in named if p.name not in known}
        self._weight = next(
            (each for each in ("weight", "distance") if each in self._rule.accepts), ""
        )
        # Each parameter that may be declined: its place, name and default, and its test if known.
        self._tests = [
            (place, p.name, p.default, self._rule.accepts.get(p.name))
            for place, p in enumerate(named)
            if p.name in self._rule.accepts or p.name in self._unknown
        ]
        self._passes_by_default = all(
            default is not inspect.Parameter.empty and (test is None or test(default))
            for _, _, default, test in self._tests
        )
        self._searches: dict[int, _Searches] = {}
        short = self._rule.short if compat.RELEASE <= compat.NEWEST_TESTED else None
        self._short = short and report.timed(name, short)
        self._matches = cache(partial(matches_networkx, name, self._answer, self._defaults))

    def can_run(self, args: tuple[Any, ...], kwargs: Arguments) -> Verdict:
        """This and the start of `should_run` are all that a short call pays for."""
        _pending.call = None
        G = args[0] if args else kwargs["G"]
        kind: type = type(G)
        if kind in compat.PLAIN_CLASSES:
            if compat.STAND_IN in G.__dict__:
                return "this is part of a call that NetworkX is answering"
        elif not (compat.is_read_plainly(kind) or isinstance(G, Graph)):
            return self._decline("the graph's class has its own way to list nodes or edges")
        if self._passes_by_default and self._rule.declines is None:
            for place, name, default, test in self._tests:
                value = args[place] if place < len(args) else kwargs.get(name, default)
                if value is not default and not (test and test(value)):
                    break
            else:
                return True
        arguments = self._bind(args, kwargs)
        reason = None if arguments is None else self._why_unsupported(arguments)
        return True if reason is None else self._decline(reason)

    def should_run(self, args: tuple[Any, ...], kwargs: Arguments) -> Verdict:
        if self._searches and args:
            searches = self._searches.get(compat.plain_size(args[0]).bit_length())
            if searches is not None and searches.are_short and searches.calls_left > 0:
                searches.calls_left -= 1
                if self._short is None or len(args) > 2 or kwargs:
                    return self._decline(budget.TOO_SMALL) if report.began else budget.TOO_SMALL
                _pending.call = _SHORT
                return True
        arguments = self._bind(args, kwargs)
        if arguments is None:
            return "the arguments do not fit the function"
        reason = None if self._theirs is None else self._why_slower(arguments)
        if reason is not None:
            return self._decline(reason)
        _pending.call = _pending.call or _BY_PRIORITY
        return True

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call, _pending.call = _pending.call, None
        if self._short and call is _SHORT:
            forget_dispatch(args[0])
            return self._short(*args)
        by_priority = call is not None
        counter = call if isinstance(call, budget.StepCounter) else None
        arguments = self._bind(args, kwargs)
        if arguments is None:
            self._signature.bind(*args, **kwargs)  # raises TypeError, unless it takes anything
            raise NotImplementedError("some argument is unknown")
        G, theirs = arguments["G"], self._theirs
        forget_dispatch(G)
        if counter is None:
            try:
                return self._run(arguments, by_priority)
            except NotImplementedError as error:
                self._decline(str(error))
                if by_priority and (entry := entry_of(G)):
                    entry.obstacle = str(error)
                if theirs is None or not isinstance(error, NeedsNetworkX):
                    raise
        assert theirs is not None
        given = {name: arguments[name] for name in self._declared}
        if counter is not None:
            return theirs(**given | {"G": counter.counted(G)})
        lengths = self._name in _BY_LENGTH and arguments.get(self._weight) == "weight"
        return theirs(**given | {"G": as_networkx(G, lengths=lengths)})

    def _run(self, arguments: Arguments, by_priority: bool) -> Any:
        if self._rule.compiled and not budget.can_compile():
            raise NeedsNetworkX("the compiled code cannot run; install Numba")
        is_untested = compat.RELEASE > compat.NEWEST_TESTED and self._theirs is not None
        if is_untested and not self._matches(compat.plain_class(arguments["G"]), self._rule.exact):
            raise NeedsNetworkX(_UNMATCHED)
        return self._call(self._ours, arguments, by_priority)

    def _answer(self, arguments: Arguments) -> Any:
        """Our answer to a sample call, as it would be by priority."""
        if reason := self._why_unsupported(arguments):
            raise NotImplementedError(reason)
        return self._call(self.__wrapped__, arguments, by_priority=True)

    def _call(self, ours: Callable[..., Any], arguments: Arguments, by_priority: bool) -> Any:
        outer, current_call.by_priority = current_call.by_priority, by_priority
        try:
            return ours(**self._known(arguments))
        finally:
            current_call.by_priority = outer

    def _bind(self, args: tuple[Any, ...], kwargs: Arguments) -> Arguments | None:
        """Every argument by name; None if the call does not fit the signature."""
        given = dict(zip(self._positional, args, strict=False), **kwargs)
        fits = (
            len(given) == len(args) + len(kwargs)
            and self._required <= given.keys() <= self._declared
        )
        return self._defaults | given if fits else None

    def _known(self, arguments: Arguments) -> Arguments:
        if not self._unknown:
            return arguments
        return {name: value for name, value in arguments.items() if name not in self._unknown}

    def _why_unsupported(self, arguments: Arguments) -> str | None:
        for name, default in self._unknown.items():
            value = arguments[name]
            if not (value is default or (type(value) is type(default) and value == default)):
                return f"{name}= is newer than this warpwood; leave it out, or upgrade warpwood"
        for name, accepts in self._rule.accepts.items():
            if not accepts(arguments[name]):
                return _unsupported(name, arguments[name])
        return self._rule.declines(**self._known(arguments)) if self._rule.declines else None

    def _why_slower(self, arguments: Arguments) -> str | None:
        G, cost, compiled = arguments["G"], self._rule.cost, self._rule.compiled
        if not self._rule.exact and setting("exact"):
            return _INEXACT
        if callable(cost):
            cost = cost(**self._known(arguments))
        if isinstance(cost, str):
            return cost
        if cost == ALWAYS:
            return None
        entry = entry_of(G)
        if cost is not None:
            steps = (
                cost
                * budget.size(G, entry)
                * (1 if compat.viewed_graph(G) is None else budget.VIEW)
            )
            return budget.why_unpaid(G, entry, steps, search=False, compiled=compiled)
        if entry is None:
            return _UNCACHED
        scale = entry.n_nodes.bit_length()
        searches = self._searches.get(scale) or self._searches.setdefault(scale, _Searches())
        if searches.calls_left <= 0:
            _pending.call = searches.count_again()
            return None
        weight = arguments.get(self._weight)
        steps = searches.counter.steps * budget.slowdown(
            G, weight if isinstance(weight, str) else None
        )
        reason = budget.why_unpaid(G, entry, steps, search=True, compiled=compiled)
        searches.are_short = steps > 0 and reason == budget.TOO_SMALL
        searches.calls_left -= 1 if reason else FIRST_PERIOD / ANSWERED_PERIOD
        return reason

    def _decline(self, reason: str) -> str:
        report.note(self._name, reason)
        return reason


def _unsupported(name: str, value: object) -> str:
    """A large argument is never spelled out, which could take longer than the call."""
    if callable(value) and name in ("weight", "distance"):
        return f"{name}= is a function; store its values in an edge attribute, and name that"
    is_short = value is None or isinstance(value, str | float | bool)
    shown = f"{value!r:.40}" if is_short else f"<{type(value).__name__}>"
    return f"{name}={shown} is not supported; leave it out"
