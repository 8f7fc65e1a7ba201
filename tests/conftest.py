"""Fixtures that run one suite on every engine."""

import os
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pytest

from warpwood import device
from warpwood.runtime import cuda

CUDA_TARGETS = [
    pytest.param("emulated", marks=pytest.mark.emulated),
    pytest.param("gpu", marks=pytest.mark.gpu),
]


def pytest_addoption(parser):
    parser.addoption("--require-gpu", action="store_true", help="fail where no GPU works")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (reason := cuda.why_unavailable()):
        if item.config.getoption("--require-gpu"):
            pytest.fail(f"--require-gpu: {reason}", pytrace=False)
        pytest.skip(reason)


@contextmanager
def running_cuda(target, request):
    """Run a test on the emulator or the GPU, and fail it if it launches no kernel."""
    context = nullcontext()
    if target == "emulated":
        from tests import emulator

        if reason := emulator.why_unavailable():
            pytest.skip(reason)
        context = emulator.emulate()
    with context:
        before = cuda.launch_counts.total()
        yield
        launched = cuda.launch_counts.total() > before
    ran_to_the_end = getattr(request.node, "passed", False)
    if ran_to_the_end and not request.node.get_closest_marker("launches_nothing"):
        assert launched, "this test of the cuda engine launched no kernel"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    item.passed = True
    return result


@pytest.fixture(params=["numpy", "numba", *CUDA_TARGETS])
def engine(request):
    """Each engine's name in turn; "cuda" comes twice, emulated and on hardware."""
    if request.param in device.ENGINES:
        if reason := device.why_unavailable(request.param):
            pytest.skip(reason)
        yield request.param
    else:
        with running_cuda(request.param, request):
            yield "cuda"


@pytest.fixture(params=CUDA_TARGETS)
def cp(request):
    """CuPy, or its emulated stand-in, for tests of device input and of kernel variants."""
    with running_cuda(request.param, request):
        yield cuda.cupy()


@pytest.fixture
def launched():
    """A function that returns this test's launches so far, by kernel name."""
    before = cuda.launch_counts.copy()
    return lambda: cuda.launch_counts - before


@pytest.fixture(scope="session")
def public_data():
    """The folder of public graphs and models that WARPWOOD_TEST_DATA names."""
    folder = os.environ.get("WARPWOOD_TEST_DATA")
    if not folder:
        pytest.skip("WARPWOOD_TEST_DATA does not name the folder of public test data")
    return Path(folder)
