"""The values of every column of a stream of rows, in bounded memory.

A column's float32 values are counted exactly while there are few different ones. Beyond that,
values that differ only in their last bits share a *cell*, and as few bits are dropped as will
keep the cells within a limit. That number depends only on the set of values, and a cell keeps only
its least value and its count, so a sketch is the same however the rows were ordered or batched.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module

import numpy as np

from warpwood import arrays, device
from warpwood.arrays import Array, HostArray
from warpwood.forests.monitor.sketch import sorting
from warpwood.forests.monitor.sketch.cells import BITS, Cells, Counter, values_of
from warpwood.runtime import cpu

MAX_CELLS = 1 << 10  # enough for two in every binade, so no cell spans two signs or exponents
MAX_CATEGORY_CELLS = 1 << 16
# Rows are counted a tile at a time. The first is short: it finds how many bits to drop.
FIRST_ROWS = 1 << 12
HOST_TILE = 1 << 16, 1 << 19  # its most rows, and its most values
DEVICE_TILE = 1 << 22, 1 << 24
VALUES_PER_MERGE = 1 << 25


@dataclass(frozen=True)
class Sketch:
    """The cells of some columns. Missing values are in no cell."""

    #: With rising keys.
    cells: Cells
    #: Per column, the most cells allowed.
    limits: HostArray

    @classmethod
    def empty(cls, is_category: Sequence[bool]) -> "Sketch":
        limits = np.where(is_category, MAX_CATEGORY_CELLS, MAX_CELLS)
        nothing = np.empty(0, np.int64)
        return cls(Cells(nothing, nothing, np.zeros(len(limits), np.uint32)), limits)

    def __add__(self, other: "Sketch") -> "Sketch":
        return self._merged([(0, other.cells)])

    def with_rows(
        self, rows: Array, places: HostArray, missing: float, engine: device.Engine
    ) -> "Sketch":
        """This sketch and the columns at `places` of a batch, which is counted where it lives."""
        on_device = arrays.on_device(rows)
        counter: Counter = sorting
        if not (on_device or engine == "numpy" or device.why_unavailable("numba")):
            counter = import_module(f"{__name__}._numba")
        height, size = DEVICE_TILE if on_device else HOST_TILE
        step = height * max(1, VALUES_PER_MERGE // (len(self.limits) * height))
        sketch, start = self, 0
        while start < len(rows):
            stop = start + (step if len(sketch.cells.keys) or start else FIRST_ROWS)
            sketch = sketch._with_tiles(counter, rows[start:stop], places, missing, height, size)
            start = stop
        return sketch

    def _with_tiles(
        self,
        counter: Counter,
        rows: Array,
        places: HostArray,
        missing: float,
        height: int,
        size: int,
    ) -> "Sketch":
        places = places.astype(np.int32)
        width = size // min(height, len(rows))
        corners = [
            (r, c) for r in range(0, len(rows), height) for c in range(0, len(places), width)
        ]
        parts: list[tuple[int, Cells]] = []

        def task(index: int, _: int) -> None:
            row, first = corners[index]
            own, tile = slice(first, first + width), rows[row : row + height]
            cells = counter.cells_of(
                tile, places[own], missing, self.cells.dropped[own], self.limits[own]
            )
            parts.append((first, cells))

        cpu.run_tasks(task, len(corners), 1 if arrays.on_device(rows) else None)
        return self._merged(parts)

    def _merged(self, parts: Sequence[tuple[int, Cells]]) -> "Sketch":
        """Each part comes with the number of its first column."""
        dropped = self.cells.dropped.copy()
        for first, part in parts:
            own = dropped[first : first + len(part.dropped)]
            np.maximum(own, part.dropped, out=own)
        keys = np.concatenate([self.cells.keys, *(p.keys + (first << BITS) for first, p in parts)])
        counts = np.concatenate([self.cells.counts, *(part.counts for _, part in parts)])
        order = np.argsort(keys)
        keys, counts = keys[order], counts[order]
        column = keys >> BITS
        # A key opens a cell unless all the bits in which it differs from the last are dropped.
        differing = np.full(len(keys), BITS)
        differing[1:] = np.minimum(np.frexp(keys[1:] ^ keys[:-1])[1], BITS)
        table = np.bincount(column * (BITS + 1) + differing, minlength=len(dropped) * (BITS + 1))
        n_cells = np.cumsum(table.reshape(len(dropped), -1)[:, :0:-1], axis=1)[:, ::-1]
        needed = np.count_nonzero(n_cells > self.limits[:, None], axis=1)
        dropped = np.maximum(dropped, needed.astype(np.uint32))
        starts = np.flatnonzero(differing > dropped[column])
        return Sketch(Cells(keys[starts], np.add.reduceat(counts, starts), dropped), self.limits)

    def columns(self) -> list[tuple[HostArray, HostArray, bool]]:
        """For each column: its cells' least values and counts, and whether each is one value."""
        keys, counts, dropped = self.cells
        cuts = np.searchsorted(keys >> BITS, np.arange(1, len(self.limits)))
        values, exact = np.split(values_of(keys), cuts), (dropped == 0).tolist()
        return list(zip(values, np.split(counts, cuts), exact, strict=True))
