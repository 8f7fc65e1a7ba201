"""A digest of everything that Numba compiles into a kernel.

Numba checks only the kernel's own file, but it inlines helpers and freezes constants from other
files too. This follows the names that the kernel uses, and reads the code that is in memory: a
file may have been upgraded since it was imported.
"""

import hashlib
from collections.abc import Iterator
from enum import EnumMeta
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(function: Any) -> bytes:
    """Differs if `function` does, or any code or constant of warpwood's that it reaches."""
    return hashlib.sha256("\0".join(_Walk(function.__module__).parts(function)).encode()).digest()


class _Walk:
    def __init__(self, home: str) -> None:
        self._packages = {"warpwood", home.partition(".")[0]}
        self._seen: set[object] = set()

    def parts(self, value: Any, attributes: tuple[str, ...] = ()) -> Iterator[str]:
        """Describe `value`. Of a module, only the `attributes` that its user names matter."""
        if isinstance(value, ModuleType):
            yield value.__name__
            if self._enters(value.__name__, (value, attributes)):
                yield from self._named(vars(value), attributes)
        elif hasattr(value, "__wrapped__"):  # a kernel, an inlined step or an intrinsic
            yield repr(sorted(getattr(value, "targetoptions", {}).items()))
            yield from self.parts(value.__wrapped__)
        elif isinstance(value, FunctionType | type):
            yield f"{value.__module__}.{value.__qualname__}"
            if self._enters(value.__module__, value):
                yield from self._class(value) if isinstance(value, type) else self._function(value)
        elif isinstance(value, CodeType):
            yield value.co_code.hex()
            yield from self.parts((value.co_names, value.co_varnames, value.co_consts))
        elif isinstance(value, tuple | list | dict):
            yield f"{type(value).__name__} {getattr(value, '_fields', len(value))}"
            for item in value.items() if isinstance(value, dict) else value:
                yield from self.parts(item)
        elif isinstance(value, np.ndarray):
            yield f"{value.dtype} {value.shape} {value.tobytes().hex()}"
        else:
            yield repr(value)

    def _enters(self, module: str, visit: object) -> bool:
        if module.partition(".")[0] not in self._packages or visit in self._seen:
            return False
        self._seen.add(visit)
        return True

    def _function(self, function: FunctionType) -> Iterator[str]:
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        yield from self.parts([function.__code__, function.__defaults__, cells])
        yield from self._named(function.__globals__, tuple(_names_in(function.__code__)))

    def _class(self, cls: type) -> Iterator[str]:
        if isinstance(cls, EnumMeta):
            return self.parts(dict(cls.__members__))
        members = [m for m in vars(cls).values() if isinstance(m, FunctionType | int | float)]
        return self.parts([getattr(cls, "_fields", ()), members])

    def _named(self, namespace: dict[str, Any], names: tuple[str, ...]) -> Iterator[str]:
        for name in names:
            if name in namespace:
                yield from self.parts(namespace[name], names)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
