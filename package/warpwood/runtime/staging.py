"""Move host arrays to the GPU in chunks, so that copying and computing overlap.

The bus reads only pinned memory at full speed, so two pinned buffers take turns: the CPU fills one
while the other is uploaded. An array that is pinned already is uploaded from where it lies.
"""

from collections.abc import Callable
from functools import cached_property
from itertools import cycle
from typing import Any

import numpy as np

from warpwood.runtime import cpu, cuda
from warpwood.runtime.cuda import Array, HostArray

CHUNK_BYTES = 32 << 20  # of input and output together
COPY_BYTES = 4 << 20  # per CPU task: one core cannot fill pinned memory as fast as the bus reads it
COPY_THREADS = 8
UPLOAD_FROM_BYTES = 8 << 20


def stream_rows(
    rows: HostArray, compute: Callable[[Array, Array], None], out: HostArray | None = None
) -> None:
    """Call `compute(chunk, result)` on consecutive chunks of `rows`, which are on the device.

    `compute` queues its work on the current stream, and must not keep either argument. `chunk`
    is in C or Fortran order. `result` is None without `out`; else `compute` fills it, and it
    becomes those rows of `out`. All work is done on return.
    """
    cp = cuda.cupy()
    row_bytes = rows[:1].nbytes + (0 if out is None else out[:1].nbytes)
    step = min(len(rows), max(1, CHUNK_BYTES // row_bytes))
    starts = range(0, len(rows), step)
    uploads = cp.cuda.Stream(non_blocking=True)
    lanes = [_Lane(uploads, rows[:step], None if out is None else out[:step]) for _ in starts[:2]]
    try:
        for start, lane in zip(starts, cycle(lanes)):
            span = slice(start, start + step)
            lane.finish()
            lane.start(rows[span], compute, None if out is None else out[span])
        for lane in lanes:
            lane.finish()
    finally:
        # After an error too: the buffers go back to their pools, so no copy may be in flight.
        uploads.synchronize()
        cuda.synchronize()


def upload(array: HostArray) -> Array:
    """`array` on the GPU. The caller may change `array` as soon as this returns."""
    cp = cuda.cupy()
    if array.flags.fnc:
        return upload(array.T).T
    pinned = _is_pinned(array)
    if not pinned and (array.nbytes < UPLOAD_FROM_BYTES or not array.flags.c_contiguous):
        return cp.asarray(array)  # which stages it whole, on one thread
    uploaded = cp.empty(array.shape, dtype=array.dtype)
    if pinned:
        uploaded.set(array, stream=cp.cuda.get_current_stream())
        cuda.synchronize()
    else:
        _upload_in_chunks(array.reshape(-1), uploaded.reshape(-1))
    return uploaded


def _upload_in_chunks(source: HostArray, target: Array) -> None:
    cp = cuda.cupy()
    stream, step = cp.cuda.get_current_stream(), CHUNK_BYTES // source.itemsize
    starts = range(0, len(source), step)
    turns = [(pinned_like(source[:step]), cp.cuda.Event(disable_timing=True)) for _ in starts[:2]]
    try:
        for start, (buffer, sent) in zip(starts, cycle(turns)):
            chunk = source[start : start + step]
            if start >= 2 * step:
                sent.synchronize()
            _copy(chunk, buffer[: len(chunk)])
            target[start : start + step].set(buffer[: len(chunk)], stream=stream)
            sent.record(stream)
    finally:
        cuda.synchronize()  # before the buffers go back to their pool


def pinned_like(like: HostArray) -> HostArray:
    """A flat array of this size and dtype: pinned if the host allows it, and else just slower."""
    cp = cuda.cupy()
    try:
        return np.frombuffer(cp.cuda.alloc_pinned_memory(like.nbytes), like.dtype, like.size)
    except (cp.cuda.runtime.CUDARuntimeError, MemoryError):
        return np.empty(like.size, like.dtype)


def _is_pinned(array: HostArray) -> bool:
    """Whether `array` is one run of pinned memory, as those from `cupyx.empty_pinned` are."""
    if not (array.size and array.flags.c_contiguous):
        return False
    runtime, first = cuda.cupy().cuda.runtime, array.ctypes.data
    ends = (first, first + array.nbytes - 1)
    return all(runtime.pointerGetAttributes(end).type == runtime.memoryTypeHost for end in ends)


class _Buffer:
    """Equal room on the device and, once it is needed, in pinned memory."""

    def __init__(self, like: HostArray) -> None:
        self._like = like
        self._device = cuda.cupy().empty(like.size, dtype=like.dtype)

    @cached_property
    def _pinned(self) -> HostArray:
        return pinned_like(self._like)

    def on_device(self, like: HostArray) -> Array:
        return self._device[: like.size].reshape(like.shape)

    def on_host(self, like: HostArray) -> HostArray:
        return self._pinned[: like.size].reshape(like.shape)


class _Lane:
    """While the current stream computes on one lane's chunk, a second uploads the other's."""

    def __init__(self, uploads: Any, rows: HostArray, out: HostArray | None) -> None:
        cp = cuda.cupy()
        self._uploads, self._work = uploads, cp.cuda.get_current_stream()
        self._input = _Buffer(rows)
        self._output = None if out is None else _Buffer(out)
        self._awaited: tuple[HostArray, HostArray] | None = None
        self._uploaded = cp.cuda.Event(disable_timing=True)
        self._done = cp.cuda.Event(disable_timing=True)
        self._done.record(self._work)  # queued work may still use the memory that the pool gave us

    def start(
        self, rows: HostArray, compute: Callable[[Array, Array], None], out: HostArray | None
    ) -> None:
        by_column = abs(rows.strides[0]) < abs(rows.strides[1])
        source = rows.T if by_column else rows
        pinned, chunk = source, self._input.on_device(source)
        if not _is_pinned(source):
            pinned = self._input.on_host(source)
            _copy(source, pinned)
        chunk.set(pinned, stream=self._uploads)
        self._uploaded.record(self._uploads)
        self._work.wait_event(self._uploaded)
        chunk = chunk.T if by_column else chunk
        if out is None or self._output is None:
            compute(chunk, None)
        else:
            pinned, result = self._output.on_host(out), self._output.on_device(out)
            compute(chunk, result)
            result.get(stream=self._work, out=pinned, blocking=False)
            self._awaited = pinned, out
        self._done.record(self._work)

    def finish(self) -> None:
        self._done.synchronize()
        if self._awaited is not None:
            _copy(*self._awaited)
            self._awaited = None


def _copy(source: HostArray, target: HostArray) -> None:
    cpu.run_ranges(
        lambda start, stop, _: np.copyto(target[start:stop], source[start:stop]),
        len(source),
        max(1, COPY_BYTES // source[0].nbytes),
        min(cpu.n_threads(), COPY_THREADS),
    )
