"""For pytest: the `emulated` fixture, and failing a whole run that never launches some kernel."""

import pytest

from tests import emulator
from tests.emulator import discovery

_KEY = "kernel_coverage"


@pytest.fixture
def emulated():
    """The stand-in for CuPy, for tests that only the emulator can run."""
    if reason := emulator.why_unavailable():
        pytest.skip(reason)
    with emulator.emulate() as cp:
        yield cp


def pytest_configure(config):
    config.pluginmanager.register(KernelCoverage(config), "kernel-coverage")


def _asks_for_everything(config):
    suite = {config.rootpath / path for path in config.getini("testpaths")}
    asked = {(config.invocation_params.dir / path).resolve() for path in config.args}
    narrowing = ("ignore", "ignore_glob", "lf", "collectonly", "setuponly", "setupplan")
    return asked == suite and not any(config.getoption(name, None) for name in narrowing)


class KernelCoverage:
    def __init__(self, config):
        self.whole = _asks_for_everything(config) and emulator.why_unavailable() is None
        self.launched = set()
        self.missed = []

    def pytest_deselected(self, items):
        self.whole &= not any(item.get_closest_marker("emulated") for item in items)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        whole, launched = getattr(node, "workeroutput", {}).get(_KEY, (False, ()))
        self.whole &= whole
        self.launched.update(launched)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session):
        self.launched.update(emulator.launches)
        if hasattr(session.config, "workeroutput"):  # an xdist worker has seen only its share
            session.config.workeroutput[_KEY] = (self.whole, sorted(self.launched))
        elif self.whole and session.testscollected and session.exitstatus == pytest.ExitCode.OK:
            self.missed = [name for name in discovery.instances() if name not in self.launched]
            if self.missed:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if self.missed:
            terminalreporter.section("FAILED: no emulated test launched these kernels", red=True)
            terminalreporter.line("\n".join(self.missed))
