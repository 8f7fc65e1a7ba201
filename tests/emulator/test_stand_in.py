"""The stand-in offers nothing that CuPy lacks, and refuses what CuPy refuses."""

import ast
import inspect
import pickle
import re
import subprocess
import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest

from tests import emulator
from tests.emulator.stand_in import cupy as stand_in
from tests.emulator.stand_in.functions import UFUNCS
from warpwood.runtime import cuda

pytestmark = pytest.mark.launches_nothing


def offered(owner=stand_in, path=()):
    """The path and the value of each public name in the stand-in."""
    for name, value in vars(owner).items():
        if not name.startswith("_") or name in ("__call__", "__dlpack__", "__dlpack_device__"):
            yield (*path, name), value
            is_ours = getattr(value, "__module__", "").startswith("tests.")
            if isinstance(value, ModuleType) or (isinstance(value, type) and is_ours):
                yield from offered(value, (*path, name))


def real_parameters(function, name):
    """The names of the positional parameters, and of all. Cython puts them in the docstring."""
    try:
        parameters = inspect.signature(function).parameters.values()
        named = [each for each in parameters if each.kind not in (2, 4)]  # *args and **kwargs
        if named:
            positional = [each.name for each in named if each.kind != each.KEYWORD_ONLY]
            return positional, {each.name for each in named}
    except ValueError:
        pass
    found = re.findall(rf"^\s*(?:\w+\.)*{name}\((.*?)\)(?: ->.*)?$", function.__doc__ or "", re.M)
    if not found:
        return [], set()
    untyped = re.sub(r"[\w.]+ (?=\w)|\\", "", found[-1])
    arguments = ast.parse(f"def f({untyped}): pass").body[0].args
    positional = [each.arg for each in arguments.posonlyargs + arguments.args]
    return positional, {*positional, *(each.arg for each in arguments.kwonlyargs)}


def mismatches(cupy, names):
    for path, ours in names:
        theirs, label = cupy, ".".join(path)
        for name in path:
            theirs = getattr(theirs, name, None)
        if theirs is None:
            yield f"CuPy has no {label}"
        elif label in UFUNCS:
            if theirs.nin != getattr(np, label).nin:
                yield f"{label} takes other operands"
        elif inspect.isfunction(ours) or "__init__" in getattr(ours, "__dict__", ()):
            if isinstance(ours, type) and issubclass(ours, Exception):
                continue
            ours_positional, ours_all = real_parameters(ours, path[-1])
            positional, everything = real_parameters(theirs, path[-1])
            if path[-1] == "__call__":  # these take **kwargs, and document them
                everything |= set(re.findall(r"^\s*(\w+) \(", theirs.__doc__, re.M))
            if positional[: len(ours_positional)] != ours_positional or ours_all - everything - {
                "self"
            }:
                yield f"{label} takes {sorted(ours_all)}, but CuPy's takes {positional}"


@pytest.mark.nvrtc
def test_every_name_and_parameter_is_one_of_cupys():
    cupy = pytest.importorskip("cupy")
    names = list(offered())
    assert {("cuda", "Stream", "wait_event"), ("ndarray", "get")} <= dict(names).keys()
    assert list(mismatches(cupy, names)) == []


@pytest.mark.nvrtc
def test_the_comparison_with_cupy_notices_differences():
    cupy = pytest.importorskip("cupy")
    wrong = [
        (("insert_nothing",), lambda: None),
        (("ndarray", "sum"), lambda self, axis=None, *, initial=0: None),
        (("zeros",), lambda dtype, shape: None),
    ]
    assert len(list(mismatches(cupy, wrong))) == len(wrong)


