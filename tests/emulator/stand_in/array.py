"""The device array. It is no NumPy array, and refuses what CuPy's refuses."""

import math
import operator
from typing import NamedTuple

import numpy as np

from tests.emulator.compiler import FLUSHES_DENORMALS
from tests.emulator.machine import machine
from tests.emulator.stand_in.memory import HOST, Allocation, MemoryPointer, pointerGetAttributes
from tests.emulator.stand_in.streams import Device
from tests.emulator.timeline import timeline

SCALARS = (bool, int, float, np.bool_, np.number)
_DLPACK_CUDA = 2


def allocate(shape, dtype, order="C", *, written):
    dtype = np.dtype(dtype)
    if dtype.char not in "?bBhHiIlLqQefd" or not dtype.isnative:
        raise ValueError(f"Unsupported dtype {dtype}")
    shape = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else (shape,)))
    if min(shape, default=0) < 0:
        raise ValueError("Negative dimensions are not allowed")
    memory = Allocation(math.prod(shape) * dtype.itemsize, written=written)
    return view_of(memory, np.ndarray(shape, dtype, memory.bytes, order=order))


def view_of(memory, values, base=None):
    array = object.__new__(ndarray)
    array._memory, array._values, array.base = memory, values, base
    return array


def stored(values):
    """A new device array that holds what NumPy computed."""
    if isinstance(values, tuple):
        return tuple(map(stored, values))
    values = np.asarray(values)
    array = allocate(values.shape, values.dtype, "F" if values.flags.fnc else "C", written=True)
    array._values[...] = values
    return array


def upload(values):
    machine.copied_to_device(values.nbytes)
    return stored(values)


def values_of(array):
    """The NumPy view of an operand, which must be on the current device."""
    if not isinstance(array, ndarray):
        raise TypeError(f"Unsupported type {type(array)}")
    if array.size and array._memory.device_id != machine.thread.device_id:
        raise ValueError("The device where the array resides is different from the current device")
    timeline.uses(machine.stream, array._memory)
    return array._values


def flushed(values):
    """CuPy's own kernels flush float32 denormals whenever they compute with them."""
    if not FLUSHES_DENORMALS or getattr(values, "dtype", None) != np.float32:
        return values
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, np.copysign(0, values), values)


def operand(value):
    return value if isinstance(value, SCALARS) else flushed(values_of(value))


def converted(values, dtype, order="K"):
    dtype = np.dtype(dtype)
    if values.dtype == dtype:
        return values.astype(dtype, order)
    with np.errstate(all="ignore"):
        result = flushed(values).astype(dtype, order)
        if values.dtype.kind == "f" and dtype.kind in "iu":  # the GPU saturates
            limits = np.iinfo(dtype)
            result[values >= limits.max], result[values <= limits.min] = limits.max, limits.min
    result[...] = flushed(result)
    return result


def compute(function, *operands, out=None, **options):
    with np.errstate(all="ignore"):
        result = np.asarray(flushed(function(*map(operand, operands), **options)))
    if out is None:
        return stored(result)
    np.copyto(values_of(out), result, casting="same_kind")
    out._memory.mark_written(out._values)
    return out


def _numpy_index(index):
    """`index` for NumPy. Where CuPy would silently wrap an index array, NumPy raises."""
    parts = []
    for part in index if isinstance(index, tuple) else (index,):
        if isinstance(part, ndarray):
            if part.dtype == bool:
                machine.synchronised()  # the result's size must reach the host
            part = values_of(part)
        elif isinstance(part, np.ndarray | list):
            machine.copied_to_device(np.asarray(part).nbytes)
        parts.append(part)
    # With an ellipsis, NumPy gives a view of one element where it would give a scalar.
    return tuple(parts) if any(part is ... for part in parts) else (*parts, ...)


class _Flags(NamedTuple):
    """Immutable, because CuPy lets `writeable` be set and then ignores it."""

    c_contiguous: bool
    f_contiguous: bool

    @classmethod
    def of(cls, values):
        return cls(values.flags.c_contiguous, values.flags.f_contiguous)


class Capsule:
    """What `__dlpack__` returns."""

    def __init__(self, array):
        self.array = array


