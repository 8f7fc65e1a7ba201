"""The pytest plugin of `make gpu-check`: which kernel files each test used, and how it ended."""

import json
from pathlib import Path

import pytest

from warpwood.runtime import cuda
from warpwood.runtime.launcher import KernelFile

NEVER_ABSENT = ("warpwood", "tests", "benchmarks", "tools", "cupy", "numpy", "scipy")


def pytest_addoption(parser):
    parser.addoption("--journal", type=Path, help="add a line of JSON to this for each outcome")
    parser.addoption("--no-pool", action="store_true", help="compute-sanitizer cannot see into it")
    parser.addoption("--sample", action="store_true", help="run a few small tests, to rehearse")


def pytest_configure(config):
    config.pluginmanager.register(Journal(config.getoption("--journal")))
    if config.getoption("--no-pool"):
        cuda.cupy().cuda.set_allocator(None)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--sample"):
        firsts = {}
        for item in items:
            if item.originalname == "test_engines_agree":
                firsts[item.nodeid] = item
            elif item.path.name == "test_auto.py":
                firsts.setdefault(item.originalname, item)
            elif item.get_closest_marker("sanitize") or item.path.parent.name == "benchmarks":
                firsts.setdefault(item.path, item)
        items[:] = firsts.values()


def _absent_package(error):
    """The package whose absence caused `error`, if it is one that a GPU host may lack."""
    while error is not None:
        name = isinstance(error, ModuleNotFoundError) and (error.name or "").partition(".")[0]
        if name and name not in NEVER_ABSENT:
            return name
        error = error.__cause__
    return None


def _skip_if_absent(report, call):
    if report.failed and call.excinfo and (name := _absent_package(call.excinfo.value)):
        report.outcome, report.longrepr = "skipped", (report.nodeid, 0, f"{name} is not installed")
    return report


class Journal:
    """Lines are written as things happen, so that a crash or a hang loses none."""

    def __init__(self, path):
        self.path, self.test, self.files = path, None, set()
        bind = KernelFile.bind

        def noting_bind(file, *arguments, **options):
            if file.file_name not in self.files:
                self.files.add(file.file_name)
                self.note("unfinished")
            return bind(file, *arguments, **options)

        KernelFile.bind = noting_bind

    def note(self, outcome):
        if self.path and self.test:
            with self.path.open("a", encoding="utf-8") as file:
                print(json.dumps([self.test, outcome, sorted(self.files)]), file=file)

    def pytest_runtest_logstart(self, nodeid):
        self.test, self.files = nodeid, set()

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        report = yield
        return _skip_if_absent(report, report.call) if hasattr(report, "call") else report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = _skip_if_absent((yield), call)
        if report.when == "call" or not report.passed:
            self.note(report.outcome)
        if report.failed and cuda.why_unavailable() is None:
            try:
                cuda.synchronize()
            except RuntimeError:  # every later test would fail, through no fault of its kernels
                item.session.shouldstop = "the CUDA context is ruined"
        return report