REFUSED = {
    "conversion to NumPy": (TypeError, lambda cp, a: np.asarray(a)),
    "host operand": (TypeError, lambda cp, a: a + np.arange(4)),
    "host operand on the left": (TypeError, lambda cp, a: np.arange(4) * a),
    "host array in a ufunc": (TypeError, lambda cp, a: cp.isfinite(np.ones(4))),
    "host array in a join": (TypeError, lambda cp, a: cp.concatenate([a, np.arange(4)])),
    "host array assigned": (ValueError, lambda cp, a: a.__setitem__(slice(None), np.arange(4))),
    "device index into a host array": (TypeError, lambda cp, a: np.arange(4)[a]),
    "initial": (TypeError, lambda cp, a: a.max(initial=0)),
    "maximum of nothing": (ValueError, lambda cp, a: a[:0].max()),
    "set of another dtype": (TypeError, lambda cp, a: a.set(np.zeros(4))),
    "set of another shape": (ValueError, lambda cp, a: a.set(np.arange(3))),
    "set through strides": (RuntimeError, lambda cp, a: a[::2].set(np.arange(2))),
    "sort through strides": (NotImplementedError, lambda cp, a: a[::2].sort()),
    "objects": (ValueError, lambda cp, a: cp.asarray(np.array([None]))),
    "unsafe in-place cast": (TypeError, lambda cp, a: a.__iadd__(0.5)),
}


@pytest.mark.parametrize(("error", "attempt"), REFUSED.values(), ids=REFUSED)
def test_refusals_match_cupys(cp, error, attempt):
    with pytest.raises(error):
        attempt(cp, cp.arange(4))


def test_arrays_behave_as_cupys(cp):
    host = np.arange(12.0).reshape(3, 4)
    array = cp.asarray(host)
    for result in (array.sum(), array[1, 2], np.float64(2) * array, array[array > 5]):
        assert isinstance(result, cp.ndarray)
    assert array[1, 2].shape == ()
    assert array.T.astype(np.float64, order="C", copy=False).flags.c_contiguous
    assert array.astype(np.float64, order="C", copy=False) is array
    assert cp.asarray(np.array([1e30, -1e30])).astype(np.int32).tolist() == [2**31 - 1, -(2**31)]
    assert np.array_equal(pickle.loads(pickle.dumps(array)).get(), host)
    foreign = SimpleNamespace(__cuda_array_interface__=array[1:, ::2].__cuda_array_interface__)
    cp.asarray(foreign)[...] = -1
    cp.from_dlpack(array)[0, 1] += 5
    host[1:, ::2], host[0, 1] = -1, 6
    assert np.array_equal(array.get(), host)


@pytest.mark.emulated
class TestControls:
    def test_an_unlisted_name_is_refused(self, emulated):
        with pytest.raises(AttributeError, match="not in the emulator's stand-in"):
            emulated.linalg  # noqa: B018

    def test_emulate_puts_everything_back(self, emulated):
        with pytest.MonkeyPatch.context() as patch:
            patch.delitem(sys.modules, "cupy")
            patch.setattr(cuda, "session", outer := object())
            with emulator.emulate():
                assert cuda.cupy() is emulated
            assert "cupy" not in sys.modules
            assert cuda.session is outer

    def test_the_card_can_be_changed(self, emulated):
        with emulator.card(multiprocessors=5, shared_bytes=65536):
            assert (cuda.card().multiprocessors, cuda.card().shared_bytes_per_block) == (5, 65536)
        assert (cuda.card().multiprocessors, cuda.card().shared_bytes_per_block) == (2, 232448)

    def test_memory_runs_out_and_is_given_back(self, emulated):
        with emulator.memory_limit(1024):
            held = emulated.zeros(100)
            with pytest.raises(emulated.cuda.memory.OutOfMemoryError):
                emulated.zeros(1)
            del held
            assert emulated.zeros(128).nbytes == 1024

    def test_traffic_is_counted(self, emulated):
        with emulator.traffic() as seen:
            array = emulated.asarray(np.ones(10))
            assert (array * 2).sum() == 20
            array.get(blocking=False)
            emulated.cuda.get_current_stream().synchronize()
        assert seen == emulator.Traffic(1, 80, 2, 81, synchronisations=2)

    def test_an_array_of_another_device_is_refused(self, emulated):
        with emulated.cuda.Device(1):
            array = emulated.ones(3)
        with pytest.raises(ValueError, match="different from the current device"):
            array.sum()

    def test_a_subprocess_runs_on_the_emulator(self, emulated, tmp_path):
        command = [sys.executable, "-c", "from warpwood import device; print(device.info().name)"]
        output = subprocess.check_output(command, env=emulator.environment(), cwd=tmp_path)
        assert b"emulator" in output
