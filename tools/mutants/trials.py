"""Run the emulated tests once to learn what each launches, then fork for each mutant."""

import os
import re
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import pytest
from _pytest.runner import runtestprotocol

from tests import emulator
from tests.emulator import compiler, discovery, launch
from tools.mutants.places import Mutant
from tools.mutants.report import KILLS, Verdict
from warpwood.runtime import cuda

# A test hangs once it has used this many times its usual CPU time, and these seconds more.
HANG_FACTOR, HANG_SECONDS = 5, 2
STUCK_SECONDS = 600  # by the clock: no kernel does this, so it is a failure of the tool


@dataclass
class Test:
    item: pytest.Item
    seconds: float
    kernels: set[str]


class Trials:
    """A pytest plugin that takes over the run, and calls `report` as each mutant's trial ends."""

    def __init__(
        self, mutants: Sequence[Mutant], jobs: int, report: Callable[[Mutant, Verdict, str], None]
    ) -> None:
        self.mutants, self.jobs, self.report = mutants, jobs, report
        self.tests: list[Test] = []
        self.running: dict[int, tuple[Mutant | None, IO[bytes]]] = {}  # by process id
        self.lines: dict[str, set[str]] = {}  # what each launched instance was compiled from
        self.kills: Counter[tuple[str, str]] = Counter()  # by file and test

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed or not session.items:
            pytest.exit("the emulated tests could not be collected")
        self._learn(session)
        # A test that cannot run twice would seem to kill every mutant.
        self._start(None)
        _, verdict, test = self._wait()
        if verdict != Verdict.SURVIVED:
            pytest.exit(f"{test} fails when it runs again with no mutant")
        waiting = list(reversed(self.mutants))
        while waiting or self.running:
            if waiting and len(self.running) < self.jobs:
                self._start(waiting.pop())
                continue
            mutant, verdict, test = self._wait()
            self.kills[mutant.file_name, test] += verdict in KILLS
            self.report(mutant, verdict, test)
        return True

    def _learn(self, session: pytest.Session) -> None:
        load, ours = launch.load, set(discovery.instances())

        def watched_load(source: str, instance: str) -> launch.CompiledKernel:
            kernel = load(source, instance)
            if instance in ours and instance not in self.lines:
                self.lines[instance] = _compiled_lines(kernel.folder)
            return kernel

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(launch, "load", watched_load)
            for item, following in _in_turn(session.items):
                before, started = emulator.launches.copy(), time.process_time()
                if not _passes(item, following):
                    pytest.exit(f"{item.nodeid} fails with no mutant")
                kernels = ours & (emulator.launches - before).keys()
                self.tests.append(Test(item, time.process_time() - started, kernels))

    def _affected(self, mutant: Mutant) -> set[str]:
        """The instances that hold the mutant's line; all, if the compiler attributes it to none."""
        holders = {name for name, lines in self.lines.items() if mutant.original_line in lines}
        return holders or set(self.lines)

    def _start(self, mutant: Mutant | None) -> None:
        log = tempfile.TemporaryFile()  # noqa: SIM115
        if (child := os.fork()) == 0:
            try:
                signal.alarm(STUCK_SECONDS)
                os._exit(self._try(mutant, log))
            except BaseException:
                traceback.print_exc(file=sys.__stderr__)
            finally:
                os._exit(Verdict.BROKE_THE_TOOL)
        self.running[child] = mutant, log

    def _try(self, mutant: Mutant | None, log: IO[bytes]) -> Verdict:
        """In the child: run tests until one fails, naming each in `log` first."""
        affected = set(self.lines)
        if mutant:
            affected = self._affected(mutant)
            _install(mutant, affected)
        tests = {test.item: test for test in self.tests if test.kernels & affected}
        slowest = max(test.seconds for test in self.tests)  # any may now pay for a shared fixture

        def cost(item: pytest.Item) -> float:
            """Mutants of one file tend to die of the same tests."""
            kills = self.kills[mutant.file_name, item.nodeid] if mutant else 0
            return tests[item].seconds / (1 + 20 * kills)

        for item, following in _in_turn(sorted(tests, key=cost)):
            os.write(log.fileno(), f"{item.nodeid}\n".encode())
            limit = HANG_FACTOR * tests[item].seconds + HANG_SECONDS + slowest
            signal.setitimer(signal.ITIMER_PROF, limit)
            if not _passes(item, following):
                return Verdict.FAILED
        return Verdict.SURVIVED

    def _wait(self) -> tuple[Any, Verdict, str]:
        """The next trial to end: its mutant, its verdict and the last test that it started."""
        child, status = os.wait()
        while child not in self.running:  # one that a test left behind
            child, status = os.wait()
        mutant, log = self.running.pop(child)
        with log:
            log.seek(0)
            test = log.read().decode().rstrip().rpartition("\n")[2]
        code = os.waitstatus_to_exitcode(status)
        return mutant, Verdict(code) if code in set(Verdict) else Verdict.BROKE_THE_TOOL, test


def _in_turn(items: Sequence[pytest.Item]) -> Iterator[tuple[pytest.Item, pytest.Item | None]]:
    return zip(items, [*items[1:], None], strict=False)


def _passes(item: pytest.Item, following: pytest.Item | None) -> bool:
    emulator._session = cuda._Session()  # or a buffer cached on the device would hide its kernel
    return not any(each.failed for each in runtestprotocol(item, log=False, nextitem=following))


def _compiled_lines(folder: Path) -> set[str]:
    table = compiler.run("objdump", "--dwarf=decodedline", folder / "kernel.so")
    lines = (folder / "kernel.cu").read_text().splitlines()
    numbers = re.findall(r"^kernel\.cu +(\d+) ", table, re.MULTILINE)
    return {lines[int(number) - 1].strip() for number in numbers}


def _install(mutant: Mutant, affected: set[str]) -> None:
    """In the child: compile the broken text in place of the real one, which no file ever holds."""
    load = launch.load

    @cache
    def broken_load(source: str, instance: str) -> launch.CompiledKernel:
        if instance not in affected or mutant.original not in source:
            return load(source, instance)
        try:
            return load(mutant.apply(source), instance)
        except compiler.CompileException:
            os._exit(Verdict.BROKE_THE_TOOL)

    launch.load = broken_load
    compiler.CACHE = Path(tempfile.mkdtemp())
    # Explaining the fault, or shrinking the example that found it, would be time wasted.
    launch.KernelFault = lambda _: os._exit(Verdict.FAULTED)
