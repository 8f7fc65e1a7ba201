"""Compile the .cu files, and launch their kernels with checked arguments.

CuPy checks nothing: it passes a Python int as int64 whatever the parameter is, and ignores an
array's dtype, strides and device. A mismatch here is a bug in warpwood, so it is a TypeError.
"""

import numbers
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from warpwood.runtime import cuda

Grid = int | tuple[int, ...]

# Built once: these are consulted for every argument of every launch.
_BOOLEANS, _INTEGERS = (bool, np.bool_), (int, np.integer)

# The names that common.cuh gives to the types a kernel may take.
DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(np.bool_),
    **{f"i{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"u{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
    "float": np.dtype(np.float32),
    "double": np.dtype(np.float64),
}
TYPE_NAMES = {dtype: name for name, dtype in DTYPES.items()}

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_KERNEL = re.compile(
    r"(?:template\s*<(?P<template>[^>]*)>\s*)?__global__\s+void\s+"
    r"(?:__launch_bounds__\([^)]*\)\s*)?(?P<name>\w+)\s*\((?P<parameters>[^)]*)\)"
)
_PARAMETER = re.compile(r"(?:const\s+)?(\w+)\s*(\*?)\s*(?:__restrict__\s+)?(\w+)")


@dataclass(frozen=True)
class Parameter:
    name: str
    type: str  # a key of DTYPES, or a template parameter
    is_pointer: bool


@dataclass(frozen=True)
class Signature:
    name: str
    template: tuple[str, ...]
    parameters: tuple[Parameter, ...]


def parse_signatures(source: str) -> dict[str, Signature]:
    code = _COMMENT.sub("", source)
    signatures = {match["name"]: _signature(match) for match in _KERNEL.finditer(code)}
    if len(signatures) != code.count("__global__"):
        raise TypeError(f"a kernel besides {sorted(signatures)} has an unreadable signature")
    return signatures


def _signature(kernel: re.Match[str]) -> Signature:
    template = tuple(part.split()[-1] for part in _split(kernel["template"] or ""))
    parameters = []
    for text in _split(kernel["parameters"]):
        match = _PARAMETER.fullmatch(text)
        if match is None or match[1] not in (*DTYPES, *template):
            raise TypeError(f"{kernel['name']}: `{text}` must use one of {', '.join(DTYPES)}")
        parameters.append(Parameter(match[3], match[1], bool(match[2])))
    return Signature(kernel["name"], template, tuple(parameters))


def _split(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def blocks_for(size: int, per_block: int, *, per_multiprocessor: int = 8) -> int:
    """Enough blocks for a grid-stride loop over `size` items, up to what fills the card."""
    return min(-(-size // per_block), cuda.card().multiprocessors * per_multiprocessor)


class KernelFile:
    """One .cu file. `choices` lists the values that each template parameter may take.

    A `typename` parameter takes dtypes and is deduced from the arguments; any other is given by
    keyword at launch. Each instance compiles on first use, and the tests compile them all.
    With `together`, all the kernels that take the same template arguments compile as one module.
    """

    def __init__(self, file_name: str, *, together: bool = False, **choices: Sequence[Any]) -> None:
        self.file_name = file_name
        self.together = together
        self.choices = {name: tuple(map(_spelled, values)) for name, values in choices.items()}
        self._instances: dict[tuple[str, tuple[str, ...]], tuple[str, tuple[Any, ...]]] = {}

    @cached_property
    def source(self) -> str:
        return cuda.read_source(self.file_name)

    @cached_property
    def signatures(self) -> dict[str, Signature]:
        return parse_signatures(self.source)

    def instances(self) -> list[str]:
        """The C++ name of every kernel instance that can be launched."""
        return [
            _instance(signature, values)[0]
            for signature in self.signatures.values()
            for values in product(*(self.choices[name] for name in signature.template))
        ]

    def launch(self, name: str, grid: Grid, block: int, *arguments: Any, **options: Any) -> None:
        """Launch once on the current stream. Takes what `bind` takes."""
        self.bind(name, grid, block, *arguments, **options)()

    def bind(
        self,
        name: str,
        grid: Grid,
        block: int,
        *arguments: Any,
        shared_bytes: int = 0,
        **template: Any,
    ) -> Callable[[], None]:
        """Check a launch once, and return a function that performs it. An empty grid does nothing.

        A pointer takes a C-contiguous array on the current device, or None for null.
        """
        signature = self.signatures[name]
        if len(arguments) != len(signature.parameters):
            raise TypeError(
                f"{name} takes {len(signature.parameters)} arguments, not {len(arguments)}"
            )
        values = self._template_values(signature, arguments, template)
        if (name, values) not in self._instances:
            self._instances[name, values] = _instance(signature, values)
        instance, dtypes = self._instances[name, values]
        array_type, device = cuda.cupy().ndarray, cuda.current_device()
        checked = []
        for parameter, dtype, value in zip(signature.parameters, dtypes, arguments, strict=True):
            if parameter.is_pointer:
                _check_pointer(name, parameter, value, dtype, array_type, device)
                checked.append(value)
            else:
                checked.append(_scalar(name, parameter, value, dtype))
        grid_shape = grid if isinstance(grid, tuple) else (grid,)
        if 0 in grid_shape:  # CuPy would run one block
            return lambda: None
        function = self._function(instance, device)
        if shared_bytes:
            _allow_shared_bytes(function, shared_bytes)
        packed = tuple(checked)

        def launch() -> None:
            cuda.launch_counts[name] += 1
            function(grid_shape, (block,), packed, shared_mem=shared_bytes)

        return launch

    def _template_values(
        self, signature: Signature, arguments: Sequence[Any], given: dict[str, Any]
    ) -> tuple[str, ...]:
        if given and (unknown := given.keys() - signature.template):
            raise TypeError(f"{signature.name} has no template parameter {sorted(unknown)}")
        values = {}
        for name in signature.template:
            value = given[name] if name in given else _deduced(name, signature, arguments)
            values[name] = _spelled(value)
            if values[name] not in self.choices[name]:
                raise TypeError(
                    f"{signature.name}: {name} must be one of {self.choices[name]}, "
                    f"not {values[name]}"
                )
        return tuple(values.values())

    def _function(self, instance: str, device: int) -> Any:
        def module_of(names: list[str]) -> Any:
            return cuda.cupy().RawModule(
                code=self.source, options=cuda.COMPILER_OPTIONS, name_expressions=names
            )

        def build() -> Any:
            arguments, fellows = instance.partition("<")[2], [instance]
            if self.together:
                fellows = [name for name in self.instances() if name.partition("<")[2] == arguments]
            module = cuda.compiled((self, *fellows, "module", device), lambda: module_of(fellows))
            return module.get_function(instance)

        return cuda.compiled((self, instance, device), build)


def _spelled(value: Any) -> str:
    """A template argument as C++ writes it."""
    if isinstance(value, _BOOLEANS):
        return "true" if value else "false"
    if isinstance(value, _INTEGERS):
        return str(value)
    return TYPE_NAMES.get(np.dtype(value)) or str(value)


def _instance(signature: Signature, values: tuple[str, ...]) -> tuple[str, tuple[Any, ...]]:
    """The C++ name with these template arguments, and the dtype of each parameter."""
    name = f"{signature.name}<{', '.join(values)}>" if values else signature.name
    chosen = dict(zip(signature.template, values, strict=True))
    return name, tuple(DTYPES[chosen.get(each.type, each.type)] for each in signature.parameters)


def _deduced(name: str, signature: Signature, arguments: Sequence[Any]) -> Any:
    for parameter, value in zip(signature.parameters, arguments, strict=True):
        if parameter.type == name and hasattr(value, "dtype"):
            return value.dtype
    raise TypeError(f"{signature.name}: no argument settles the template parameter {name}")


def _check_pointer(
    kernel: str, parameter: Parameter, value: Any, dtype: Any, array_type: type[Any], device: int
) -> None:
    if value is None:
        return
    if not isinstance(value, array_type):
        problem = f"must be a device array, not {type(value).__name__}"
    elif value.dtype != dtype:
        problem = f"must have dtype {dtype}, not {value.dtype}"
    elif not value.flags.c_contiguous:
        problem = "must be C-contiguous"
    elif value.size and value.device.id != device:
        problem = f"is on device {value.device.id}, not on the current device {device}"
    else:
        return
    raise TypeError(f"{kernel}: {parameter.name} {problem}")


def _scalar(kernel: str, parameter: Parameter, value: Any, dtype: Any) -> Any:
    """`value` as a NumPy scalar of exactly the parameter's width."""
    if isinstance(value, np.integer):
        value = int(value)  # NumPy range-checks a Python int, where one of its own would wrap
    if isinstance(value, _BOOLEANS):
        fits = dtype.kind == "b"
    elif isinstance(value, int):
        fits = dtype.kind != "b"
    else:
        fits = dtype.kind == "f" and isinstance(value, numbers.Real)
    if fits:
        try:
            return dtype.type(value)
        except OverflowError:
            pass
    raise TypeError(f"{kernel}: {parameter.name} must be a {dtype} scalar, not {value!r}")


def _allow_shared_bytes(function: Any, shared_bytes: int) -> None:
    """Raise the kernel's limit once, to the card's, so that threads never lower each other's."""

    def opt_in() -> int:
        limit = int(cuda.card().shared_bytes_per_block - function.shared_size_bytes)
        function.max_dynamic_shared_size_bytes = limit
        return limit

    limit = cuda.compiled(("shared bytes", function), opt_in)
    if shared_bytes > limit:
        raise TypeError(f"{function.name} may use {limit} shared bytes, not {shared_bytes}")