class ndarray:
    __slots__ = ("__weakref__", "_memory", "_values", "base")
    __array_ufunc__ = None
    __hash__ = None

    shape = property(lambda self: self._values.shape)
    strides = property(lambda self: self._values.strides)
    dtype = property(lambda self: self._values.dtype)
    ndim = property(lambda self: self._values.ndim)
    size = property(lambda self: self._values.size)
    itemsize = property(lambda self: self._values.itemsize)
    nbytes = property(lambda self: self._values.nbytes)
    flags = property(lambda self: _Flags.of(self._values))
    device = property(lambda self: Device(self._memory.device_id))
    T = property(lambda self: self._derived(self._values.T))

    @property
    def data(self):
        return MemoryPointer(self._memory, self._values.ctypes.data if self.size else 0)

    @property
    def __cuda_array_interface__(self):
        return {**self._values.__array_interface__, "data": (self.data.ptr, False), "stream": 1}

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return Capsule(self)

    def __dlpack_device__(self):
        return _DLPACK_CUDA, self._memory.device_id

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_function__(self, function, types, arguments, options):
        return NotImplemented

    def __reduce__(self):
        return upload, (self.get(order="A"),)

    def __repr__(self):
        return f"emulated {self._values!r}"

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[at] for at in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __getitem__(self, index):
        return self._derived(self._values[_numpy_index(index)])

    def __setitem__(self, index, value):
        if isinstance(value, np.ndarray | list | tuple) and np.ndim(value):
            raise ValueError("non-scalar numpy.ndarray cannot be used for fill")
        if isinstance(value, ndarray):
            value = converted(values_of(value), self.dtype)
            machine.copied_within_device(value.nbytes)
        index = _numpy_index(index)
        values_of(self)[index] = value
        self._memory.mark_written(self._values, index)

    def _derived(self, values):
        """A view if NumPy made one, else a new array."""
        if np.may_share_memory(values, self._memory.bytes):
            return view_of(self._memory, values, self if self.base is None else self.base)
        return stored(values)

    def get(self, stream=None, order="C", out=None, blocking=True):
        machine.copied_to_host(self.nbytes)
        timeline.uses(stream := stream or machine.stream, self._memory)
        if blocking:
            stream.synchronize()
        if out is None:
            return self._values.copy(order)
        self._check_host_twin(out)
        if not out.flags.forc:
            raise RuntimeError("`out` cannot be specified when copying to non-contiguous ndarray")
        out[...] = self._values
        return out

    def set(self, arr, stream=None):
        self._check_host_twin(arr)
        if not self._values.flags.forc:
            raise RuntimeError("Cannot set to non-contiguous array")
        machine.copied_to_device(self.nbytes)
        self._values[...] = arr
        self._memory.mark_written(self._values, stream=stream)
        if pointerGetAttributes(arr.ctypes.data).type == HOST:
            timeline.uploads(stream or machine.stream, self._memory, arr)

    def _check_host_twin(self, host):
        if not isinstance(host, np.ndarray):
            raise TypeError("Only numpy.ndarray can be copied to or from cupy.ndarray")
        if host.dtype != self.dtype:
            raise TypeError(f"{host.dtype} array cannot be copied to or from {self.dtype} array")
        if host.shape != self.shape:
            raise ValueError(f"Shape mismatch: {self.shape} and {host.shape}")

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def fill(self, value):
        self[...] = value

    def sort(self, axis=-1):
        if not self._values.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        needs_workspace(self)
        values_of(self).sort(axis)

    def copy(self, order="C"):
        return stored(self._values.copy(order))

    def astype(self, dtype, order="K", *, copy=True):
        in_order = order in "KA" or self._values.flags[order]
        if not copy and self.dtype == dtype and in_order:
            return self
        return stored(converted(values_of(self), dtype, order))

    def view(self, dtype=None):
        return self._derived(self._values.view(self.dtype if dtype is None else dtype))

    def reshape(self, *shape, order="C"):
        return self._derived(self._values.reshape(*shape, order=order))

    def ravel(self, order="C"):
        return self._derived(self._values.ravel(order))

    def transpose(self, *axes):
        return self._derived(self._values.transpose(*axes))

    def sum(self, axis=None, dtype=None, out=None, keepdims=False):
        return compute(np.sum, self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def mean(self, axis=None, dtype=None, out=None, keepdims=False):
        return compute(np.mean, self, axis=axis, dtype=dtype, out=out, keepdims=keepdims)

    def cumsum(self, axis=None, dtype=None, out=None):
        return compute(np.cumsum, self, axis=axis, dtype=dtype, out=out)

    def argmax(self, axis=None):
        return compute(np.argmax, self, axis=axis)


def _reduction(function):
    def reduce(self, axis=None, out=None, keepdims=False):
        return compute(function, self, axis=axis, out=out, keepdims=keepdims)

    return reduce


def _add_operator(name, function):
    setattr(ndarray, f"__{name}__", lambda *operands: compute(function, *operands))


def _add_arithmetic(name, function):
    _add_operator(name, function)
    setattr(ndarray, f"__r{name}__", lambda self, other: compute(function, other, self))
    setattr(ndarray, f"__i{name}__", lambda self, other: compute(function, self, other, out=self))


for _name in ("min", "max", "any", "all"):
    setattr(ndarray, _name, _reduction(getattr(np, _name)))
for _name in ("eq", "ne", "lt", "le", "gt", "ge", "neg", "abs", "invert"):
    _add_operator(_name, getattr(operator, _name))
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow"):
    _add_arithmetic(_name, getattr(operator, _name))
for _name in ("and", "or", "xor", "lshift", "rshift"):
    _add_arithmetic(_name, getattr(operator, f"__{_name}__"))


def needs_workspace(array):
    """Thrust sorts through a second buffer and waits. If none fits, its MemoryError is plain."""
    if machine.memory_used + array.nbytes > machine.memory_limit:
        raise MemoryError("std::bad_alloc")
    machine.synchronised()
