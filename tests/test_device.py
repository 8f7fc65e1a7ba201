"""Finding the GPU, saying why there is none, and choosing an engine."""

import ctypes.util
import importlib.machinery
import json
import os
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import warpwood
from tests import emulator
from tests.emulator.stand_in import cupy as stand_in
from warpwood import device
from warpwood.errors import EngineUnavailableError, InputError
from warpwood.runtime import cuda, verdicts

SMALL, GPU_FROM = 10, 100_000
CUDAError = stand_in.cuda.runtime.CUDARuntimeError


@pytest.fixture(autouse=True)
def no_named_engine(monkeypatch):
    monkeypatch.delenv("WARPWOOD_ENGINE", raising=False)


@pytest.fixture
def unprobed(monkeypatch):
    """A process that has not looked for a GPU yet, with the stand-in as its CuPy."""
    monkeypatch.setattr(cuda, "session", cuda._Session())
    monkeypatch.setitem(sys.modules, "cupy", stand_in)


@pytest.fixture
def operation(monkeypatch):
    """An operation on a machine that has Numba."""
    monkeypatch.setattr(device, "_why_no_numba", lambda: None)
    monkeypatch.setattr(device, "load", lambda name: name)
    return device.Operation("somewhere", small=SMALL, gpu_from=GPU_FROM)


def python(code, **environment):
    path = str(Path(warpwood.__file__).parents[1])
    environment = {**os.environ, "PYTHONPATH": path, **environment}
    return json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment))


def assert_no_gpu(*phrases):
    info = device.info()
    assert (info.gpu_available, info.name, info.memory) == (False, None, None)
    assert "numpy" in info.engines
    assert "cuda" not in info.engines
    for phrase in phrases:
        assert phrase in info.reason
    for attempt in (lambda: device.named_engine("cuda"), cuda.cupy):
        with pytest.raises(EngineUnavailableError) as caught:
            attempt()
        assert info.reason in str(caught.value)


def test_importing_loads_nothing_heavy():
    code = "import json, sys, warpwood; print(json.dumps(list(sys.modules)))"
    assert not {"cupy", "numba", "numpy"} & set(python(code))


@pytest.mark.usefixtures("unprobed")
class TestNoGpu:
    def test_no_cupy(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "cupy", None)
        assert_no_gpu("CuPy is not installed", "cuda13")

    @pytest.mark.parametrize(
        "failure",
        [
            "raise ImportError('\\n=====\\nlibcudart.so is missing')",
            "import libcudart",
            "raise ValueError('libcudart')",
        ],
    )
    def test_a_cupy_that_does_not_load(self, monkeypatch, tmp_path, failure):
        (tmp_path / "cupy.py").write_text(failure)
        monkeypatch.syspath_prepend(tmp_path)
        monkeypatch.delitem(sys.modules, "cupy")
        assert_no_gpu("does not load", "libcudart", "reinstall")

    @pytest.mark.parametrize(
        ("outcome", "phrases"),
        [
            (CUDAError(35), ["No NVIDIA driver", "update the driver"]),
            (CUDAError(100), ["sees no CUDA device", "CUDA_VISIBLE_DEVICES"]),
            (0, ["sees no CUDA device", "CUDA_VISIBLE_DEVICES"]),
            (CUDAError(3), ["did not start", "spawn"]),
        ],
    )
    def test_no_driver_or_no_device(self, monkeypatch, outcome, phrases):
        count = mock.Mock(side_effect=[outcome])  # a second probe would exhaust it
        monkeypatch.setattr(stand_in.cuda.runtime, "getDeviceCount", count)
        assert_no_gpu(*phrases)

    @pytest.mark.parametrize(
        ("error", "phrases"),
        [
            (RuntimeError("libnvrtc.so.13 not found"), ["NVRTC", "libnvrtc.so.13", "reinstall"]),
            (CUDAError(209), ["runs no kernel", "nvidia-smi"]),
            (CUDAError(2), ["no free memory"]),
            (stand_in.cuda.memory.OutOfMemoryError(512, 0), ["no free memory"]),
        ],
    )
    def test_no_compiler_or_no_launch(self, monkeypatch, error, phrases):
        monkeypatch.setattr(stand_in, "RawKernel", mock.Mock(side_effect=error))
        assert_no_gpu(*phrases)

    @pytest.mark.parametrize("version", ["13.6.0", "14.0.1"])
    def test_a_cupy_that_is_too_old(self, monkeypatch, version):
        monkeypatch.setattr(stand_in, "__version__", version)
        assert_no_gpu(f"CuPy {version} is older than 14.1", "reinstall")

    def test_auto_carries_on_without_one(self, monkeypatch, operation):
        monkeypatch.setitem(sys.modules, "cupy", None)
        assert operation.choose(None, GPU_FROM) == "numba"
        with pytest.raises(EngineUnavailableError, match="CuPy is not installed"):
            operation.choose(None, 1, on_device=True)

    def test_work_that_stays_on_the_cpu_never_starts_cuda(self, operation):
        for engine, work in (("numpy", GPU_FROM), ("numba", GPU_FROM), (None, GPU_FROM - 1)):
            operation.choose(engine, work)
        assert not cuda.session.probed


