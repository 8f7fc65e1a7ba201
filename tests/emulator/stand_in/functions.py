"""The CuPy functions that warpwood may use. Each takes no argument that CuPy's does not."""

import numpy as np

from tests.emulator.machine import machine
from tests.emulator.stand_in.array import (
    Capsule,
    allocate,
    compute,
    ndarray,
    needs_workspace,
    operand,
    stored,
    upload,
    values_of,
    view_of,
)
from tests.emulator.stand_in.memory import allocation_at

UFUNCS = (
    "add", "subtract", "minimum", "maximum", "abs", "sqrt", "exp", "log1p", "isfinite", "isnan",
)  # fmt: skip


def ufunc(name):
    function = getattr(np, name)

    def call(*operands, out=None, dtype=None):
        if len(operands) > function.nin:
            *operands, out = operands
        return compute(function, *operands, out=out, dtype=dtype)

    return call


def empty(shape, dtype=float, order="C"):
    return allocate(shape, dtype, order, written=False)


def full(shape, fill_value, dtype=None, order="C"):
    dtype = np.asarray(operand(fill_value)).dtype if dtype is None else dtype
    result = allocate(shape, dtype, order, written=True)
    result.fill(fill_value)
    return result


def zeros(shape, dtype=float, order="C"):
    return full(shape, 0, np.dtype(dtype), order)


def ones(shape, dtype=float, order="C"):
    return full(shape, 1, np.dtype(dtype), order)


def arange(start, stop=None, step=1, dtype=None):
    return stored(np.arange(*((0, start) if stop is None else (start, stop)), step, dtype=dtype))


def asarray(a, dtype=None, order=None, *, blocking=False):
    if not isinstance(a, ndarray) and hasattr(a, "__cuda_array_interface__"):
        a = _from_interface(a.__cuda_array_interface__)
    if not isinstance(a, ndarray):
        host = np.asarray(a, dtype, order)
        return upload(host.astype(host.dtype.newbyteorder("="), copy=False))
    if a.device.id != machine.thread.device_id:
        a = a.copy("K")
    return a.astype(a.dtype if dtype is None else dtype, order or "K", copy=False)


def _from_interface(interface):
    shape, dtype, (address, _) = interface["shape"], interface["typestr"], interface["data"]
    if not address:
        return empty(shape, dtype)
    memory = allocation_at(address)
    offset, strides = address - memory.ptr, interface.get("strides")
    return view_of(memory, np.ndarray(shape, dtype, memory.bytes, offset, strides))


def array(obj, dtype=None, copy=True, order="K"):
    result = asarray(obj, dtype, order)
    return result.copy("K") if copy and hasattr(obj, "__cuda_array_interface__") else result


def from_dlpack(array):
    capsule = array.__dlpack__(stream=1)
    if not isinstance(capsule, Capsule):
        raise BufferError("CuPy only supports importing CUDA arrays")
    return view_of(capsule.array._memory, capsule.array._values)


def asnumpy(a, stream=None, order="C", out=None, *, blocking=True):
    return a.get(stream, order, out, blocking) if isinstance(a, ndarray) else np.asarray(a)


def ascontiguousarray(a, dtype=None):
    values_of(a)
    return asarray(a if a.ndim else a.reshape(1), dtype, "C")


def concatenate(tup, axis=0, *, dtype=None):
    return stored(np.concatenate([values_of(part) for part in tup], axis, dtype=dtype))


def stack(tup, axis=0):
    return stored(np.stack([values_of(part) for part in tup], axis))


def where(condition, x, y):
    values_of(condition)
    choices = (values_of(each) if isinstance(each, ndarray) else operand(each) for each in (x, y))
    return stored(np.where(condition._values, *choices))


def cumsum(a, axis=None, dtype=None, out=None):
    return compute(np.cumsum, a, axis=axis, dtype=dtype, out=out)


def argsort(a, axis=-1, kind=None):
    if kind not in (None, "stable"):
        raise ValueError("kind can only be None or 'stable'")
    needs_workspace(a)
    return compute(np.argsort, a, axis=axis, kind="stable")


def searchsorted(a, v, side="left"):
    values_of(v)  # CuPy takes no scalar here
    return compute(np.searchsorted, a, v, side=side)


def count_nonzero(a, axis=None):
    return compute(np.count_nonzero, a, axis=axis)


def unique(ar, return_index=False, return_inverse=False, return_counts=False):
    machine.synchronised()
    return stored(np.unique(operand(ar), return_index, return_inverse, return_counts))


def flatnonzero(a):
    machine.synchronised()
    return compute(np.flatnonzero, a)


def bincount(x, weights=None, minlength=None):
    machine.synchronised()
    weights = None if weights is None else operand(weights)
    return stored(
        np.bincount(values_of(x).astype(np.intp, casting="same_kind"), weights, minlength or 0)
    )
