"""The decorator for Numba kernels, and the machine instructions that Numba does not expose.

Only `_numba` modules import this one, since importing it loads Numba.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic as _numba_intrinsic

from warpwood.runtime.kernel_cache import KernelCache

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first call, release the GIL, and cache on disk where some folder is writable."""
    # Nothing calls a kernel from C, and a wrapper for that would only add to the compile time.
    dispatcher = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True)(function)
    if not numba.config.DISABLE_JIT:
        dispatcher._cache = KernelCache(dispatcher)
    return cast(_Function, dispatcher)


def uncounted_kernel(function: _Function) -> _Function:
    """A kernel that allocates nothing, and so need not count references to its arrays.

    In any other kernel, an inlined step with a loop costs two atomics for each of its arrays.
    """
    dispatcher = kernel(function)
    if not numba.config.DISABLE_JIT:
        dispatcher.targetoptions["_nrt"] = False  # type: ignore[attr-defined]
    return dispatcher


def inlined(function: _Function) -> _Function:
    """A step of a kernel, compiled into its caller."""
    return cast(_Function, numba.njit(inline="always", error_model="numpy")(function))


def intrinsic(definition: Callable[..., Any]) -> Callable[..., Any]:
    """Numba's `intrinsic`, typed."""
    return cast(Callable[..., Any], _numba_intrinsic(definition))


def element_pointer(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    """Inside an intrinsic: the address of a contiguous array's element at a flat 64-bit index."""
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [index])


def _prefetcher(locality: int) -> Callable[..., Any]:
    def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            address = element_pointer(context, builder, array, *arguments)
            word = ir.IntType(32)
            declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
            function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
            for_reading, data_cache = word(0), word(1)
            pointer = builder.bitcast(address, cgutils.voidptr_t)
            builder.call(function, [pointer, for_reading, word(locality), data_cache])
            return context.get_dummy_value()

        return types.void(array, types.int64), generate

    return intrinsic(prefetch)


# Start loading a contiguous array's element at a flat index. Any index is harmless.
prefetch = _prefetcher(locality=3)
# The same for an element that is wanted much later, and should take no room in L1 until then.
prefetch_far = _prefetcher(locality=1)


@intrinsic
def trailing_zeros(typing_context: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(1))

    return word(word), generate
