"""RawKernel, RawModule and ElementwiseKernel, compiled by g++ and run by the emulator."""

import math
from typing import NamedTuple

import numpy as np

from tests.emulator import launch
from tests.emulator.machine import machine
from tests.emulator.stand_in.array import SCALARS, allocate, ndarray, stored, values_of
from tests.emulator.stand_in.streams import get_current_stream
from tests.emulator.timeline import timeline

_SHARED_BYTES_WITHOUT_OPT_IN = 48 * 1024
_C_TYPES = {
    "bool": "bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long long",
    "uint64": "unsigned long long",
    "float32": "float",
    "float64": "double",
}


class CUDADriverError(RuntimeError):
    status = 1  # CUDA_ERROR_INVALID_VALUE


class RawKernel:
    def __init__(self, code, name, options=()):
        self.code, self.name = code, name
        self._opted_in = {}  # by device

    @property
    def shared_size_bytes(self):
        return launch.load(self.code, self.name).static_shared_bytes

    @property
    def max_dynamic_shared_size_bytes(self):
        default = _SHARED_BYTES_WITHOUT_OPT_IN - self.shared_size_bytes
        return self._opted_in.get(machine.thread.device_id, default)

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, n_bytes):
        if n_bytes + self.shared_size_bytes > machine.shared_bytes:
            raise CUDADriverError(f"{self.name}: the card has no {n_bytes} shared bytes")
        self._opted_in[machine.thread.device_id] = n_bytes

    def __call__(self, grid, block, args, *, shared_mem=0):
        (width, height), (n_threads,) = (*grid, 1) if len(grid) == 1 else grid, block
        if not (0 <= width < 2**31 and 0 <= height < 2**16 and 0 < n_threads <= 1024):
            raise CUDADriverError(f"{self.name}: no GPU runs a grid {grid} of blocks {block}")
        if not 0 <= shared_mem <= self.max_dynamic_shared_size_bytes:
            raise CUDADriverError(f"{self.name}: {shared_mem} dynamic shared bytes are too many")
        machine.launched_on(get_current_stream())
        for array in (each for each in args if isinstance(each, ndarray)):
            timeline.uses(machine.stream, array._memory)
        launch.load(self.code, self.name).launch(
            (max(width, 1), max(height, 1)), n_threads, list(map(_raw_argument, args)), shared_mem
        )


def _raw_argument(value):
    if isinstance(value, SCALARS):
        return np.asarray(value)[()]  # a Python int is an int64, whatever the parameter is
    if value is None or isinstance(value, ndarray):
        return value
    raise TypeError(f"Unsupported type {type(value)}")


class RawModule:
    def __init__(self, *, code=None, options=(), name_expressions=None):
        self.code, self.name_expressions = code, name_expressions or ()

    def get_function(self, name):
        if name not in self.name_expressions and 'extern "C"' not in self.code:
            raise CUDADriverError(f"named symbol not found: {name}")
        launch.load(self.code, name)
        return RawKernel(self.code, name)


class _Parameter(NamedTuple):
    name: str
    dtype: np.dtype
    raw: bool
    is_output: bool

    @classmethod
    def parse(cls, text, is_output):
        words = [part.split() for part in text.split(",") if part.strip()]
        return [cls(each[-1], np.dtype(each[-2]), each[0] == "raw", is_output) for each in words]

    def declaration(self):
        """Its two parameters in the generated kernel. The count is a size if raw, else a step."""
        return f"{self._c_type()}* _{self.name}_data, long long _{self.name}_count"

    def binding(self):
        data, count = f"_{self.name}_data", f"_{self.name}_count"
        if self.raw:
            return f"_Raw<{self._c_type()}> {self.name}{{{data}, {count}}};"
        return f"{self._c_type()}& {self.name} = {data}[i * {count}];"

    def _c_type(self):
        return ("" if self.is_output else "const ") + _C_TYPES[self.dtype.name]


_ELEMENTWISE = """{preamble}
template <typename T> struct _Raw {{
    T* data;
    long long count;
    T& operator[](long long at) const {{ return data[at]; }}
    long long size() const {{ return count; }}
}};
__global__ void {name}({declarations}, long long _size) {{
    const _Raw<char> _ind{{nullptr, _size}};
    const ptrdiff_t _step = gridDim.x * blockDim.x;
    for (ptrdiff_t i = blockIdx.x * blockDim.x + threadIdx.x; i < _size; i += _step) {{
        {bindings}
        {operation};
    }}
}}"""


class ElementwiseKernel:
    _BLOCK, _MOST_BLOCKS = 128, 4

    def __init__(self, in_params, out_params, operation, name="kernel", *, preamble="", **kwargs):
        self.name, self.kwargs = name, kwargs
        self._parameters = _Parameter.parse(in_params, False) + _Parameter.parse(out_params, True)
        self.nin = sum(not parameter.is_output for parameter in self._parameters)
        if any(parameter.name == "i" for parameter in self._parameters):
            raise ValueError("Can not use 'i' as a parameter name")
        self._code = _ELEMENTWISE.format(
            preamble=preamble,
            name=name,
            declarations=", ".join(parameter.declaration() for parameter in self._parameters),
            bindings="\n".join(parameter.binding() for parameter in self._parameters),
            operation=operation,
        )

    def __call__(self, *args, size=-1):
        if len(args) not in (self.nin, len(self._parameters)):
            raise TypeError(f"Wrong number of arguments for {self.name!r}")
        shape = self._shape(args, size)
        if size == -1 and any(each.raw for each in self._parameters[len(args) :]):
            raise ValueError("Output array size is Undecided")
        outputs = args[self.nin :] or self._new_outputs(shape)
        arguments = []
        for parameter, value in zip(self._parameters, (*args[: self.nin], *outputs), strict=True):
            arguments += self._flattened(parameter, value, shape)
        if n_elements := math.prod(shape):
            grid = min(-(-n_elements // self._BLOCK), self._MOST_BLOCKS)
            RawKernel(self._code, self.name)((grid,), (self._BLOCK,), (*arguments, n_elements))
        for output, flat in zip(outputs, arguments[2 * self.nin :: 2], strict=True):
            if flat is not output:
                output[...] = flat
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def _shape(self, args, size):
        shapes = [
            value.shape
            for parameter, value in zip(self._parameters, args, strict=False)
            if isinstance(value, ndarray) and not parameter.raw
        ]
        if size == -1 and not shapes:
            raise ValueError("Loop size is undecided.")
        if size != -1 and shapes:
            raise ValueError("Specified 'size' can be used only if all of the ndarray are 'raw'.")
        return np.broadcast_shapes(*shapes) if shapes else (size,)

    def _new_outputs(self, shape):
        return [allocate(shape, each.dtype, written=False) for each in self._parameters[self.nin :]]

    def _flattened(self, parameter, value, shape):
        """The contiguous array and the count that stand for one argument."""
        if isinstance(value, SCALARS) and not (parameter.is_output or parameter.raw):
            return stored(parameter.dtype.type(value)), 0
        values = values_of(value)
        if values.dtype != parameter.dtype:
            raise TypeError(f"Type is mismatched. {parameter.name} {value.dtype} {parameter.dtype}")
        if not parameter.raw and values.shape != shape:
            if parameter.is_output:
                raise ValueError("Out shape is mismatched")
            if values.size == 1:
                return value, 0
            return stored(np.broadcast_to(values, shape).copy()), 1
        flat = value if values.flags.c_contiguous else value.copy()
        return flat, value.size if parameter.raw else 1
