"""Fixtures that run one suite on every engine."""

import os
from contextlib import contextmanager, nullcontext
from unittest import mock

import pytest

from warpwood import device
from warpwood.runtime import cuda, verdicts

# The peers' OpenMP threads would otherwise spin while other tests need the cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

CUDA_TARGETS = [
    pytest.param("emulated", marks=pytest.mark.emulated),
    pytest.param("gpu", marks=pytest.mark.gpu),
]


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


@pytest.fixture(scope="session", autouse=True)
def trusted_card(tmp_path_factory):
    """The suite is itself a check of the kernels, so every verdict is taken as passed.

    The value undoes that in a `monkeypatch`, for the tests of the checks themselves.
    """
    real = {name: getattr(verdicts, name) for name in ("kept", "_reports_of_child")}

    def check_small_samples_here(names):
        with mock.patch.multiple(verdicts.CHECKER, LARGE_SCALE=4, SMALL_CASES=()):
            return verdicts._own_reports(names)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WARPWOOD_CACHE_DIR", str(tmp_path_factory.mktemp("verdicts")))
        patch.setattr(verdicts, "kept", lambda name: verdicts.AGREES)
        patch.setattr(verdicts, "_reports_of_child", check_small_samples_here)
        yield lambda monkeypatch: [monkeypatch.setattr(verdicts, *each) for each in real.items()]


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


@pytest.fixture
def first_load(monkeypatch):
    """Have `auto` price a load as it does before Numba has started, whatever tests ran earlier."""
    monkeypatch.setattr(device, "FURTHER_LOAD_SECONDS", device.LOAD_SECONDS)
