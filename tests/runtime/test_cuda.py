"""Taking in other libraries' device arrays, and keeping buffers on a device."""

import pickle

import numpy as np
import pytest

from tests import emulator
from warpwood import arrays
from warpwood.errors import InputError
from warpwood.runtime import cuda

pytestmark = pytest.mark.launches_nothing


class ByInterface:
    def __init__(self, array):
        self.array = array
        self.__cuda_array_interface__ = array.__cuda_array_interface__


class ByDLPack:
    """As in PyTorch, a tensor that tracks gradients must be detached first."""

    def __init__(self, array, requires_grad=True):
        self.array, self.requires_grad = array, requires_grad

    def detach(self):
        return ByDLPack(self.array, requires_grad=False)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        if self.requires_grad:
            raise BufferError("cannot export a tensor that requires gradients")
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize("wrap", [lambda array: array, ByInterface, ByDLPack])
def test_a_device_array_is_taken_without_a_copy(cp, wrap):
    original = cp.arange(12).reshape(3, 4)[:, 1::2]
    assert arrays.on_device(wrap(original))
    taken = arrays.as_array(wrap(original), "x", ndim=2)
    assert isinstance(taken, cp.ndarray)
    assert (taken.data.ptr, taken.strides) == (original.data.ptr, original.strides)
    assert taken.tolist() == [[1, 3], [5, 7], [9, 11]]


def test_a_device_array_that_cannot_be_exported_is_an_input_error(cp):
    tensor = ByDLPack(cp.zeros(3))
    tensor.detach = lambda: tensor
    with pytest.raises(InputError, match="x cannot be read as a device array"):
        arrays.as_array(tensor, "x", ndim=1)


@pytest.mark.emulated
def test_an_array_on_another_gpu_is_refused_with_the_cure(emulated):
    with emulated.cuda.Device(1):
        array = emulated.zeros(3)
    with pytest.raises(InputError, match=r"x is on GPU 1.*cupy.cuda.Device\(1\)"):
        arrays.as_array(array, "x", ndim=1)


@pytest.mark.emulated
def test_cached_buffers_are_built_once_per_device_and_never_pickled(emulated):
    cache = cuda.DeviceCache()

    def buffer(cache=cache):
        return cache.get("key", lambda: emulated.asarray(np.arange(3)))

    assert not cache.is_resident
    with emulator.traffic() as seen:
        first = buffer()
        assert cache.is_resident
        assert buffer() is first
    assert (seen.copies_to_device, seen.synchronisations) == (1, 1)
    with emulated.cuda.Device(1):
        assert not cache.is_resident
        assert buffer().device.id == 1
    assert buffer() is first
    assert pickle.dumps(cache) == pickle.dumps(cuda.DeviceCache())
    assert buffer(pickle.loads(pickle.dumps(cache))) is not first


@pytest.mark.emulated
def test_a_failed_build_is_not_remembered(emulated):
    cache = cuda.DeviceCache()
    with emulator.memory_limit(0), pytest.raises(MemoryError):
        cache.get("key", lambda: emulated.ones(3))
    assert cache.get("key", lambda: emulated.ones(3)).tolist() == [1, 1, 1]
