"""What the tests and the benchmarks share: the GPU marker and the public data."""

import os
import sys
from pathlib import Path

import pytest

from warpwood.runtime import cuda

pytest_plugins = ["tests.emulator.kernel_coverage"]


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail where no GPU works")


def pytest_collectreport(report):
    """Forget a module that skipped half way in, so that one which imports it skips as well."""
    if report.skipped:
        sys.modules.pop(report.nodeid.removesuffix(".py").replace("/", "."), None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := cuda.why_unavailable()):
        if item.config.getoption("--require-gpu"):
            pytest.fail(f"--require-gpu: {reason}", pytrace=False)
        pytest.skip(reason)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public graphs and models that WARPWOOD_TEST_DATA names."""
    folder = os.environ.get("WARPWOOD_TEST_DATA")
    if not folder:
        pytest.skip("WARPWOOD_TEST_DATA does not name the folder of public test data")
    return Path(folder)
