"""Progress on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from warpwood.support.wording import printable

QUIET_SECONDS = 0.5  # work that ends sooner shows nothing
LOG_EVERY_SECONDS = 5.0


@contextmanager
def progress_bar(
    description: str, total: int | None = None, *, enabled: bool = True
) -> Iterator[Callable[[int], None]]:
    """Give a function to call with each amount of work done, out of `total` if that is known."""
    with ExitStack() as cleanup:
        yield _Meter(printable(description), total, cleanup).advance if enabled else lambda _: None


class _Meter:
    def __init__(self, description: str, total: int | None, cleanup: ExitStack) -> None:
        self._description = description
        self._total = total
        self._cleanup = cleanup
        self._done = 0
        self._shown_at = time.monotonic()
        self._show: Callable[[], None] | None = None

    def advance(self, amount: int) -> None:
        self._done += amount
        if self._show is None and time.monotonic() - self._shown_at >= QUIET_SECONDS:
            self._show = self._start_bar() or self._log
        if self._show is not None:
            self._show()

    def _status(self) -> str:
        return f"{min(self._done / self._total, 1):.0%}" if self._total else f"{self._done:,}"

    def _log(self) -> None:
        if time.monotonic() - self._shown_at >= LOG_EVERY_SECONDS:
            self._shown_at = time.monotonic()
            print(f"{self._description}: {self._status()}", file=sys.stderr, flush=True)

    def _start_bar(self) -> Callable[[], None] | None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

        console = Console(stderr=True)
        if not (console.is_interactive or console.is_jupyter):
            return None
        bar = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TextColumn("{task.fields[status]}"),
            TimeRemainingColumn(),
            console=console,
            transient=True,
            redirect_stdout=False,
        )
        task = bar.add_task(self._description, total=self._total, status=self._status())
        self._cleanup.enter_context(bar)
        return lambda: bar.update(task, completed=self._done, status=self._status())
