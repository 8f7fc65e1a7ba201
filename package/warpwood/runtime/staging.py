"""Stream a host matrix through the GPU in chunks, so that copying and computing overlap.

Two lanes of pinned and device buffers take turns. While the current stream computes on one lane's
chunk, the CPU fills the other lane and a second stream uploads it.
"""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np

from warpwood.runtime import cpu, cuda
from warpwood.runtime.array_types import Array, HostArray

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
    """`array` on the GPU. CuPy's own upload fills pinned memory on one thread, and then waits."""
    cp = cuda.cupy()
    if array.nbytes < UPLOAD_FROM_BYTES or not array.flags.forc:
        return cp.asarray(array)
    if not array.flags.c_contiguous:
        return upload(array.T).T
    uploaded, done = cp.empty(array.size, dtype=array.dtype), 0

    def keep(chunk: Array, _: None) -> None:
        nonlocal done
        uploaded[done : done + len(chunk)] = chunk.reshape(-1)
        done += len(chunk)

    stream_rows(array.reshape(-1, 1), keep)
    return uploaded.reshape(array.shape)


class _Buffer:
    """Equal room in pinned memory and on the device."""

    def __init__(self, like: HostArray) -> None:
        cp = cuda.cupy()
        self.device = cp.empty(like.size, dtype=like.dtype)
        self.pinned = np.frombuffer(cp.cuda.alloc_pinned_memory(like.nbytes), like.dtype, like.size)

    def shaped_like(self, like: HostArray) -> tuple[HostArray, Array]:
        size, shape = like.size, like.shape
        return self.pinned[:size].reshape(shape), self.device[:size].reshape(shape)


class _Lane:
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
        pinned, chunk = self._input.shaped_like(source)
        _copy(source, pinned)
        chunk.set(pinned, stream=self._uploads)
        self._uploaded.record(self._uploads)
        self._work.wait_event(self._uploaded)
        chunk = chunk.T if by_column else chunk
        if out is None or self._output is None:
            compute(chunk, None)
        else:
            pinned, result = self._output.shaped_like(out)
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
