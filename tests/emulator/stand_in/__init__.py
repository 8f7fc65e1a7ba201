"""A stand-in for the `cupy` module, with only the names that are listed here."""

import inspect
from importlib.machinery import ModuleSpec
from types import ModuleType

from tests.emulator.stand_in import functions, kernels, memory, streams
from tests.emulator.stand_in.array import ndarray


def _module(name, *members, **named):
    def missing(attribute):
        raise AttributeError(f"{name}.{attribute} is not in the emulator's stand-in; add it there")

    module = ModuleType(name)
    module.__spec__, module.__getattr__ = ModuleSpec(name, None), missing
    vars(module).update({each.__name__.rpartition(".")[2]: each for each in members}, **named)
    return module


def get_default_memory_pool():
    return memory.MemoryPool()


_runtime = _module(
    "cupy.cuda.runtime",
    streams.CUDARuntimeError,
    streams.getDeviceCount,
    streams.getDevice,
    streams.driverGetVersion,
    streams.getDeviceProperties,
    memory.pointerGetAttributes,
    memoryTypeHost=memory.HOST,
)
_cuda = _module(
    "cupy.cuda",
    _runtime,
    _module("cupy.cuda.nvrtc", streams.getVersion),
    _module("cupy.cuda.memory", memory.OutOfMemoryError),
    memory.alloc_pinned_memory,
    memory.set_allocator,
    streams.Device,
    streams.Event,
    streams.Stream,
    streams.get_current_stream,
)
cupy = _module(
    "cupy",
    _cuda,
    ndarray,
    kernels.RawKernel,
    kernels.RawModule,
    kernels.ElementwiseKernel,
    get_default_memory_pool,
    *(
        function
        for name, function in inspect.getmembers(functions, inspect.isfunction)
        if function.__module__ == functions.__name__ and name[0] != "_" and name != "ufunc"
    ),
    **{name: functions.ufunc(name) for name in functions.UFUNCS},
    __version__="14.2.0+emulator",
)