@pytest.mark.emulated
@pytest.mark.usefixtures("emulated")
class TestOtherCards:
    @pytest.mark.parametrize(
        ("capability", "nvrtc", "phrases"),
        [
            ((6, 1), (12, 4), ["compute capability 6.1", "need 7.0"]),
            ((6, 1), (13, 0), ["compute capability 6.1", "need 7.0"]),
            ((7, 0), (13, 0), ["NVRTC 13.0 does not compile", 'the extra ".[cuda12]"']),
            ((8, 0), (11, 8), ["NVRTC 11.8 is older than 12.0", "reinstall"]),
        ],
    )
    def test_auto_passes_over_one_that_is_unfit(self, operation, capability, nvrtc, phrases):
        with emulator.card(capability=capability, nvrtc=nvrtc):
            assert_no_gpu(*phrases)
            assert operation.choose(None, GPU_FROM) == "numba"

    @pytest.mark.parametrize(("capability", "nvrtc"), [((7, 0), (12, 0)), ((7, 5), (13, 0))])
    def test_the_oldest_that_are_fit(self, capability, nvrtc):
        with emulator.card(capability=capability, nvrtc=nvrtc):
            assert device.info().gpu_available

    def test_each_card_of_a_machine_is_judged_by_itself(self, monkeypatch):
        with emulator.card():
            assert device.info().gpu_available
            monkeypatch.setattr(emulator.machine, "capability", (6, 0))
            with stand_in.cuda.Device(1):
                assert_no_gpu("compute capability 6.0")
            assert device.info().gpu_available

    def test_a_compiler_that_lacks_the_headers_of_elementwise_kernels(self, monkeypatch):
        failure = mock.Mock(side_effect=RuntimeError("cannot open vector_types.h"))
        monkeypatch.setattr(stand_in, "ElementwiseKernel", failure)
        with emulator.card():
            assert_no_gpu("NVRTC", "vector_types.h")


@pytest.mark.nvrtc
def test_the_real_cupy_with_no_driver_or_no_device():
    if importlib.machinery.PathFinder.find_spec("cupy_backends") is None:
        pytest.skip("CuPy is not installed")
    code = "import json, warpwood; print(json.dumps(warpwood.device.why_unavailable('cuda')))"
    cause = "sees no CUDA device" if ctypes.util.find_library("cuda") else "No NVIDIA driver"
    assert cause in python(code, CUDA_VISIBLE_DEVICES="")


