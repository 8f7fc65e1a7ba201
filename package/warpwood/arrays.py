"""Coercion and checks for host and device arrays.

Compiled loops check no bounds, so every public function passes its input through here first.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from warpwood.errors import InputError
from warpwood.runtime import cuda, staging
from warpwood.runtime.cuda import Array as Array
from warpwood.runtime.cuda import HostArray as HostArray

INT32_MAX = 2**31 - 1
_DLPACK_CUDA_DEVICES = (2, 13)  # kDLCUDA and kDLCUDAManaged


def on_device(value: object) -> bool:
    """Whether `value` lives in GPU memory. Imports nothing."""
    if isinstance(value, np.ndarray):
        return False
    if hasattr(type(value), "__dlpack_device__"):
        try:
            return value.__dlpack_device__()[0] in _DLPACK_CUDA_DEVICES  # type: ignore[attr-defined]
        except (TypeError, BufferError):  # Arrow refuses to describe strings and nulls
            return False
    return hasattr(value, "__cuda_array_interface__")


def namespace(array: Array) -> Any:
    """The module, NumPy or CuPy, whose functions take `array`."""
    return cuda.cupy() if on_device(array) else np


def to_host(array: Array) -> HostArray:
    return np.asarray(array.get() if on_device(array) else array)


def to_device(array: Array) -> Array:
    if isinstance(array, np.ndarray):
        return staging.upload(array)
    return cuda.cupy().asarray(array)


def placed(array: Array, *, device: bool) -> Array:
    """`array` on the GPU if `device`, else on the host; copied only if it must move."""
    return to_device(array) if device else to_host(array)


def frozen(array: Array) -> Array:
    """Make an array that we own read-only. CuPy has no such flag."""
    if isinstance(array, np.ndarray):
        array.flags.writeable = False
    return array


def as_array(value: object, name: str, *, ndim: int) -> Array:
    """`value` as an aligned, native-endian NumPy array, or as a CuPy array if it is on the GPU.

    The result may share memory with `value`, and may be strided or read-only.
    """
    array = cuda.adopt(value, name) if on_device(value) else _as_host_array(value, name)
    if array.ndim != ndim:
        raise InputError(f"{name} must be {ndim}-dimensional, but has shape {array.shape}")
    return array


def _as_host_array(value: object, name: str) -> HostArray:
    if isinstance(value, np.ma.MaskedArray) and np.ma.getmaskarray(value).any():
        raise InputError(f"{name} has masked entries; fill or drop them first")
    try:
        array = np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array: {error}") from error
    if not (array.dtype.isnative and array.flags.aligned):
        array = array.astype(array.dtype.newbyteorder("="))
    return array


def integer_array(value: object, name: str, *, ndim: int = 1) -> Array:
    """`value` as an array of some integer dtype. An empty list counts as one."""
    array = as_array(value, name, ndim=ndim)
    if array.dtype.kind in "iu":
        return array
    if array.size == 0:
        return namespace(array).zeros(array.shape, dtype=np.int64)
    raise InputError(f"{name} must hold integers, but has dtype {array.dtype}")


def real_array(value: object, name: str, *, ndim: int = 1) -> Array:
    """`value` as a float32 array if it is one, else as a float64 array."""
    array = as_array(value, name, ndim=ndim)
    if array.dtype in (np.float32, np.float64):
        return array
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, but has dtype {array.dtype}")
    with np.errstate(over="ignore"):  # a long double out of range becomes infinity
        return array.astype(np.float64)


def contiguous(array: Array, dtype: DTypeLike | None = None, *, copy: bool = False) -> Array:
    """`array` in C order. Use `copy` for whatever is kept, since the caller may change theirs."""
    wanted = array.dtype if dtype is None else np.dtype(dtype)
    if on_device(array) and array.dtype == np.float32 and wanted == np.float64:
        return _widen(array)
    return array.astype(wanted, order="C", copy=copy)


_widen = cuda.Elementwise("widen_float32", "float32 x", "float64 wide", "wide = widen(x)")


def check_length(array: Array, name: str, length: int, per: str) -> None:
    if len(array) != length:
        raise InputError(f"{name} has {len(array):,} entries, but needs {length:,}: one per {per}")


def ascends(vector: Array) -> bool:
    """Whether each entry is above the one before, so that none is repeated."""
    return bool((vector[1:] > vector[:-1]).all())


def check_range(array: Array, name: str, stop: int) -> None:
    """Refuse integers outside 0..stop-1. Check before narrowing the dtype, which would wrap."""
    if array.size == 0 or (int(array.min()) >= 0 and int(array.max()) < stop):
        return
    host = to_host(array)
    allowed = f"it must lie in 0..{stop - 1}" if stop else "there is nothing for it to refer to"
    refuse_first(host, (host < 0) | (host >= stop), name, allowed)


def check_finite(array: Array, name: str) -> None:
    finite = namespace(array).isfinite(array)
    if not bool(finite.all()):
        refuse_first(array, ~finite, name, "it must be finite")


def check_not_negative(array: Array, name: str) -> None:
    """Refuse negative numbers, NaN and infinity."""
    if on_device(array) and array.dtype == np.float32:
        array = _widen(array)  # CuPy would take a negative denormal for zero
    if array.size and not (float(array.min()) >= 0 and math.isfinite(float(array.max()))):
        host = to_host(array)
        refuse_first(host, ~np.isfinite(host) | (host < 0), name, "it must be finite and 0 or more")


def refuse_first(array: Array, wrong: Array, name: str, rule: str) -> None:
    """Raise an error that names the first entry of `array` where `wrong` is set."""
    where = np.unravel_index(int(to_host(wrong).argmax()), array.shape)
    index = ", ".join(str(axis) for axis in where)
    raise InputError(f"{name}[{index}] is {to_host(array)[where]}, but {rule}")
