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
from typing import NoReturn

import pytest
from _pytest.runner import runtestprotocol

from tests import emulator
from tests.emulator import compiler, discovery, launch
from tools.mutants.places import Mutant
from tools.mutants.report import Verdict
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
    """A pytest plugin that takes over the run, and calls `report` with each mutant's verdict."""

    def __init__(
        self, mutants: Sequence[Mutant], jobs: int, report: Callable[[Mutant, Verdict], None]
    ) -> None:
        self.mutants, self.jobs, self.report = mutants, jobs, report
        self.tests: list[Test] = []
        self.lines: dict[str, set[str]] = {}  # what each launched instance was compiled from
        self.kills: Counter[tuple[str, str]] = Counter()  # by file and test

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        if session.testsfailed or not session.items:
            raise session.Failed("the emulated tests could not be collected")
        self._learn(session)
        running: dict[int, tuple[Mutant, int]] = {}
        for mutant in self.mutants:
            if len(running) == self.jobs:
                self._collect(running)
            reader, writer = os.pipe()
            if (child := os.fork()) == 0:
                self._try(mutant, writer)
            os.close(writer)
            running[child] = mutant, reader
        while running:
            self._collect(running)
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
                    raise session.Failed(f"{item.nodeid} fails with no mutant")
                kernels = ours & (emulator.launches - before).keys()
                self.tests.append(Test(item, time.process_time() - started, kernels))

    def _affected(self, mutant: Mutant) -> set[str]:
        """The instances that hold the mutant's line; all, if the compiler attributes it to none."""
        holders = {name for name, lines in self.lines.items() if mutant.original_line in lines}
        return holders or set(self.lines)

    def _try(self, mutant: Mutant, writer: int) -> NoReturn:
        """In the child. The exit status is the verdict, and the pipe names the last test run."""
        try:
            signal.alarm(STUCK_SECONDS)
            affected = self._affected(mutant)
            _install(mutant, affected)
            tests = {test.item: test for test in self.tests if test.kernels & affected}
            # Mutants of one file tend to die of the same tests.
            order = sorted(
                tests,
                key=lambda item: (
                    tests[item].seconds / (1 + 20 * self.kills[mutant.file_name, item.nodeid])
                ),
            )
            for item, following in _in_turn(order):
                os.write(writer, f"{self.tests.index(tests[item])} ".encode())
                limit = HANG_FACTOR * tests[item].seconds + HANG_SECONDS
                signal.setitimer(signal.ITIMER_PROF, limit)
                if not _passes(item, following):
                    os._exit(Verdict.KILLED)
            os._exit(Verdict.SURVIVED)
        except BaseException:
            traceback.print_exc(file=sys.__stderr__)
        finally:
            os._exit(Verdict.BROKE_THE_TOOL)

    def _collect(self, running: dict[int, tuple[Mutant, int]]) -> None:
        child, status = os.wait()
        while child not in running:  # one that a test left behind
            child, status = os.wait()
        mutant, reader = running.pop(child)
        with os.fdopen(reader, "rb") as pipe:
            tried = pipe.read().split()
        code = os.waitstatus_to_exitcode(status)
        verdict = Verdict.BROKE_THE_TOOL
        if code in (Verdict.KILLED, -signal.SIGPROF):
            verdict = Verdict.KILLED
            self.kills[mutant.file_name, self.tests[int(tried[-1])].item.nodeid] += 1
        elif code == Verdict.SURVIVED:
            verdict = Verdict.SURVIVED
        self.report(mutant, verdict)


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
    launch.KernelFault = lambda _: os._exit(Verdict.KILLED)