@pytest.mark.launches_nothing
def test_a_working_gpu_is_described(cp):
    info = device.info()
    assert (info.gpu_available, info.reason, info.engines[0]) == (True, None, "cuda")
    assert info.name.encode() == cp.cuda.runtime.getDeviceProperties(0)["name"]
    assert info.memory > 2**30


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.launches_nothing
def test_a_child_forked_after_cuda_started_uses_the_cpu(cp, operation):
    if (child := os.fork()) == 0:
        try:
            assert_no_gpu("forked", "spawn")
            os._exit(0 if operation.choose(None, GPU_FROM) == "numba" else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert operation.choose(None, GPU_FROM) == "cuda"


def test_without_numba_numpy_does_everything(monkeypatch):
    monkeypatch.setitem(sys.modules, "numba", None)
    monkeypatch.setattr(device, "_why_no_numba", device._why_no_numba.__wrapped__)
    operation = device.Operation("somewhere", small=SMALL, gpu_from=GPU_FROM)
    assert operation.choose(None, GPU_FROM - 1) == "numpy"
    with pytest.raises(EngineUnavailableError, match="pip install numba"):
        operation.choose("numba", 1)


def test_the_argument_overrides_the_environment(monkeypatch, operation):
    monkeypatch.setenv("WARPWOOD_ENGINE", "numba")
    chosen = [operation.choose(engine, 1) for engine in (None, "auto", "numpy")]
    assert chosen == ["numba", "numpy", "numpy"]
    monkeypatch.setenv("WARPWOOD_ENGINE", "gpu")
    with pytest.raises(InputError, match=r"WARPWOOD_ENGINE must be .* not 'gpu'"):
        operation.choose(None, 1)


@pytest.mark.parametrize("engine", ["CUDA", "", 0, ["numpy"], np.array(["numpy", "numba"])])
def test_an_unknown_engine_is_refused(operation, engine):
    with pytest.raises(InputError, match="engine must be 'auto'"):
        operation.choose(engine, 1)


@pytest.mark.emulated
@pytest.mark.usefixtures("emulated")
@pytest.mark.usefixtures("first_load")
class TestAuto:
    @pytest.fixture
    def lasting(self, monkeypatch):
        """`lasting(seconds)` is a job that takes that long by `auto`'s clock."""
        clock = mock.Mock(return_value=0.0)
        monkeypatch.setattr(device, "perf_counter", clock)

        def job(seconds, engine):
            clock.return_value += seconds
            return engine

        return lambda seconds: partial(job, seconds)

    @pytest.mark.parametrize("work", [0, 1, 2 * SMALL])
    def test_the_time_that_numpy_took_pays_for_loading(self, operation, lasting, work):
        job = lasting(0.3 * device.LOAD_SECONDS)
        assert [operation.run(None, work, job) for _ in range(5)] == ["numpy"] * 4 + ["numba"]

    def test_a_further_load_is_worth_it_sooner(self, operation, lasting, monkeypatch):
        pytest.importorskip("warpwood.runtime.jit")
        monkeypatch.setattr(device, "FURTHER_LOAD_SECONDS", device.LOAD_SECONDS / 2)
        job = lasting(0.3 * device.LOAD_SECONDS)
        assert [operation.run(None, 0, job) for _ in range(3)] == ["numpy", "numpy", "numba"]

    def test_work_that_looked_larger_than_it_was_does_not(self, operation, lasting):
        assert {operation.run(None, 100 * SMALL, lasting(1e-5)) for _ in range(100)} == {"numpy"}

    def test_nor_does_work_that_was_sent_to_numpy_by_name(self, operation, lasting):
        operation.run("numpy", 1, lasting(10))
        assert operation.choose(None, 1) == "numpy"

    def test_nor_does_an_import(self, operation, lasting, monkeypatch):
        def first_call(engine):
            monkeypatch.setitem(sys.modules, "a_slow_library", sys)
            lasting(10)(engine)

        operation.run(None, 1, first_call)
        assert operation.choose(None, 1) == "numpy"

    def test_no_clock_chooses_between_engines_that_round_differently(self, operation, lasting):
        switches = []
        for seconds in (0, 10):
            fresh = device.Operation("somewhere", small=SMALL, gpu_from=GPU_FROM, same_bits=False)
            switches.append(
                [fresh.run(None, 1, lasting(seconds)) for _ in range(400)].index("numba")
            )
        assert switches[0] == switches[1] > 100

    def test_nor_does_one_choose_through_another_operation(self, operation, lasting, monkeypatch):
        monkeypatch.setattr(device.Operation, "_numba_is_certain", False)
        monkeypatch.setattr(device, "FURTHER_LOAD_SECONDS", 0)
        monkeypatch.setitem(sys.modules, "warpwood.runtime.jit", sys)
        assert [operation.run(None, 1, lasting(10)) for _ in range(2)][-1] == "numba"
        rounding = device.Operation("somewhere", small=SMALL, gpu_from=GPU_FROM, same_bits=False)
        assert rounding.choose(None, 1) == "numpy"
        operation.choose("numba", 1)
        assert rounding.choose(None, 1) == "numba"

    def test_being_resident_does_not_lower_the_least_work(self, operation):
        assert operation.choose(None, GPU_FROM - 1, resident=True) == "numba"

    def test_a_loaded_engine_takes_small_jobs_too(self, operation):
        assert operation.module("numba") == "somewhere._numba"
        assert operation.choose(None, 1) == "numba"

    def test_the_gpu_takes_large_jobs_and_device_input(self, operation):
        assert operation.choose(None, 1, on_device=True) == "cuda"
        assert operation.choose(None, GPU_FROM - 1) == "numba"
        assert operation.choose(None, GPU_FROM) == "cuda"
        assert operation.choose("numpy", GPU_FROM, on_device=True) == "numpy"


@pytest.mark.emulated
class TestOutOfMemory:
    @pytest.fixture
    def job(self, emulated):
        """A job whose second device buffer does not fit."""
        calls = []

        def compute(engine):
            calls.append((engine, emulated.get_default_memory_pool().used_bytes()))
            return [emulated.zeros(100) for _ in range(2)] if engine == "cuda" else "the answer"

        with emulator.memory_limit(1024):
            yield SimpleNamespace(compute=compute, calls=calls)

    def test_auto_warns_once_frees_the_buffers_and_finishes_on_the_cpu(self, operation, job):
        with pytest.warns(RuntimeWarning, match="ran out of memory.*numba") as warnings:
            assert operation.run(None, GPU_FROM, job.compute) == "the answer"
        (first, held_before), (second, held_after) = job.calls
        assert (len(warnings), first, second) == (1, "cuda", "numba")
        assert held_after <= held_before

    @pytest.mark.parametrize("demand", ["argument", "environment", "device input"])
    def test_a_demand_for_the_gpu_is_never_overruled(self, operation, job, monkeypatch, demand):
        monkeypatch.setenv("WARPWOOD_ENGINE", "cuda" if demand == "environment" else "")
        engine = "cuda" if demand == "argument" else None
        with pytest.raises(MemoryError):
            operation.run(engine, GPU_FROM, job.compute, on_device=demand == "device input")
        assert len(job.calls) == 1

    def test_a_sort_with_no_room_for_its_workspace(self, operation, job, emulated):
        def compute(engine):
            return emulated.zeros(100).sort() if engine == "cuda" else "the answer"

        with pytest.warns(RuntimeWarning, match="ran out of memory"):
            assert operation.run(None, GPU_FROM, compute) == "the answer"


@pytest.mark.emulated
@pytest.mark.parametrize("error", [CUDAError(700), emulator.compiler.CompileException("no")])
def test_a_card_that_fails_after_its_check_is_left_alone(
    emulated, operation, trusted_card, monkeypatch, error
):
    trusted_card(monkeypatch)
    compute = mock.Mock(side_effect=[error, "the answer", "the answer"])
    with emulator.card():
        verdicts.keep(verdicts.Report("somewhere", verdicts.AGREES, is_lasting=False))
        with pytest.warns(RuntimeWarning, match="somewhere failed") as caught:
            assert [operation.run(None, GPU_FROM, compute) for _ in range(2)] == ["the answer"] * 2
    engines = [call.args[0] for call in compute.call_args_list]
    assert (len(caught), engines) == (1, ["cuda", "numba", "numba"])


@pytest.mark.emulated
@pytest.mark.parametrize(("error", "work"), [(InputError, GPU_FROM), (MemoryError, 1)])
def test_no_other_failure_falls_back(emulated, operation, error, work):
    with pytest.raises(error):
        operation.run(None, work, mock.Mock(side_effect=[error, "hidden"]))
