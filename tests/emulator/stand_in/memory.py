"""Device memory: host memory with a gap on each side, and a record of what is still unwritten."""

import weakref
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

from tests.emulator.launch import Buffer
from tests.emulator.machine import machine
from tests.emulator.timeline import timeline

ALIGNMENT = 512  # of CuPy's pool
POISON = 0xA5

_live = weakref.WeakSet()
_pinned = weakref.WeakValueDictionary()  # by address
UNREGISTERED, HOST = 0, 1  # cudaMemoryType


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit=0):
        super().__init__(size, total, limit)

    def __str__(self):
        size, total, _ = self.args
        return f"Out of memory allocating {size:,} bytes (allocated so far: {total:,} bytes)."


class Allocation:
    charged = 0

    def __init__(self, size, *, written):
        charge = -(-size // ALIGNMENT) * ALIGNMENT
        if size and machine.memory_used + charge > machine.memory_limit:
            raise OutOfMemoryError(charge, machine.memory_used)
        padded = np.empty(size + 3 * ALIGNMENT, np.uint8)
        skip = ALIGNMENT + -padded.ctypes.data % ALIGNMENT
        self.bytes = padded[skip : skip + size]
        self.ptr, self.size = padded.ctypes.data + skip, size
        self.device_id = machine.thread.device_id
        self.buffer = Buffer(self.ptr, size)
        self.users, self.upload = {}, None  # for the timeline
        self.unwritten = None
        if not written:
            self.bytes.fill(POISON)
            self.unwritten = np.ones(size, np.uint8)
            self.buffer.unwritten = self.unwritten.ctypes.data
        self.charged = charge
        machine.memory_used += charge
        _live.add(self)

    def __del__(self, machine=machine):  # globals may be gone at exit
        machine.memory_used -= self.charged

    def mark_written(self, view, index=..., stream=None):
        """Record that `view[index]` has been set, where `view` lies in this allocation."""
        timeline.overwrites(stream or machine.stream, self)
        if self.unwritten is not None and view.size:
            offset = view.ctypes.data - self.ptr
            marks = np.ndarray(
                view.shape, f"u{view.itemsize}", self.unwritten, offset, view.strides
            )
            marks[index] = 0


def allocation_at(address):
    for allocation in list(_live):
        if allocation.ptr <= address < allocation.ptr + allocation.size:
            return allocation
    raise ValueError(f"{address:#x} is not in device memory")


class MemoryPointer(NamedTuple):
    mem: Allocation
    ptr: int


class MemoryPool:
    def used_bytes(self):
        return machine.memory_used

    def total_bytes(self):
        return machine.memory_used

    def free_bytes(self):
        return 0

    def free_all_blocks(self, stream=None):
        """Memory is given back as soon as it is dropped."""


def set_allocator(allocator=None):
    """There is no pool to turn off: every allocation is already exact."""


class PinnedMemoryPointer(bytearray):
    @property
    def ptr(self):
        return np.frombuffer(self, np.uint8).ctypes.data


def alloc_pinned_memory(size):
    # CuPy rounds up to a power of two, so np.frombuffer needs a count.
    memory = PinnedMemoryPointer([POISON])
    memory *= max(ALIGNMENT, 1 << (int(size) - 1).bit_length())
    machine.pinned(size)
    _pinned[memory.ptr] = memory
    return memory


def pointerGetAttributes(ptr):
    inside = any(start <= ptr < start + len(memory) for start, memory in _pinned.items())
    return SimpleNamespace(type=HOST if inside else UNREGISTERED)
