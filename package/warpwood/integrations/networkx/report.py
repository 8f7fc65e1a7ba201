"""The table that `WARPWOOD_REPORT=1` and `warpwood profile` print at exit.

A function's seconds leave out those of the NetworkX functions that it calls, so the column adds up.
A generator's are those spent making its items.
"""

import atexit
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Generator, Iterator
from functools import partial, wraps
from pathlib import Path
from time import perf_counter
from types import GeneratorType, ModuleType
from typing import Any

from warpwood.integrations.networkx import compat
from warpwood.integrations.networkx.info import FUNCTIONS
from warpwood.support.wording import printable

_OFFERED = {name for names in FUNCTIONS.values() for name in names} - compat.SHADOWED_NAMES
_HEADERS = ("Function", "Calls", "By warpwood", "By NetworkX", "Seconds", "Why NetworkX answered")

began: float | None = None
_calls: Counter[tuple[str, str]] = Counter()
_seconds: defaultdict[str, float] = defaultdict(float)
_reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)


class _Nesting(threading.local):
    inner_seconds = 0.0


_nesting = _Nesting()


def start(*, whole_program: bool = False) -> None:
    """Time the functions that the backend offers, or all of NetworkX's and the rest of the run."""
    global began
    if began is None:
        began = perf_counter()
        compat.wrap_originals(partial(timed, by="NetworkX"), None if whole_program else _OFFERED)
        atexit.register(_print_table, whole_program)


def note(name: str, reason: str) -> None:
    if began is not None:
        _reasons[name][reason] += 1


def timed(name: str, function: Callable[..., Any], by: str = "warpwood") -> Callable[..., Any]:
    if began is None:
        return function

    @wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        _calls[name, by] += 1
        try:
            result = _time(name, partial(function, *args, **kwargs))
        except NotImplementedError:
            _calls[name, by] -= by == "warpwood"  # that is how it declines
            raise
        return _timed_items(name, result) if isinstance(result, GeneratorType) else result

    return call


def profile() -> None:
    """Run the script that the command line names, as Python itself would."""
    del sys.argv[0]
    script = Path(sys.argv[0]).absolute()
    sys.path[0] = str(script.resolve().parent)
    # `runpy` would take this module away while threads and exit handlers may still need it.
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = str(script)
    start(whole_program=True)
    exec(compile(script.read_bytes(), script, "exec"), vars(main))


def _time(name: str, work: Callable[[], Any]) -> Any:
    outer, _nesting.inner_seconds, since = _nesting.inner_seconds, 0.0, perf_counter()
    try:
        return work()
    finally:
        seconds = perf_counter() - since
        _seconds[name] += seconds - _nesting.inner_seconds
        _nesting.inner_seconds = outer + seconds


def _timed_items(name: str, items: Generator[Any, None, Any]) -> Iterator[Any]:
    end = object()
    advance = partial(next, items, end)
    while (item := _time(name, advance)) is not end:
        yield item


def _print_table(whole_program: bool) -> None:
    rows: list[tuple[str, ...]] = [_HEADERS]
    for name in sorted(_seconds, key=_seconds.__getitem__, reverse=True):
        ours, theirs = _calls[name, "warpwood"], _calls[name, "NetworkX"]
        reason = "" if name in _OFFERED else "warpwood lacks this function"
        if theirs and _reasons[name]:
            reason = _reasons[name].most_common(1)[0][0]
        counts = (f"{count:,}" for count in (ours + theirs, ours, theirs))
        rows.append((name, *counts, f"{_seconds[name]:.3f}", reason))
    if whole_program and began is not None:
        outside = max(perf_counter() - began - sum(_seconds.values()), 0)
        rows.append(("(outside NetworkX's functions)", "", "", "", f"{outside:.3f}", ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *numbers, reason in rows:
        cells = name.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), reason
        print(printable("  ".join(cells).rstrip()), file=sys.stderr)
