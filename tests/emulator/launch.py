"""Load a compiled kernel, run it, and turn what the runtime finds into an exception."""

import ctypes
import re
from collections import Counter
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_int64, c_size_t, c_uint, c_uint64
from functools import cache

import numpy as np

from tests.emulator import compiler
from tests.emulator.machine import machine

_SHARED_ALIGNMENT = 65536  # what device.h gives to __shared__ variables, and to nothing else

# Launches so far, by the instance's C++ name.
launches = Counter()


class KernelFault(AssertionError):
    """A kernel did something that is wrong on a GPU, whether or not it would show there."""


@cache
def _runtime():
    # PyDLL keeps the GIL, which is what stops two launches from running at once.
    return ctypes.PyDLL(str(compiler.runtime_library()))


class Buffer(ctypes.Structure):
    _fields_ = (
        ("start", c_size_t),
        ("size", c_size_t),
        ("unwritten", c_size_t),
        ("cells", c_size_t),
        ("granule_shift", c_int),
        ("shared", c_bool),
    )

    def __del__(self, runtime=_runtime, byref=ctypes.byref):  # globals may be gone at exit
        if self.cells:
            runtime().emu_free(byref(self))


class _Region(ctypes.Structure):
    _fields_ = (("start", c_size_t), ("size", c_size_t), ("buffer", c_size_t), ("name", c_char_p))


class _Launch(ctypes.Structure):
    _fields_ = (
        ("thread", c_size_t),
        ("image", c_size_t),
        ("image_end", c_size_t),
        ("arguments", POINTER(c_uint64)),
        ("regions", POINTER(_Region)),
        ("n_arguments", c_int),
        ("n_regions", c_int),
        ("grid_x", c_uint),
        ("grid_y", c_uint),
        ("block", c_uint),
        ("seed", c_uint64),
        ("steps_left", c_int64),
        ("fault", c_char * 512),
        ("sites", c_size_t * 2),
    )


@cache
def _dynamic_shared():
    memory = c_char.in_dll(_runtime(), "dynamic_shared_bytes")
    return Buffer(ctypes.addressof(memory), 256 * 1024, shared=True)


def _region(buffer, start, size, name):
    return start, size, ctypes.addressof(buffer), name.encode()


class CompiledKernel:
    """One instance of a `__global__` function."""

    def __init__(self, source, instance):
        self.instance = instance
        self.folder = compiler.kernel_folder(source, instance)
        _runtime()
        library = ctypes.PyDLL(str(self.folder / "kernel.so"))
        self.thread = ctypes.cast(library.emu_thread, ctypes.c_void_p).value
        codes = (ctypes.c_byte * 512)()
        self.codes = codes[: library.emu_describe(codes)]
        self.names = _parameter_names(source, instance)
        self._read_symbols()

    def _read_symbols(self):
        lines = re.findall(
            r"^(\w+) (\w{2,}) (\w) (.*)$", (self.folder / "symbols").read_text(), re.M
        )
        symbols = [(int(at, 16), int(size, 16), kind, name) for at, size, kind, name in lines]
        self.image = self.thread - next(at for at, _, _, name in symbols if name == "emu_thread")
        self.image_end = self.image + max(
            at + size for at, size, kind, _ in symbols if kind not in "bB"
        )
        self.shared = [
            (name.rpartition("::")[2], Buffer(self.image + at, size, shared=True))
            for at, size, kind, name in symbols
            if kind in "bB" and at % _SHARED_ALIGNMENT == 0
        ]
        self.static_shared_bytes = -(-sum(buffer.size for _, buffer in self.shared) // 16) * 16

    def launch(self, grid, block, arguments, shared_bytes=0):
        """Arguments are None, NumPy scalars or the stand-in's arrays."""
        if len(arguments) != len(self.codes):
            self._refuse(f"{len(arguments)} arguments for {len(self.codes)} parameters")
        dynamic = _dynamic_shared()
        regions = [_region(dynamic, dynamic.start, shared_bytes, "dynamic shared memory")]
        regions += [_region(each, each.start, each.size, name) for name, each in self.shared]
        words = [
            self._word(*parameter, regions)
            for parameter in zip(self.names, self.codes, arguments, strict=True)
        ]
        request = _Launch(
            self.thread,
            self.image,
            self.image_end,
            (c_uint64 * len(words))(*words),
            (_Region * len(regions))(*regions),
            len(words),
            len(regions),
            *grid,
            block,
            machine.next_seed(),
            machine.steps_per_launch,
        )
        launches[self.instance] += 1
        _runtime().emu_launch(ctypes.byref(request))
        if request.fault:
            here, there = map(self._source_lines, request.sites)
            other = f"\n  and{there}" if there else ""
            raise KernelFault(f"{self.instance}: {request.fault.decode()}{here}{other}")

    def _word(self, name, code, value, regions):
        if isinstance(value, np.generic):
            if code != (-value.itemsize if value.dtype.kind == "f" else value.itemsize):
                self._refuse(f"{name} cannot take a {value.dtype} scalar")
            return int(value.view(f"u{value.itemsize}"))
        if code:
            self._refuse(f"{name} is a scalar, but was given a pointer")
        if value is None or value.size == 0:
            return 0
        allocation = value.data.mem
        if allocation.device_id != machine.thread.device_id:
            self._refuse(f"{name} is on another device")
        regions.append(_region(allocation.buffer, value.data.ptr, value.nbytes, name))
        return value.data.ptr

    def _refuse(self, problem):
        raise KernelFault(f"{self.instance}: bad launch: {problem}")

    def _source_lines(self, site):
        """The line at `site`, and those of the calls that lead to it."""
        if not site:
            return ""
        places = compiler.run("addr2line", "-i", "-e", self.folder / "kernel.so", hex(site - 1))
        lines = (self.folder / "kernel.cu").read_text().splitlines()
        numbers = [int(number) for number in re.findall(r"kernel\.cu:(\d+)", places)]
        return "".join(f"\n    {lines[at - 1].strip()}" for at in numbers if at < len(lines))


def _parameter_names(source, instance):
    name = instance.partition("<")[0]
    code = re.sub(r"//[^\n]*|/\*.*?\*/", "", source, flags=re.DOTALL)
    parameters = re.search(rf"__global__[^{{;]*?\b{name}\s*\(([^)]*)\)", code)[1]
    return re.findall(r"(\w+)\s*(?:,|$)", parameters)


load = cache(CompiledKernel)
