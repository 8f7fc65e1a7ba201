"""A graph's edges in both directions and in both memories, each built once and kept."""

from collections.abc import Callable, Hashable
from typing import Any, TypedDict, TypeVar

import numpy as np

from warpwood import arrays
from warpwood.arrays import Array, HostArray
from warpwood.errors import InputError
from warpwood.graphs.csr import Csr, entries_of
from warpwood.runtime import cuda

_Value = TypeVar("_Value")
# For each direction, whether edges are followed backwards.
_SIDES = {"out": [False], "in": [True], "all": [False, True]}


def check_direction(direction: object) -> str:
    if isinstance(direction, str) and direction in _SIDES:
        return direction
    raise InputError(f"direction must be 'out', 'in' or 'all', not {direction!r}")


class Placement(TypedDict):
    on_device: bool
    resident: bool


class Adjacency:
    """What the engines see of a graph. Two threads may both build a value; the first one wins."""

    def __init__(self, csr: Csr, *, symmetric: bool) -> None:
        self.csr = csr
        self.symmetric = symmetric
        self.n_nodes = csr.n_nodes
        self.n_entries = csr.n_entries
        self.on_device = csr.on_device
        self._host: dict[Hashable, Any] = {}
        self._device = cuda.DeviceCache()
        if self.on_device:
            cuda.synchronize()  # the graph may next be used on another stream

    def kept(self, key: Hashable, build: Callable[[], _Value], *, device: bool = False) -> _Value:
        if device:
            return self._device.get(key, build)
        if key not in self._host:
            self._host.setdefault(key, build())
        value: _Value = self._host[key]
        return value

    @property
    def placement(self) -> Placement:
        """Where the graph is, as `Operation.run` asks."""
        return {"on_device": self.on_device, "resident": self._device.is_resident}

    def successors(self, *, reverse: bool = False, device: bool = False) -> Csr:
        """Where each node's edges lead, or would lead if they were turned round."""
        if self.on_device:
            cuda.check_current_device(self.csr.indptr, "the graph")
        if not reverse or self.symmetric:
            return self.kept("outgoing", lambda: self.csr.placed(device=device), device=device)
        return self.kept(
            "incoming", lambda: self.successors(device=device).transposed(), device=device
        )

    def predecessors(self, *, reverse: bool = False, device: bool = False) -> Csr:
        return self.successors(reverse=not reverse, device=device)

    def reversed(self) -> "Adjacency":
        if self.symmetric:
            return self
        incoming = self.predecessors(device=self.on_device)
        turned = self.csr.carried(lambda rows: incoming if rows is self.csr else rows.transposed())
        mirror = Adjacency(turned, symmetric=False)
        mirror.kept("incoming", lambda: self.csr, device=self.on_device)
        return mirror

    def by_length(self) -> "Adjacency":
        """What distances see: of repeated edges, the shortest, unless a rule was named."""
        if self.csr.lengths_lost:
            raise InputError(
                "this graph was stored by warpwood 0.1, which added up the weights of its repeated "
                "edges and kept no shortest one. Build it again; or, to take the sums as lengths, "
                "read it from a saved file with repeats='sum' (--repeats sum)"
            )
        if self.csr.lengths is None:
            return self
        return self.kept(
            "by length", lambda: Adjacency(self.csr.by_length(), symmetric=self.symmetric)
        )

    def within(self, node: int, radius: int, direction: str) -> HostArray:
        """The positions, ascending, at most `radius` edges away. Reads only their rows."""
        device, xp = self.on_device, arrays.namespace(self.csr.indices)
        sides = [self.successors(reverse=side, device=device) for side in _SIDES[direction]]
        reached, frontier = {node}, {node}
        for _ in range(radius):
            nodes = arrays.placed(np.fromiter(frontier, np.int32), device=device)
            ends = [rows.indices[entries_of(rows.indptr, nodes)[2]] for rows in sides]
            frontier = set(xp.concatenate(ends).tolist()) - reached
            if not frontier:
                break
            reached |= frontier
        return np.sort(np.fromiter(reached, np.int32))

    def degrees(self, direction: str, *, weighted: bool) -> Array:
        """Each node's edges "out", "in" or "all", as NetworkX counts them: int64, or float64."""
        edges = self.successors(device=self.on_device)
        if self.symmetric:  # a self-loop is stored once, but has two ends
            owners = edges.edge_rows()
            loops = arrays.namespace(owners).flatnonzero(owners == edges.indices)
            totals = _row_totals(edges, weighted)
            weights = edges.weights if weighted else None
            totals[owners[loops]] += 1 if weights is None else weights[loops]
            return totals
        return sum(
            _row_totals(self.successors(reverse=side, device=self.on_device), weighted)
            for side in _SIDES[direction]
        )

    def edges_once(self) -> Csr:
        """The successors on the host, with an undirected edge in its lower end's row alone."""
        edges = self.successors()
        if not self.symmetric:
            return edges
        return self.kept(
            "upper triangle", lambda: edges.filtered(edges.edge_rows() <= edges.indices)
        )

    def count_self_loops(self) -> int:
        def count() -> int:
            xp = arrays.namespace(self.csr.indices)
            return int(xp.count_nonzero(self.csr.edge_rows() == self.csr.indices))

        return self.kept("self loops", count)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.csr, self.symmetric)


def _row_totals(edges: Csr, weighted: bool) -> Array:
    return edges.total_weights() if weighted else edges.degrees().astype(np.int64)


def _restore(csr: Csr, symmetric: bool) -> Adjacency:
    return Adjacency(csr, symmetric=symmetric)
