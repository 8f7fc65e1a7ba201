"""Kernels that allocate nothing, and so need not count references to their arrays."""

from collections.abc import Callable
from typing import Any, TypeVar

from warpwood.runtime.jit import kernel

_Function = TypeVar("_Function", bound=Callable[..., Any])


def uncounted_kernel(function: _Function) -> _Function:
    """In any other kernel, an inlined step with a loop costs two atomics for each of its arrays."""
    dispatcher = kernel(function)
    if dispatcher is not function:  # as it is under NUMBA_DISABLE_JIT
        dispatcher.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return dispatcher
